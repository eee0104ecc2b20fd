import re
from datetime import timedelta
from html import unescape

import pytest
import time_machine
from django.utils.timezone import localdate

from django_webhooks import subscriptions
from django_webhooks.models import Delivery, Status, clock
from django_webhooks.panel import lists
from django_webhooks.panel.replay import indented
from django_webhooks.transport import Reason
from django_webhooks.worker import deliver_due
from tests.panel.support import press, refreshes, url
from tests.support.clockwork import deliver_all
from tests.support.orders import emit_order
from tests.support.receiver import Response


def listed(client, **params):
    return client.get(url("delivery_changelist"), params).context["rows"]


def test_the_page_shows_each_attempt_and_all_of_it_as_text(owner, failed):
    page = owner.get(url("delivery_change", failed.uuid)).text
    assert page.count("The server had an error") == page.count("What to try") == 10
    assert "&lt;b&gt;Out of paper" in page
    assert "&lt;script&gt;alert(1)" in page
    assert "<script>alert" not in page


@pytest.mark.parametrize("profile", ["standard", "typedit"])
def test_the_request_shown_is_the_one_sent_less_its_secrets(
    owner, subscribe, ping, receiver, profile
):
    made = subscribe(tenant="store", profile=profile, headers={"X-Key": "topsecret"}).subscription
    ping.emit({"item": "Pão 🧀"}, tenant="store")
    deliver_due()
    (sent,) = receiver.requests
    with time_machine.travel(clock.now() + timedelta(hours=1)):
        page = unescape(owner.get(url("delivery_change", Delivery.objects.get().uuid)).text)
    assert sent.body.decode() in page
    for name in [*made.get_profile().header_names, "X-Key"]:
        hidden = name in (made.get_profile().signature_header, "X-Key")
        assert f"{name}: {subscriptions.MASK if hidden else sent.headers[name]}" in page


def test_indenting_changes_no_value():
    assert indented('{"a":[19.90,{}],"b":"\\",{"}') == (
        '{\n  "a": [\n    19.90,\n    {}\n  ],\n  "b": "\\",{"\n}'
    )


def test_search_finds_by_any_id_however_it_was_pasted(owner, failed, ping):
    ping.emit({"id": "Order-8"}, tenant="store")
    for term in (failed.uuid, failed.uuid.hex, str(failed.event_id).upper(), " ORDER-7 "):
        assert listed(owner, q=term) == [failed]
    assert listed(owner, q="Order") == []


def test_each_filter_narrows(owner, failed, declare, subscribe):
    pong = declare("test.pong")
    other = subscribe(tenant="store", events=[pong.name]).subscription
    subscriptions.update(failed.subscription, events=["test.ping"])
    with time_machine.travel(clock.now() - timedelta(days=3)):
        pong.emit({}, tenant="store")
        then = localdate()
    old = Delivery.objects.get(subscription=other)
    assert listed(owner) == listed(owner, time="week") == [failed, old]
    assert listed(owner, status="failed") == listed(owner, time="day") == [failed]
    assert listed(owner, type="test.pong") == listed(owner, subscription=other.pk) == [old]
    assert listed(owner, time=then.isoformat()) == listed(owner, status="pending") == [old]


@pytest.mark.parametrize(
    ("profile", "state"), [("typedit", "indelivered"), ("meupedido", "WEBHOOK_FAILED")]
)
def test_a_contracts_failed_state_is_one_click_away(
    owner, failed, subscribe, declare, receiver, profile, state
):
    receiver.respond = lambda request: Response(500)
    subscriptions.pause(failed.subscription)
    made = subscribe(tenant="store", profile=profile).subscription
    if profile == "meupedido":
        emit_order()
    else:
        declare("test.pong", profiles=[profile]).emit({}, tenant="store")
    press(owner, url("subscription_test", made.pk))
    deliver_all()
    assert f'?status={state}"' in owner.get(url("delivery_changelist")).text
    (row,) = listed(owner, status=state)
    assert (row.state, row.is_test) == (state, False)
    assert set(listed(owner, status=Status.FAILED)) == {failed, row}
    assert owner.get(url("delivery_changelist")).text.count(f">{state}</code>") == 1


