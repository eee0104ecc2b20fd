from datetime import timedelta

import pytest
import time_machine
from django.urls import reverse
from django.utils.html import escape
from django.utils.timezone import localtime

from django_webhooks import deliveries, subscriptions
from django_webhooks.models import BulkResend, Delivery, Endpoint, clock
from django_webhooks.worker import deliver_due
from tests.panel.support import fields_of, history_of, press, refreshes, submit, url
from tests.support.clockwork import deliver_all
from tests.support.receiver import Response


@pytest.fixture
def path(subscription):
    return url("subscription_reactivate", subscription.pk)


def disable():
    Endpoint.objects.update(disabled_at=clock.now(), disabled_reason="failures", failure_count=20)


def typed(moment):
    return f"{localtime(moment):%Y-%m-%dT%H:%M}"


def queue_all():
    for job in BulkResend.objects.all():
        deliveries.resend_slice(job)


def test_the_preview_gives_the_count_the_dates_and_the_states(owner, path, failed, ping):
    disable()
    ping.emit_many([{}] * 2, tenant="store")
    page = owner.get(path).text
    for words in ("3 events will be sent", "Ran out of attempts: 1", "Waiting in the queue: 2"):
        assert words in page
    assert f"{localtime(failed.created_at):%H:%M:%S} to " in page
    assert deliver_due() == 0


def test_the_progress_follows_its_own_rows_until_none_waits(owner, path, failed, ping, receiver):
    disable()
    ping.emit({"refused": True}, tenant="store")
    response = submit(owner, path)
    ping.emit({"id": "unrelated"}, tenant="store")
    queue_all()
    receiver.respond = lambda request: Response(500 if b"refused" in request.body else 200)

    def progress():
        page = owner.get(response.redirect_chain[-1][0])
        assert "unrelated" not in page.text
        counts = page.context["progress"]
        return counts.arrived, counts.failed, counts.waiting, refreshes(page)

    assert progress() == (0, 0, 2, True)
    deliver_due()
    assert progress() == (1, 0, 1, True)
    deliver_all()
    assert progress() == (1, 1, 0, False)
    assert len(history_of(failed.subscription)) == 1


def test_the_way_in_from_the_list_also_reactivates(owner, subscription, ping):
    disable()
    ping.emit_many([{}] * 12, tenant="store")
    assert "12 events will be sent" in owner.get(url("delivery_resend_failed")).text
    response = submit(owner, url("delivery_resend_failed"))
    assert url("subscription_clear_queue", subscription.pk) not in response.text
    queue_all()
    assert deliver_due() == 12


def test_with_several_subscriptions_the_list_asks_which(owner, failed, subscribe):
    subscribe(tenant="store", description="Printer")
    assert "Printer" in owner.get(url("delivery_resend_failed")).text
    chosen = f"{url('delivery_resend_failed')}?subscription={failed.subscription_id}"
    assert submit(owner, chosen).context["job"].total == 1


def test_what_was_cleared_is_sent_only_when_asked_for(owner, path, subscription, ping):
    ping.emit_many([{}] * 8, tenant="store")
    subscriptions.clear_queue(subscription)
    disable()
    ping.emit_many([{}] * 20, tenant="store")
    page = owner.get(path).text
    assert "20 events will be sent" in page
    assert "8 older events are left out" in page
    assert 'id="range" open' in page  # The box that asks for them is in sight.

    asked = submit(owner, path, dismissed="on")
    assert "28 events will be sent" in asked.text
    assert "Nothing was done yet" in asked.text
    assert not BulkResend.objects.exists()
    assert owner.post(path, fields_of(asked), follow=True).context["job"].total == 28


def test_a_range_narrows_what_is_sent(owner, path, subscription, ping, receiver):
    receiver.respond = lambda request: Response(500)
    with time_machine.travel(clock.now() - timedelta(days=30)):
        ping.emit({}, tenant="store")
    ping.emit({}, tenant="store")
    Delivery.objects.update(status="failed", due_at=None)
    asked = submit(owner, path, since=typed(clock.now() - timedelta(days=1)), redraw=1)
    assert "1 event will be sent" in asked.text
    assert owner.post(path, fields_of(asked), follow=True).context["job"].total == 1


