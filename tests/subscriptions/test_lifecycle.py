from base64 import b64encode
from datetime import timedelta

import pytest
from django.apps import apps
from django.core.exceptions import ValidationError

from django_webhooks import subscriptions
from django_webhooks.models import Delivery, Endpoint, Status, Subscription, Tenant, clock
from django_webhooks.subscriptions import MASK
from django_webhooks.worker import deliver_due
from tests.support.receiver import Response
from tests.support.threads import together


def test_nothing_secret_is_stored_or_printed_in_the_clear(ping, subscribe, receiver, caplog):
    caplog.set_level("DEBUG", "django_webhooks")
    url = receiver.url("/in-path?key=in-query").replace("//", "//user:hunter2@")
    result = subscribe(url=url, headers={"X-Key": "sesame"})
    receiver.respond = lambda r: Response(301, {"Location": f"{r.path}/"}, r.path.encode())
    ping.emit({})
    assert deliver_due() == 1

    models = apps.get_app_config("django_webhooks").get_models()
    stored = str([list(model.objects.values()) for model in models])
    printed = f"{result} {result.subscription} {caplog.text}"
    hidden = result.secret, result.client_secret, "hunter2", "sesame", "in-path", "in-query"
    assert [secret for secret in hidden if secret in stored + printed] == []
    assert result.subscription.editable_url == url.replace("user:hunter2", "***")


def test_url_credentials_and_extra_headers_reach_the_receiver(ping, subscribe, receiver):
    subscribe(
        url=receiver.url().replace("https://", " HTTPS://user:p%40ss@"), headers={"X-Key": "k"}
    )
    ping.emit({})
    deliver_due()
    headers = receiver.requests[0].headers
    assert headers["Authorization"] == f"Basic {b64encode(b'user:p@ss').decode()}"
    assert headers["X-Key"] == "k"


@pytest.mark.parametrize(
    ("field", "options"),
    [
        ("url", {"url": "http://127.0.0.1/"}),
        ("url", {"url": "https://10.0.0.1/"}),
        ("url", {"url": None}),
        ("profile", {"profile": "stripe"}),
        ("mode", {"mode": "PUSH"}),
        ("mode", {"mode": "BOTH", "profile": "typedit"}),
        ("events", {"events": ["test.pnig"]}),
        ("events", {"events": "test.ping"}),
        ("events", {"events": []}),
        ("events", {"events": ["test.ping"], "profile": "meupedido"}),
        ("headers", {"headers": {"Webhook-Signature": "x"}}),
        ("headers", {"headers": {"X-Key": "a\r\nHost: b"}}),
        ("max_in_flight", {"max_in_flight": 0}),
        ("rate_limit", {"rate_limit": 10**12}),
        ("contact_email", {"contact_email": "nobody"}),
        ("description", {"description": "a\0b"}),
        ("description", {"description": "\x1b[32mgreen"}),
        ("language", {"language": "xx"}),
    ],
)
def test_bad_input_names_its_field_and_creates_nothing(ping, subscribe, field, options):
    with pytest.raises(ValidationError) as refusal:
        subscribe(**options)
    assert list(refusal.value.message_dict) == [field]
    assert not Tenant.objects.exists()


def test_all_bad_fields_are_reported_at_once(subscribe):
    bad = {"url": "ftp://x", "events": [], "headers": {"Host": "x"}, "rate_limit": 0, "mode": "?"}
    subscription = subscribe().subscription
    for act in (lambda: subscribe(**bad), lambda: subscriptions.update(subscription, **bad)):
        with pytest.raises(ValidationError) as refusal:
            act()
        assert refusal.value.message_dict.keys() == bad.keys()
        assert refusal.value.message_dict["url"] == ["The URL must start with https://."]


def test_a_bad_profile_is_reported_with_the_fields_that_do_not_depend_on_it(subscribe):
    with pytest.raises(ValidationError) as refusal:
        subscribe(profile="meupedid", events=["CREATED"], contact_email="nobody")
    assert refusal.value.message_dict.keys() == {"profile", "contact_email"}


def test_spaces_and_letter_case_make_no_difference(ping, subscribe):
    options = {
        "profile": " Standard",
        "mode": "both ",
        "events": ["TEST.PING"],
        "language": "pt_BR",
    }
    made = subscribe(**options).subscription
    assert (made.profile, made.mode, made.events, made.language) == (
        "standard",
        "BOTH",
        ["test.ping"],
        "pt-br",
    )


def test_a_refused_change_changes_nothing(subscribe):
    subscription = subscribe(description="before").subscription
    with pytest.raises(ValidationError):
        subscriptions.update(subscription, description="after", mode="PUSH")
    assert Subscription.objects.get().description == subscription.description == "before"


def test_a_change_through_a_stale_copy_keeps_other_changes(subscribe):
    stale = subscribe().subscription
    subscriptions.update(Subscription.objects.get(), rate_limit=5)
    subscriptions.update(stale, description="new")
    assert Subscription.objects.get().rate_limit == 5


