from datetime import timedelta

import pytest
from django.core.exceptions import ValidationError
from rest_framework import serializers

from django_webhooks import deliveries, subscriptions
from django_webhooks.encryption import decrypt
from django_webhooks.models import Notice, Secret, Subscription, clock
from django_webhooks.profiles import Discord, OpenDelivery, Slack, Standard
from django_webhooks.worker import deliver_due, emails, rekeying
from tests.support.threads import together

OAUTH2 = {"token_url": "https://127.0.0.1/token", "client_id": "id", "client_secret": "sesame"}


class Old(serializers.Serializer):
    total = serializers.IntegerField()


class New(serializers.Serializer):
    amount = serializers.IntegerField()


@pytest.fixture(autouse=True)
def more_profiles(configure, settings):
    more = {
        "slack": Slack(),
        "discord": Discord(),
        "ed25519": Standard(signing="ed25519"),
        "open": OpenDelivery(app_id="7c9e6679-7425-40de-944b-e07fc1f90ae7"),
    }
    configure(PROFILES={**settings.WEBHOOKS["PROFILES"], **more}, AUTH={"aws": "some.auth"})


@pytest.fixture
def pem(ca):
    def pem(days):
        issued = ca.issue_cert("client.example", not_after=clock.now() + timedelta(days=days))
        return issued.private_key_and_cert_chain_pem.bytes().decode()

    return pem


def test_existing_secrets_sign_and_the_older_ones_expire(subscribe, ping, receiver):
    new, old = Standard().new_secret(), Standard().new_secret()
    assert subscribe(secret=[f" {new}\n", old]).secret == new
    ping.emit({})
    deliver_due()

    [request] = receiver.requests
    for secret in (new, old):
        Standard().verify(request.body, request.headers, secret)
    stored = Secret.objects.order_by("-pk")
    assert [(row.value, bool(row.expires_at)) for row in stored] == [(new, False), (old, True)]


@pytest.mark.parametrize(
    ("field", "options"),
    [
        ("secret", {"secret": "short"}),
        ("secret", {"secret": 12345678901234567890}),
        ("secret", {"secret": ["a" * 32, "b" * 32], "profile": "typedit"}),
        ("secret", {"secret": "a" * 32, "profile": "slack"}),
        ("external_id", {"external_id": "x" * 256}),
        ("metadata", {"metadata": ["a"]}),
        ("metadata", {"metadata": {"a": "x" * 5000}}),
        ("metadata", {"metadata": {"a": "\0"}}),
        ("metadata", {"metadata": {"a": float("nan")}}),
        ("filter", {"filter": "total > 1"}),
        ("version", {"version": "99"}),
        ("oauth2", {"oauth2": {**OAUTH2, "token_url": "https://10.0.0.1/"}}),
        ("oauth2", {"oauth2": OAUTH2, "url": "https://user:password@127.0.0.1/"}),
        ("headers", {"oauth2": OAUTH2, "headers": {"Authorization": "x"}}),
        ("client_certificate", {"client_certificate": "nothing"}),
        ("auth", {"auth": "unknown"}),
        ("auth", {"auth": "aws", "oauth2": OAUTH2}),
    ],
)
def test_a_bad_option_names_its_field(subscribe, field, options):
    with pytest.raises(ValidationError) as refusal:
        subscribe(**options)
    assert list(refusal.value.message_dict) == [field]


def test_an_external_id_makes_a_repeat_harmless_within_its_tenant(subscribe):
    first = subscribe(external_id="ep_1", metadata={"plan": "gold"})
    again = subscribe("/other", external_id=" ep_1 ")

    assert (again.subscription, again.created, again.secret) == (first.subscription, False, None)
    assert again.subscription.metadata == {"plan": "gold"}
    assert subscribe(external_id="EP_1").created
    assert subscribe(external_id="ep_1", tenant="other").created
    subscriptions.delete(first.subscription)
    assert subscribe(external_id="ep_1").created


def test_repeats_at_the_same_moment_make_one_subscription(transactional_db, subscribe):
    results = together(*[lambda: subscribe(tenant="new", external_id="1").created] * 4)

    assert sum(results) == Subscription.objects.count() == 1


def test_a_chat_profile_has_no_secret_and_keeps_to_its_services_rate(subscribe):
    made = subscribe(profile="slack")

    assert (made.secret, made.client_id, Secret.objects.count()) == (None, None, 0)
    assert (made.subscription.rate_limit, made.subscription.max_in_flight) == (1, 1)
    for act in (subscriptions.rotate_secret, subscriptions.reveal_secret):
        with pytest.raises(ValidationError, match="no secret"):
            act(made.subscription)
    assert subscribe(profile="discord").subscription.url.endswith("?wait=true")


def test_only_public_keys_are_handed_out(subscribe):
    made = subscribe(profile="ed25519")
    rotated = subscriptions.rotate_secret(made.subscription)

    assert subscriptions.public_keys(made.subscription) == [rotated, made.secret]
    assert rotated.startswith("whpk_")
    assert made.secret.startswith("whpk_")
    assert subscriptions.public_keys(subscribe().subscription) == []