def test_what_fails_after_the_preview_is_counted_before_it_is_sent(owner, path, failed, ping):
    ping.emit({}, tenant="store")
    form = fields_of(owner.get(path))
    Delivery.objects.update(status="failed", due_at=None)
    asked = owner.post(path, form, follow=True)
    assert "2 events will be sent" in asked.text
    assert not BulkResend.objects.exists()


def test_new_events_do_not_keep_a_busy_subscription_from_reactivating(owner, path, ping):
    disable()
    ping.emit({}, tenant="store")
    form = fields_of(owner.get(path))
    ping.emit({}, tenant="store")
    assert owner.post(path, form, follow=True).context["job"].total == 1
    assert deliver_due() == 2


def test_an_empty_range_says_what_is_missing_outside_it(owner, path, failed):
    page = owner.get(path, {"until": typed(clock.now() - timedelta(days=1))}).text
    assert "Nothing is missing between these dates" in page
    assert "1 event is missing outside these dates" in page


def test_counting_again_leads_to_a_page_that_the_back_button_can_return_to(owner, failed):
    path = f"{url('delivery_resend_failed')}?subscription={failed.subscription_id}"
    since = typed(clock.now() - timedelta(days=1))
    [(target, _)] = submit(owner, path, since=since, count="").redirect_chain
    page = owner.get(target)
    assert (fields_of(page)["since"], page.context["missing"].total) == (since, 1)
    assert f"subscription={failed.subscription_id}" in target


def test_the_history_has_the_dates(owner, path, failed):
    disable()
    submit(owner, f"{path}?since=2020-03-01T08:30&until=2020-03-02T09:00")
    [(_, said)] = history_of(failed.subscription)
    assert said.endswith("Only events from 03/01/2020 08:30 to 03/02/2020 09:00.")


def test_one_failure_among_many_is_shown_first_and_linked(
    owner, path, subscription, ping, receiver
):
    disable()
    *_, last = ping.emit_many([{}] * 69 + [{"refused": True}], tenant="store")
    receiver.respond = lambda request: Response(500 if b"refused" in request.body else 200)
    [(progress, _)] = submit(owner, path).redirect_chain
    deliver_all()

    page = owner.get(progress)
    assert page.context["deliveries"][0].event == last
    link = f"{url('delivery_changelist')}?resend={page.context['job'].pk}&status=failed"
    assert escape(link) in page.text
    assert [row.event for row in owner.get(link).context["rows"]] == [last]


def test_an_operator_sees_whose_subscription_it_is(admin_client, failed, subscribe):
    subscribe(tenant="florist")
    for name in ("delivery_changelist", "delivery_resend_failed"):
        assert (
            "<small>store</small>"
            in admin_client.get(reverse(f"admin:django_webhooks_{name}")).text
        )


def test_a_paused_subscription_is_offered_resume(owner, path, failed):
    subscriptions.pause(failed.subscription)
    assert "wait until you resume" in owner.get(path).text
    page = submit(owner, path).text
    assert "these wait in the queue" in page
    assert url("subscription_resume", failed.subscription_id) in page
    press(owner, url("subscription_resume", failed.subscription_id))
    queue_all()
    assert deliver_due() == 1


def test_with_nothing_missing_there_is_nothing_to_press(owner, path):
    page = owner.get(path).text
    assert "Nothing is missing" in page
    assert 'id="confirm"' not in page
    disable()
    assert "Reactivated. There was nothing to resend." in submit(owner, path).text
    assert not Endpoint.objects.get().disabled_at


@pytest.mark.parametrize(
    ("since", "cause"),
    [
        (typed(clock.now() + timedelta(days=2)), "in the past"),
        ("0001-01-01T00:00", "Check the year"),
        ("soon", "Enter a valid date"),
    ],
    ids=["future", "ancient", "no date"],
)
def test_a_bad_date_is_refused(owner, path, since, cause):
    assert cause in submit(owner, path, since=since).text
    assert not BulkResend.objects.exists()