def test_a_stale_form_may_change_only_what_nobody_else_has(subscribe, receiver):
    subscription = subscribe(headers={"X-Key": "old"}).subscription
    seen = subscriptions.snapshot(subscription)
    subscriptions.update(subscription, headers={"X-Key": MASK, "X-Theirs": "hidden"})

    with pytest.raises(ValidationError) as refusal:
        subscriptions.update(subscription, seen=seen, headers={"X-Key": "new"}, rate_limit=5)
    assert [(k, e.code) for k, [e] in refusal.value.error_dict.items()] == [("headers", "conflict")]

    changed = subscriptions.update(subscription, seen=seen, url=receiver.url("/b"), ordered=False)
    assert changed.fields == ["url"]
    assert subscription.headers == {"X-Key": "old", "X-Theirs": "hidden"}


def test_masks_sent_back_keep_what_they_hide(subscribe, receiver):
    url = receiver.url("/a").replace("//", "//user:pass@")
    subscription = subscribe(url=url, headers={"X-Key": "k"}).subscription
    subscriptions.update(subscription, url=subscription.editable_url + "b", headers={"x-key": MASK})
    assert (subscription.url, subscription.headers) == (url + "b", {"x-key": "k"})


def test_credentials_do_not_follow_the_url_to_another_host(subscribe, receiver):
    url = receiver.url().replace("//", "//user:pass@")
    subscription = subscribe(url=url, headers={"X-Key": "k"}).subscription
    with pytest.raises(ValidationError):
        subscriptions.update(subscription, url="https://***@127.0.0.2/")
    with pytest.raises(ValidationError, match="X-Key"):
        subscriptions.update(subscription, url="https://127.0.0.2/", headers={"X-Key": MASK})
    changed = subscriptions.update(subscription, url="https://127.0.0.2/")
    assert (changed.dropped_headers, subscription.headers) == (["X-Key"], {})


def test_a_retry_goes_to_the_url_in_force(ping, subscribe, receiver):
    subscription = subscribe("/old").subscription
    ping.emit({})
    subscriptions.update(subscription, url=receiver.url("/new"))
    deliver_due()
    assert [request.path for request in receiver.requests] == ["/new"]


@pytest.mark.parametrize("answer", [Response(500), Response(429, {"Retry-After": "3600"})])
def test_a_corrected_url_gets_what_was_waiting_at_once(ping, subscribe, receiver, answer):
    subscription = subscribe("/old").subscription
    receiver.respond = lambda request: answer if request.path == "/old" else Response()
    ping.emit_many([{}] * 30)
    deliver_due()
    Delivery.objects.filter(failures__gt=0).update(due_at=clock.now() + timedelta(hours=1))
    subscriptions.update(subscription, url=receiver.url("/old"), description="no new URL")
    assert deliver_due() == 0

    subscriptions.update(subscription, url=receiver.url("/new"))

    assert deliver_due() == 30


def test_polling_only_becomes_webhook_in_one_change(subscribe, receiver):
    subscription = subscribe(url=None, mode="POLLING", profile="meupedido").subscription
    assert subscriptions.update(subscription, mode="WEBHOOK", url=receiver.url()).secret


def test_polling_only_needs_no_url_and_is_never_pushed(ping, subscribe):
    result = subscribe(url=None, mode="POLLING")
    ping.emit({})
    assert deliver_due() == 0
    assert result.secret is None
    assert subscriptions.authenticate_client(result.client_id, result.client_secret)


def test_switching_to_polling_takes_the_queue_along(ping, subscribe):
    subscription = subscribe().subscription
    ping.emit({})
    subscriptions.update(subscription, mode="POLLING")
    assert deliver_due() == 0
    assert Delivery.objects.get().status == Status.POLLING


def test_deleting_takes_the_same_queries_whatever_the_history(
    ping, subscribe, django_assert_max_num_queries
):
    result = subscribe()
    ping.emit_many([{}] * 500)
    with django_assert_max_num_queries(8):
        subscriptions.delete(result.subscription)
    assert deliver_due() == 0
    assert not subscriptions.authenticate_client(result.client_id, result.client_secret)
    with pytest.raises(ValidationError, match="deleted"):
        subscriptions.pause(result.subscription)


def test_deleting_in_mid_flight_stops_the_worker_quietly(
    transactional_db, ping, subscribe, receiver, caplog
):
    subscription = subscribe(max_in_flight=1).subscription
    ping.emit_many([{}, {}])
    receiver.respond = lambda _: (
        together(lambda: subscriptions.delete(subscription)) and Response(500)
    )
    assert deliver_due() == 0
    assert len(receiver.requests) == 1
    assert not caplog.records


def test_the_limit_per_tenant_holds_for_concurrent_self_service(
    transactional_db, ping, subscribe, configure
):
    configure(SUBSCRIPTIONS_PER_TENANT=2)

    def attempt():
        try:
            return bool(subscribe(tenant="acme", self_service=True))
        except ValidationError:
            return False

    assert sum(together(*[attempt] * 5)) == 2


def test_a_new_url_starts_with_no_failures(subscribe, receiver):
    subscription = subscribe().subscription
    Endpoint.objects.update(failure_count=19)
    subscriptions.update(subscription, url=receiver.url("/fixed"))
    assert Endpoint.objects.get().failure_count == 0


def test_typing_everything_again_recovers_from_a_lost_key(ping, subscribe, receiver, configure):
    subscription = subscribe(headers={"X-Key": "old"}).subscription
    ping.emit({})
    configure(ENCRYPTION_KEYS=["a new key"])
    subscriptions.update(subscription, url=receiver.url(), headers={"X-Key": "new"})
    subscriptions.rotate_secret(subscription)
    assert deliver_due() == 1