def test_open_delivery_signs_with_the_client_secret_through_every_rotation(subscribe):
    made = subscribe(profile="open", url=None, mode="POLLING")
    subscription = made.subscription
    for issue in (
        lambda: made.client_secret,
        lambda: subscriptions.rotate_secret(subscription),
        lambda: subscriptions.rotate_credentials(subscription).client_secret,
    ):
        value = issue()
        assert Secret.objects.get().value == value
        assert subscriptions.authenticate_client(made.client_id, value)


def test_a_filter_must_fit_the_types_also_when_they_change(subscribe, declare):
    declare("bill.old", serializer=Old)
    declare("bill.new", serializer=New)
    subscription = subscribe(events=["bill.old"], filter={"total__gte": 1}).subscription

    with pytest.raises(ValidationError, match="filter"):
        subscriptions.update(subscription, events=["bill.new"])
    assert subscriptions.update(subscription, events=["bill.new"], filter=None).fields == [
        "events",
        "filter",
    ]


def test_a_sample_is_the_pinned_versions_example_marked_as_a_test(subscribe, declare):
    declare("bill.sent", serializer={"1": Old, "2": New})
    subscription = subscribe().subscription
    assert deliveries.send_test(subscription, "bill.sent").event.data.keys() == {"amount", "test"}

    assert subscriptions.update(subscription, version="1").secret is None

    event = deliveries.send_test(subscription, " Bill.Sent").event
    assert event.type == "bill.sent"
    assert (event.data.keys(), event.data["test"]) == ({"total", "test"}, True)


def test_no_sample_goes_where_it_could_be_a_real_order_or_was_not_asked_for(subscribe, ping):
    with pytest.raises(ValidationError, match="own test event"):
        deliveries.send_test(subscribe(profile="meupedido").subscription, "CREATED")
    with pytest.raises(ValidationError, match=r"these event types: test\.ping\."):
        deliveries.send_test(subscribe(events=["test.ping"]).subscription, "article.published")


def test_credentials_are_encrypted_and_follow_a_change_of_key(subscribe, pem, configure, settings):
    subscribe(oauth2=OAUTH2, client_certificate=pem(90))
    stored = str(Subscription.objects.values().get())
    assert "sesame" not in stored
    assert "PRIVATE KEY" not in stored

    configure(ENCRYPTION_KEYS=["new", settings.SECRET_KEY])
    rekeying.rekey()

    configure(ENCRYPTION_KEYS=["new"])
    subscription = Subscription.objects.get()
    assert "sesame" in decrypt(subscription.encrypted_oauth2)
    assert "PRIVATE KEY" in decrypt(subscription.encrypted_client_certificate)


def test_credentials_stay_with_their_host(subscribe, pem, receiver):
    subscription = subscribe(oauth2=OAUTH2, client_certificate=pem(90)).subscription
    assert subscriptions.update(subscription, url=receiver.url("/b")).fields == ["url"]

    changed = subscriptions.update(subscription, url="https://127.0.0.2/")

    assert changed.dropped_credentials == ["oauth2", "client_certificate"]
    assert subscription.encrypted_oauth2 == subscription.encrypted_client_certificate == ""
    assert not Notice.objects.exists()


def test_the_sites_credentials_go_only_to_the_url_that_its_code_chose(subscribe, receiver):
    subscription = subscribe("/queue/ours", auth="aws").subscription
    with pytest.raises(ValidationError, match="own credentials"):
        subscriptions.update(subscription, url=receiver.url("/queue/theirs"))

    assert subscriptions.update(subscription, url=receiver.url("/b"), auth="aws").fields == ["url"]
    changed = subscriptions.update(subscription, url="https://127.0.0.2/")
    assert (changed.dropped_credentials, subscription.auth) == (["auth"], "")


def test_the_contact_is_warned_once_before_the_certificate_expires(subscribe, pem, mailoutbox):
    subscription = subscribe(client_certificate=pem(10), contact_email="a@example.com").subscription
    subscriptions.update(subscription, client_certificate=pem(365))
    ahead = subscription.certificate_expires_at - Notice.objects.get().due_at
    assert ahead == timedelta(days=30)
    Notice.objects.create(subscription=subscription, kind="failing")
    emails.send_due(30)
    assert [message.subject.split()[-1] for message in mailoutbox] == ["failing"]

    Notice.objects.update(due_at=clock.now() - timedelta(minutes=1))
    for _ in range(2):
        emails.send_due(30)

    [warning] = mailoutbox[1:]
    assert warning.subject == "The client certificate for 127.0.0.1 is about to expire"
    assert str(subscription.certificate_expires_at.year) in warning.body


def test_a_move_to_a_version_that_lacks_a_filtered_field_is_refused(subscribe, declare):
    class First(serializers.Serializer):
        total = serializers.IntegerField()

    class Second(serializers.Serializer):
        amount = serializers.IntegerField()

    declare("test.sale", serializer={"1": First, "2": Second})
    subscription = subscribe(events=["test.sale"], version="1", filter={"total": 5}).subscription

    with pytest.raises(ValidationError) as refusal:
        subscriptions.update(subscription, version="2")
    assert list(refusal.value.message_dict) == ["filter"]

    subscriptions.update(subscription, version="2", filter={"amount": 5})
    assert (subscription.version, subscription.filter) == ("2", {"amount": 5})
