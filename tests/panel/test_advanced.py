"""What is under Advanced: filters, versions, secrets and authentication."""

import json

import pytest
from django.http import QueryDict
from django.utils.http import urlencode
from rest_framework import serializers

from django_webhooks import subscriptions
from django_webhooks.encryption import decrypt
from django_webhooks.models import Secret, Subscription
from django_webhooks.panel import conditions, tickets
from django_webhooks.profiles import Slack, Standard
from django_webhooks.worker import deliver_due
from tests.panel.support import fields_of, press, shown_once, submit, url


class Sale(serializers.Serializer):
    id = serializers.CharField()
    total = serializers.DecimalField(8, 2)
    region = serializers.CharField()


@pytest.fixture(autouse=True)
def sold(declare):
    return declare("test.sold", "Sold", serializer=Sale)


def rows(*conditions):
    columns = zip(*conditions, strict=True)
    return dict(zip(["filter_path", "filter_comparison", "filter_text"], columns, strict=True))


def add(client, receiver, **fields):
    defaults = {"url": receiver.url(), "events": "test.sold"}
    return submit(client, url("subscription_add"), **{**defaults, **fields})


def test_a_filter_is_built_from_rows_and_read_back_in_words(owner, receiver):
    add(
        owner, receiver, **rows(("total", "gte", " 100 "), ("region", "not in", "EU, US"), [""] * 3)
    )
    made = Subscription.objects.get()
    assert made.filter == {"total__gte": "100", "region__not__in": ["EU", "US"]}
    assert "region is none of EU, US" in owner.get(url("subscription_change", made.pk)).text
    assert '<option value="total">' in owner.get(url("subscription_edit", made.pk)).text

    submit(owner, url("subscription_edit", made.pk), **rows(["", "exact", ""]))
    assert Subscription.objects.get().filter is None


@pytest.mark.parametrize(
    ("typed", "saved"),
    [
        ([("id", "exact", "art_1, art_2")], {"id__in": ["art_1", "art_2"]}),
        ([("id", "not exact", "a,b,")], {"id__not__in": ["a", "b"]}),
        ([("id", "exact", '"Silva, Ana"')], {"id": "Silva, Ana"}),
        ([("id", "contains", "“a, b”")], {"id__contains": "a, b"}),
        ([("id", "exact", '12" pizza')], {"id": '12" pizza'}),
        ([("id", "exact", '""')], {"id__in": [""]}),
        ([("id", "not exact", "a"), ("id", "not exact", "b")], {"id__not__in": ["a", "b"]}),
        (
            [("id", "not contains", "a"), ("id", "not contains", "b")],
            {"id__not__contains": ["a", "b"]},
        ),
    ],
)
def test_what_people_type_is_saved_and_shown_again(owner, receiver, typed, saved):
    add(owner, receiver, **rows(*typed))
    made = Subscription.objects.get()
    assert made.filter == saved
    shown = owner.get(url("subscription_edit", made.pk)).context["form"].rows
    assert conditions.filter_of(shown, lambda path: True, None) == saved


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (("id", "exact", ""), "id is: Give a value"),
        (("id", "not exact", " , "), "Give a value"),
        (("", "exact", "x"), "Choose a field"),
        (("total", "exact", "19,90"), "with no comma"),
        (("total", "gte", "much"), "total is at least much: Give a number"),
        (("id", "contains", "a, b"), "Give one value"),
        (("id", "isnull", "false"), "takes no value"),
    ],
)
def test_a_row_that_would_lose_events_is_refused_in_the_forms_words(owner, receiver, row, message):
    assert message in add(owner, receiver, **rows(row)).context["form"].errors["filter"][0]
    assert not Subscription.objects.exists()


def test_the_form_names_the_types_that_can_never_match(owner, receiver, declare):
    class Closing(serializers.Serializer):
        id = serializers.CharField()

    declare("test.closed", "Closed", serializer=Closing)
    typed = {"events": ["test.sold", "test.closed"], **rows(("total", "gte", "1"))}
    warning = "none can meet “total is at least 1”: Closed."
    assert warning in add(owner, receiver, **typed, redraw="row").text
    assert warning in add(owner, receiver, **typed).text
    assert warning in owner.get(url("subscription_change", Subscription.objects.get().pk)).text


def test_a_mistyped_field_is_refused_with_a_suggestion(owner, receiver):
    page = add(owner, receiver, **rows(("totl", "gte", "1")))
    assert "Did you mean total?" in page.text
    assert 'value="totl"' in page.text
    assert not Subscription.objects.exists()


def test_a_filter_is_tried_on_recent_events_without_saving(owner, subscription, sold, receiver):
    sold.emit_many([{"id": "a", "total": "5"}, {"id": "b", "total": "500"}], tenant="store")
    tried = {**rows(("total", "gte", "100")), "redraw": "preview"}
    for page in (
        submit(owner, url("subscription_edit", subscription.pk), **tried),
        add(owner, receiver, **tried),
    ):
        matches = {event.reference: matched for event, matched in page.context["matches"]}
        assert matches == {"a": False, "b": True}
    assert Subscription.objects.get().filter is None


