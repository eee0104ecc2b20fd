import re
from datetime import timedelta
from html import unescape

import pytest
from django.utils.timezone import localtime

from django_webhooks import deliveries, subscriptions
from django_webhooks.dispatch import deliver_due
from django_webhooks.models import BulkResend, Delivery, Endpoint, State, clock
from django_webhooks.profiles import MeuPedido
from tests.admin.support import history_of, submit, url
from tests.support.receiver import Response

REFRESH = 'http-equiv="refresh"'


def outcome(client, response):
    """The page that was being watched, once the worker has done its part."""
    assert REFRESH in response.text
    deliver_due()
    page = client.get(response.redirect_chain[-1][0]).text
    assert REFRESH not in page
    return page


def test_a_resend_keeps_the_id_and_shows_the_result(owner, failed, receiver):
    response = owner.post(url("delivery_resend", failed.uuid), follow=True)
    assert "Your server received it" in outcome(owner, response)
    assert {request.headers["webhook-id"] for request in receiver.requests} == {
        str(failed.event_id)
    }
    assert history_of(failed.subscription) == [
        ("store-owner", f"Resent deliveries (1): {failed.uuid}")
    ]


def test_a_resend_that_fails_shows_why_and_the_next_attempt(owner, failed, receiver):
    receiver.respond = lambda request: Response(403)
    page = outcome(owner, owner.post(url("delivery_resend", failed.uuid), follow=True))
    assert "The server denied access" in page
    assert "Next attempt" in page


def test_a_selection_is_followed_on_one_page(owner, failed, ping):
    ping.emit_many([{}, {}], tenant="store")
    deliver_due()
    chosen = [failed.uuid, Delivery.objects.latest("pk").uuid]
    data = {"action": "resend", "index": 0, "_selected_action": [*chosen, "nonsense"]}
    page = outcome(owner, owner.post(url("delivery_changelist"), data, follow=True))
    assert page.count("HTTP 200") == 2
    assert list(Delivery.objects.order_by("pk").values_list("attempt_count", flat=True)) == [
        11,
        1,
        2,
    ]


def test_all_that_failed_since_a_date_is_resent_with_progress(owner, failed):
    response = submit(owner, url("delivery_resend_failed"))
    assert "0 of 1" in response.text
    deliveries.resend_slice(BulkResend.objects.get())
    page = outcome(owner, response)
    assert "1 of 1" in page
    assert "HTTP 200" in page
    assert "Deliveries: 1." in history_of(failed.subscription)[0][1]


def test_a_bulk_resend_to_a_paused_subscription_says_that_it_waits(owner, failed):
    subscriptions.pause(failed.subscription)
    assert "these wait in the queue" in submit(owner, url("delivery_resend_failed")).text


def test_nothing_to_resend_is_said(owner, subscription):
    response = submit(owner, url("delivery_resend_failed"))
    assert "nothing to resend" in response.text
    assert REFRESH not in response.text


@pytest.mark.parametrize(
    ("since", "cause"),
    [
        (f"{localtime(clock.now() + timedelta(days=2)):%Y-%m-%dT%H:%M}", "in the past"),
        ("0001-01-01T00:00", "Check the year"),
        ("soon", "Enter a valid date"),
    ],
    ids=["future", "ancient", "no date"],
)
def test_a_bad_date_is_refused(owner, subscription, since, cause):
    assert cause in submit(owner, url("delivery_resend_failed"), since=since).text
    assert not BulkResend.objects.exists()


def test_a_test_event_shows_the_answer_and_leaves_health_alone(owner, subscription, receiver):
    receiver.respond = lambda request: Response(500, body=b"Printer on fire")
    page = outcome(owner, owner.post(url("subscription_test", subscription.pk), follow=True))
    assert "Printer on fire" in page
    assert "does not count against" in page
    assert Endpoint.objects.get().state == State.HEALTHY
    assert history_of(subscription) == [("store-owner", "Sent a test event.")]


def test_a_refusal_is_a_message(owner, failed):
    subscriptions.update(failed.subscription, mode="POLLING")
    assert "only polls" in owner.post(url("delivery_resend", failed.uuid), follow=True).text
    assert history_of(failed.subscription) == []


def test_reactivating_a_paused_subscription_does_not_claim_to_send(owner, failed):
    subscriptions.pause(failed.subscription)
    page = submit(owner, url("subscription_reactivate", failed.subscription_id)).text
    assert "still paused" in page
    assert "being resent" not in page


def test_the_last_failure_leads_to_a_delivery_that_is_still_being_retried(
    owner, subscription, ping, receiver
):
    receiver.respond = lambda request: Response(500)
    ping.emit({"id": "order-9"}, tenant="store")
    deliver_due()
    cell = owner.get(url("subscription_changelist")).text.partition("field-last_failure")[2]
    assert "order-9" in owner.get(unescape(re.search(r'href="([^"]*)"', cell)[1])).text


def test_resending_what_failed_is_offered_on_both_lists(owner):
    for name in ("subscription_changelist", "delivery_changelist"):
        assert url("delivery_resend_failed") in owner.get(url(name)).text


def test_a_delivery_that_no_longer_fits_its_profile_can_still_be_read(owner, failed, configure):
    configure(PROFILES={"standard": MeuPedido()})
    assert "Out of paper" in owner.get(url("delivery_change", failed.uuid)).text
