import re
from html import unescape

from django_webhooks import subscriptions
from django_webhooks.models import Delivery, Endpoint
from django_webhooks.profiles import MeuPedido
from django_webhooks.worker import deliver_due
from tests.panel.support import fields_of, history_of, press, refreshes, url
from tests.support.clockwork import deliver_all
from tests.support.receiver import Response


def outcome(client, response):
    """The page that was being watched, once the worker has done its part."""
    assert refreshes(response)
    deliver_due()
    return client.get(response.redirect_chain[-1][0]).text


def test_a_resend_keeps_the_id_and_shows_the_result(owner, failed, receiver):
    response = press(owner, url("delivery_resend", failed.uuid))
    assert "Your server received it" in outcome(owner, response)
    assert {request.headers["webhook-id"] for request in receiver.requests} == {
        str(failed.event_id)
    }
    assert history_of(failed.subscription) == [
        ("store-owner", f"Resent deliveries (1): {failed.uuid}")
    ]


def test_a_resend_that_fails_shows_why_and_the_next_attempt(owner, failed, receiver):
    receiver.respond = lambda request: Response(403)
    page = outcome(owner, press(owner, url("delivery_resend", failed.uuid)))
    assert "The server denied access" in page
    assert "Next attempt" in page


def test_a_selection_is_followed_on_one_page(owner, failed, ping):
    ping.emit_many([{}, {}], tenant="store")
    deliver_due()
    chosen = [failed.uuid, Delivery.objects.latest("pk").uuid]
    data = {"action": "resend", "index": 0, "_selected_action": [*chosen, "nonsense"]}
    page = outcome(owner, press(owner, url("delivery_changelist"), **data))
    assert page.count("HTTP 200") == 2
    assert list(Delivery.objects.order_by("pk").values_list("attempt_count", flat=True)) == [
        11,
        1,
        2,
    ]


def test_a_double_click_resends_once(owner, failed, receiver):
    path = url("delivery_changelist")
    data = {**fields_of(owner.get(path)), "action": "resend", "_selected_action": failed.uuid}
    owner.post(path, data)
    deliver_due()
    assert "already sent" in owner.post(path, data, follow=True).text
    assert deliver_due() == 0


def test_a_page_that_the_back_button_restored_can_resend_another_row(owner, failed, ping):
    ping.emit({}, tenant="store")
    deliver_due()
    path = url("delivery_changelist")
    form = {**fields_of(owner.get(path)), "action": "resend"}
    for delivery in Delivery.objects.all():
        owner.post(path, {**form, "_selected_action": delivery.uuid})
    assert deliver_due() == 2


def test_a_delivery_stays_received_when_a_later_resend_fails(owner, subscription, ping, receiver):
    ping.emit({}, tenant="store")
    deliver_due()
    delivery = Delivery.objects.get()
    receiver.respond = lambda request: Response(500)
    press(owner, url("delivery_resend", delivery.uuid))
    deliver_all()
    page = owner.get(url("delivery_change", delivery.uuid)).text
    assert "Your server received it on" in page
    assert "Every attempt failed" not in page


def test_a_button_pressed_after_the_session_expired_leads_back_to_its_page(owner, failed):
    subscription = failed.subscription_id
    for button, page in {
        url("subscription_pause", subscription): url("subscription_change", subscription),
        url("subscription_test", subscription): url("subscription_change", subscription),
        url("delivery_resend", failed.uuid): url("delivery_change", failed.uuid),
    }.items():
        response = owner.get(button, follow=True)
        assert response.redirect_chain == [(page, 302)]
        assert "Nothing was done" in response.text


def test_a_test_event_shows_the_answer_and_leaves_health_alone(owner, subscription, receiver):
    receiver.respond = lambda request: Response(500, body=b"Printer on fire")
    page = outcome(owner, press(owner, url("subscription_test", subscription.pk)))
    assert "Printer on fire" in page
    assert "does not count against" in page
    assert Endpoint.objects.get().failure_count == 0
    assert "Not confirmed yet" in owner.get(url("subscription_change", subscription.pk)).text
    assert history_of(subscription) == [("store-owner", "Sent a test event.")]


def test_a_refusal_is_a_message(owner, failed):
    subscriptions.update(failed.subscription, mode="POLLING")
    assert "only polls" in press(owner, url("delivery_resend", failed.uuid)).text
    assert history_of(failed.subscription) == []


def test_the_last_failure_leads_to_a_delivery_that_is_still_being_retried(
    owner, subscription, ping, receiver
):
    receiver.respond = lambda request: Response(500)
    ping.emit({"id": "order-9"}, tenant="store")
    deliver_due()
    cell = owner.get(url("subscription_changelist")).text.partition('class="wh-wide"')[2]
    assert "order-9" in owner.get(unescape(re.search(r'href="([^"]*)"', cell)[1])).text


def test_resending_what_is_missing_is_offered_on_both_lists(owner, subscription):
    for name in ("subscription_changelist", "delivery_changelist"):
        assert url("delivery_resend_failed") in owner.get(url(name)).text


def test_a_delivery_that_no_longer_fits_its_profile_can_still_be_read(owner, failed, configure):
    configure(PROFILES={"standard": MeuPedido()})
    assert "Out of paper" in owner.get(url("delivery_change", failed.uuid)).text


def test_a_row_that_only_polls_is_named_and_the_rest_is_resent(owner, failed, subscribe, ping):
    subscribe(tenant="store", mode="POLLING", description="Tablet")
    polled = ping.emit({"id": "order-8"}, tenant="store").deliveries.get(status="polling")
    deliver_due()
    data = {"action": "resend", "_selected_action": [failed.uuid, polled.uuid]}
    assert "only polls: order-8 (Tablet)" in press(owner, url("delivery_changelist"), **data).text
    assert deliver_due() == 1