def test_rows_that_were_left_alone_keep_their_values():
    stored = {"a": "true", "b__in": ["x,y", 1, None], "c__not__isnull": True, "d__not__gt": 2.5}
    posted = urlencode(rows(*conditions.rows_of(stored), ("e", "exact", "True")), doseq=True)
    typed = conditions.posted_rows(QueryDict(posted))
    assert conditions.filter_of(typed, lambda path: False, stored) == {**stored, "e": True}


def test_a_stale_form_keeps_someone_elses_filter(owner, subscription):
    path = url("subscription_edit", subscription.pk)
    stale = fields_of(owner.get(path))
    subscriptions.update(subscription, filter={"total__gte": 1})
    warned = owner.post(path, {**stale, **rows(("total", "lt", "5"))})
    assert "Filter is now: total is at least 1" in warned.text
    owner.post(path, {**stale, "description": "Kitchen", "ticket": tickets.issue()})
    saved = Subscription.objects.get()
    assert (saved.description, saved.filter) == ("Kitchen", {"total__gte": 1})


def test_a_subscription_starts_on_the_newest_version_and_can_move(owner, receiver, declare):
    assert "version" not in fields_of(owner.get(url("subscription_add")))
    declare("test.versioned", serializer={"1": Sale, "2": Sale})
    add(owner, receiver)
    made, secret = Subscription.objects.get(), Secret.objects.get().value
    assert made.version == "2"
    submit(owner, url("subscription_edit", made.pk), version="1")
    assert (Subscription.objects.get().version, Secret.objects.get().value) == ("1", secret)


def test_the_fields_on_offer_are_those_of_the_chosen_version(owner, receiver, declare):
    class Renamed(serializers.Serializer):
        amount = serializers.IntegerField()

    declare("test.versioned", serializer={"1": Sale, "2": Renamed})
    for version, expected in {"1": {"id", "total", "region"}, "2": {"amount"}}.items():
        page = add(owner, receiver, events="test.versioned", version=version, redraw="row")
        assert page.context["form"].paths.keys() == expected


def test_an_existing_secret_is_used(owner, receiver):
    secret = Standard().new_secret()
    assert add(owner, receiver, secret="whsec_!").context["form"].has_error("secret")
    add(owner, receiver, secret=f" {secret} ")
    assert Secret.objects.get().value == secret


def test_credentials_are_saved_never_shown_kept_and_removed(owner, receiver, ca):
    pem = ca.issue_cert("client.example").private_key_and_cert_chain_pem.bytes().decode()
    oauth2 = {"oauth2": receiver.url("/token"), "oauth2_client_id": "me"}
    assert "client_secret must be" in add(owner, receiver, **oauth2).text
    add(owner, receiver, **oauth2, oauth2_client_secret="hunter2", client_certificate=pem)
    made = Subscription.objects.get()
    path = url("subscription_edit", made.pk)
    pages = owner.get(path).text + owner.get(url("subscription_change", made.pk)).text
    assert "Valid until" in pages
    assert "hunter2" not in pages
    assert "PRIVATE KEY" not in pages

    submit(owner, path, description="Kitchen", remove_client_certificate="on")
    made.refresh_from_db()
    assert json.loads(decrypt(made.encrypted_oauth2))["client_secret"] == "hunter2"
    assert not made.encrypted_client_certificate

    moved = submit(owner, path, url=f"https://127.0.0.2:{receiver.port}/")
    assert "credentials or client certificate were removed" in moved.text


def test_a_public_key_is_shown_to_all_and_its_private_key_to_nobody(log_in, receiver, configure):
    configure(PROFILES={"standard": Standard(signing="ed25519")})
    created = add(log_in("manager"), receiver)
    key = shown_once(created)["secret"]
    page = log_in("viewer").get(url("subscription_change", Subscription.objects.get().pk)).text
    assert key.startswith("whpk_")
    assert key in page
    assert Secret.objects.get().value not in page + created.text


def test_a_chat_profile_needs_only_a_url(owner, receiver, configure):
    configure(PROFILES={"slack": Slack()})
    assert not {"secret", "oauth2", "mode"} & fields_of(owner.get(url("subscription_add"))).keys()
    page = add(owner, receiver).text
    made = Subscription.objects.get()
    assert (made.rate_limit, made.max_in_flight) == (Slack().rate_limit, 1)
    assert "Subscription created." in page
    assert "secret" not in page.lower()


def test_an_example_of_a_chosen_type_is_sent(owner, subscription, receiver):
    assert 'value="test.sold">Sold<' in owner.get(url("subscription_change", subscription.pk)).text
    press(owner, url("subscription_test", subscription.pk), type="test.sold")
    deliver_due()
    assert receiver.requests[0].json()["type"] == "test.sold"