def test_tabs_that_cannot_apply_are_left_out(owner, subscribe):
    def tabs(name):
        return [str(tab.label) for tab in owner.get(url(name)).context["tabs"]]

    subscribe(tenant="store", profile="typedit")
    assert "Polling only" not in tabs("delivery_changelist")
    assert "Disabled" not in tabs("subscription_changelist")
    subscribe(tenant="store", url=None, mode="POLLING")
    assert "Polling only" in tabs("delivery_changelist")
    assert "Disabled" in tabs("subscription_changelist")


def test_the_filters_in_force_are_shown_and_survive_a_visit_to_a_delivery(owner, failed):
    page = owner.get(url("delivery_changelist"), {"status": "failed", "q": "order-7"})
    assert [chip.label for chip in page.context["active"]] == ["“order-7”", "Status: Failed"]
    link = unescape(re.search(rf'href="([^"]*{failed.uuid}[^"]*)"', page.text)[1])
    button = unescape(re.search(r'action="([^"]*resend/[^"]*)"', owner.get(link).text)[1])
    for visit in (owner.get(link), press(owner, button)):
        assert visit.context["back_url"] == f"{url('delivery_changelist')}?status=failed&q=order-7"


def test_a_row_is_named_and_found_as_the_hosts_screens_name_it(owner, subscription, declare):
    declare("test.sold", subject=lambda data: f"#{data['code']}").emit(
        {"code": "ff2458"}, tenant="store"
    )
    for term in ("#ff2458", "FF2458"):
        assert ">#ff2458<" in owner.get(url("delivery_changelist"), {"q": term}).text
    assert "Type whole words" in owner.get(url("delivery_changelist"), {"q": "ff"}).text


def test_a_page_refreshes_while_a_retry_is_coming(owner, subscription, ping, receiver):
    receiver.respond = lambda request: Response(500)
    ping.emit({}, tenant="store")
    deliver_due()
    path = url("delivery_change", Delivery.objects.get().uuid)
    assert refreshes(owner.get(path))
    deliver_all()
    assert not refreshes(owner.get(path))


@pytest.mark.parametrize(
    "query",
    [
        "status=x",
        "time=9999-12-31",
        "time=x",
        "type=%00",
        "before=x",
        "q=%00",
        "o=9",
        "p=9",
        "all=",
    ],
)
def test_a_mangled_address_still_gives_a_list(owner, failed, query):
    assert "rows" in owner.get(f"{url('delivery_changelist')}?{query}", follow=True).context


@pytest.mark.parametrize("query", ["?status=pending", "?type=test.ping"])
def test_pages_neither_skip_nor_repeat_while_events_arrive(
    owner, subscribe, ping, monkeypatch, query
):
    monkeypatch.setattr(lists, "PAGE_SIZE", 3)
    subscribe(tenant="store")
    subscribe(tenant="store")
    ping.emit_many([{}] * 4, tenant="store")
    expected, seen = set(Delivery.objects.all()), []
    path = url("delivery_changelist") + query
    while path:
        page = owner.get(path).context
        assert not [tab for tab in page["tabs"] if "before" in tab.url]
        seen, path = [*seen, *page["rows"]], page["older_url"]
        ping.emit({}, tenant="store")
    assert len(seen) == 8
    assert set(seen) == expected
    assert seen == sorted(seen, key=lambda delivery: delivery.event_id, reverse=True)


def test_the_page_says_that_the_receiver_redirected_and_where(owner, subscription, ping, receiver):
    moved = Response(302, {"Location": receiver.url("/sign-in")})
    receiver.respond = lambda request: Response() if request.path == "/sign-in" else moved
    ping.emit({}, tenant="store")
    deliver_due()

    page = owner.get(url("delivery_change", Delivery.objects.get().uuid)).text

    assert str(Reason.REDIRECT.label) in page
    assert receiver.url("/sign-in") in page
    assert len(receiver.requests) == 1


def test_no_page_shows_the_password_in_a_url(owner, subscribe, ping, receiver):
    made = subscribe(tenant="store", url=receiver.url(host="user:hunter2@127.0.0.1")).subscription
    ping.emit({}, tenant="store")
    deliver_due()
    basic = receiver.requests[0].headers["Authorization"].removeprefix("Basic ")

    for path in (
        url("subscription_changelist"),
        url("subscription_change", made.pk),
        url("delivery_change", Delivery.objects.get().uuid),
    ):
        page = owner.get(path).text
        assert "127.0.0.1" in page
        assert "hunter2" not in page
        assert basic not in page
