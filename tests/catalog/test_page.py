import json
import re
from datetime import timedelta

import pytest
from django.urls import include, path, reverse
from django.utils import translation
from jsonschema import validate
from rest_framework import serializers

from django_webhooks import ChangesField, registry
from django_webhooks.catalog.retries import spell
from django_webhooks.catalog.schemas import example_data
from django_webhooks.events import filters, matching
from django_webhooks.profiles import InvalidSignature, MeuPedido, Slack, Standard, Typedit
from django_webhooks.worker import deliver_due
from tests.catalog.contracts import BodyOnly, Exotic, Undeclared
from tests.catalog.pages import Page

# A host that serves the page, and no polling.
urlpatterns = [path("docs/", include("django_webhooks.catalog.urls"))]

HOSTILE = '</pre><script>alert("x")</script> & {{ title }}'


def url(profile):
    return reverse("django_webhooks_catalog:page", args=[profile])


def test_overrides_show_up(configure):
    delays = [timedelta(seconds=90), timedelta(hours=2)]
    profile = Typedit(
        brand="Acme", timeout=timedelta(seconds=7), retry_delays=delays, disable_after_failures=1234
    )
    configure(PROFILES={"acme": profile}, SOURCE_IPS=["203.0.113.9"])
    page = Page.of("acme")
    assert "X-Acme-Signature" in page.text
    assert "Typedit" not in page.html
    assert "within 7 s" in page.text
    assert "2 1 min 30 s 1 min 30 s 3 2 h 2 h 1 min 30 s" in page.text
    assert "reaches 1234" in page.text
    assert "203.0.113.9" in page.text


@pytest.mark.parametrize(
    ("sentence", "profiles"),
    [
        ("Failures never disable", {"typedit"}),
        ("reaches 20.", {"meupedido"}),
        ("has failed for 5 d.", {"standard"}),
        ("when it answers 410.", {"standard"}),
        ("Answer with Retry-After", {"standard"}),
        ("429, 502, 503, 504.", {"standard"}),
        ("The waits vary", {"standard"}),
        ("For 24 h after a rotation", {"standard"}),
        ("Saving the URL rotates", {"meupedido"}),
        ("One secret signs for all", {"typedit"}),
        ("A repeat has the same X-Typedit-Delivery", {"typedit"}),
        ("the signature does not cover this header", {"typedit"}),
        ("A repeat has the same eventId in its body", {"meupedido"}),
        ("A repeat has the same id in its body", {"standard"}),
        ("Read the event type from event in the body", {"typedit"}),
        ("The event type. The signature does not cover it.", {"typedit", "meupedido"}),
        ("Keep the newest timestamp", {"standard"}),
        ("Never move an order back", {"meupedido"}),
        ("does not say when the event happened", {"typedit"}),
        ("ask for a test of any type", {"standard", "typedit"}),
        ("Skip the test event", {"meupedido"}),
        ("marked WEBHOOK_FAILED", {"meupedido"}),
        ("Get a token", {"standard", "meupedido"}),
        ("are not retried", set()),
    ],
)
def test_a_rule_appears_only_where_it_holds(sentence, profiles):
    names = ["standard", "typedit", "meupedido"]
    assert {name for name in names if sentence in Page.of(name).text} == profiles


@pytest.mark.parametrize("profile", ["standard", "typedit", "meupedido"])
def test_each_carried_event_has_an_example_that_meets_its_schema(profile, ping):
    page = Page.of(profile)
    carried = {type_.name for type_ in registry.carried_by(profile)}
    assert carried
    assert {key.removeprefix("event-") for key in page.by_id if key[:6] == "event-"} == carried
    for name in carried:
        validate(*(json.loads(page.by_id[f"{kind}-{name}"]) for kind in ("example", "schema")))


def test_nested_fields_are_listed_by_path(declare):
    class Line(serializers.Serializer):
        sku = serializers.CharField(help_text="As on the shelf.")

    class Cart(serializers.Serializer):
        lines = Line(many=True)
        coupon = serializers.CharField(required=False, allow_null=True)

    declare("test.cart", serializer=Cart)
    text = Page.of("standard").text
    assert "data.lines[].sku string As on the shelf." in text
    assert "data.coupon string | null optional" in text


def test_what_changed_is_described_and_shown(declare):
    class Ticket(serializers.Serializer):
        title = serializers.CharField()
        changes = ChangesField()

    declare("test.ticket", serializer=Ticket)
    page = Page.of("standard")
    assert "data.changes object The fields that changed" in page.text
    assert "data.changes.*.old JSON data.changes.*.new JSON" in page.text
    example = json.loads(page.by_id["example-test.ticket"])
    assert example["data"]["changes"] == {"title": {"old": "earlier text", "new": "text"}}
    validate(example, json.loads(page.by_id["schema-test.ticket"]))


def test_each_version_has_its_own_fields_and_example(declare):
    class Cents(serializers.Serializer):
        cents = serializers.IntegerField()

    class Total(serializers.Serializer):
        total = serializers.CharField()

    assert "versions" not in Page.of("standard").by_id
    declare("test.paid", serializer={"1": Cents, "2": Total}, example={"total": "19.90"})
    shown = Page.of("standard").by_id
    assert "payload versions: 1, 2." in shown["versions"]
    for version, data in (("1", {"cents": 1}), ("2", {"total": "19.90"})):
        body = json.loads(shown[f"example-test.paid@{version}"])
        assert body["data"] == data
        validate(body, json.loads(shown[f"schema-test.paid@{version}"]))


@pytest.mark.parametrize("profile", ["standard", "meupedido"])
def test_the_printed_filter_is_accepted_and_passes_the_example(profile):
    types = registry.carried_by(profile)
    cleaned = filters.clean(json.loads(Page.of(profile).by_id["filter-example"]), types)
    assert matching.compiled(json.dumps(cleaned), types[0], None)(example_data(types[0]))


def test_the_hosts_text_stays_text(declare, configure):
    class Note(serializers.Serializer):
        body = serializers.ChoiceField([HOSTILE], help_text=HOSTILE)

    declare("test.note", HOSTILE, serializer=Note, example={HOSTILE: HOSTILE})
    configure(PROFILES={HOSTILE: Standard()}, SOURCE_IPS=[HOSTILE])
    page = Page.of(HOSTILE)
    assert "script" not in page.tags
    assert json.loads(page.by_id["example-test.note"])["data"] == {HOSTILE: HOSTILE}
    assert f"test.note {HOSTILE}" in page.text


def test_the_page_loads_nothing_and_is_the_same_every_time():
    html = Page.of("standard").html
    assert not re.search(r'src=|url\(|@import|href="(?!#|data:)', html)
    assert html == Page.of("standard").html


def test_a_hosts_contract_is_described_by_what_it_does(configure, ping):
    configure(PROFILES={"shop": BodyOnly()})
    text = Page.of("shop").text
    assert "X-Shop-Signature: sha256=<HMAC-SHA256, hex>" in text
    assert "not retried: 422." in text
    assert "<timestamp>" not in text


def test_a_contract_that_signs_in_its_own_way_gets_no_wrong_verifier(configure, declare):
    configure(PROFILES={"stock": Exotic()})
    declare("test.stock", profiles=["stock"])
    page = Page.of("stock")
    assert "verifier-python" not in page.by_id
    assert "The signature is in X-Shop-Signature" in page.text
    assert page.by_id["example-test.stock"] == '<event>{"sku":"TEST"}</event>'


def test_a_subclass_that_departs_from_its_scheme_gets_no_wrong_verifier(configure, ping):
    class Departing(Typedit):
        def headers(self, message, body, secrets, now):
            return super().headers(message, body + b"pepper", secrets, now)

    configure(PROFILES={"departing": Departing()})
    assert "verifier-python" not in Page.of("departing").by_id


def test_a_contract_without_a_scheme_delivers_and_verifies(configure, ping, subscribe, receiver):
    configure(PROFILES={"shop": Undeclared()})
    secret = subscribe().secret
    ping.emit({"n": 1})
    deliver_due()
    [request] = receiver.wait_for(1)
    Undeclared().verify(request.body, request.headers, secret)
    with pytest.raises(InvalidSignature):
        Undeclared().verify(b"{}", request.headers, secret)


def test_a_chat_profile_shows_messages_and_asks_for_no_code(configure, declare):
    configure(PROFILES={"slack": Slack()})
    declare("test.note", "Note added", example={"text": HOSTILE})
    page = Page.of("slack")
    assert page.by_id["example-test.note"] == f"Note added\nText: {HOSTILE}"
    assert "script" not in page.tags
    assert "signature" not in page.text


def test_the_private_key_of_the_example_is_not_shown(configure):
    configure(PROFILES={"keyed": Standard(signing="ed25519")})
    page = Page.of("keyed")
    assert page.by_id["example-secret"].startswith("whpk_")
    assert "whsk_" not in page.html
    assert "HMAC" not in page.text


def test_the_user_agent_and_the_origin_are_the_configured_ones(configure, client):
    configure(USER_AGENT="Acme/2", BASE_URL="https://acme.example/")
    for page in (Page.of("standard"), Page(client.get(url("standard")).text)):
        assert page.example_request[1]["User-Agent"] == "Acme/2"
        assert "https://acme.example/open-delivery/oauth/token" in page.text


def test_a_profile_without_events_shows_its_test_event(configure):
    configure(PROFILES={"orders": MeuPedido()})
    page = Page.of("orders")
    assert "no event types yet" in page.text
    assert json.loads(page.example_request[0])["eventType"] == "CONCLUDED"


@pytest.mark.parametrize(("profile", "acknowledges"), [("standard", False), ("meupedido", True)])
def test_the_guide_says_what_a_poll_does_with_other_types(profile, acknowledges):
    text = Page.of(profile).text
    assert ("it acknowledges the events of other types" in text) is acknowledges
    assert ("other types wait until you acknowledge them" in text) is not acknowledges


def test_polling_shows_the_urls_that_are_served(client):
    page = Page(client.get(url("meupedido")).text)
    assert f'"http://testserver{reverse("django_webhooks_polling:token")}"' in page.text
    assert "BASE_URL" not in page.text


@pytest.mark.urls(__name__)
def test_polling_that_is_served_elsewhere_shows_relative_paths(client):
    assert '"$BASE_URL/oauth/token"' in Page(client.get(url("meupedido")).text).text


@pytest.mark.parametrize(
    ("query", "accepted", "language"),
    [
        ("", "pt-BR,pt;q=0.9", "pt-br"),
        ("", "pt", "pt-br"),
        ("", "de", "en"),
        ("?lang=pt_BR", "en", "pt-br"),
        ("?lang=EN", "pt-BR", "en"),
        ("?lang=%00<x>", "pt-BR", "pt-br"),
    ],
)
@pytest.mark.parametrize("middleware", [[], ["django.middleware.locale.LocaleMiddleware"]])
def test_the_language_follows_the_request(client, settings, middleware, query, accepted, language):
    settings.MIDDLEWARE = middleware
    with translation.override("en"):  # The middleware leaves its language active.
        response = client.get(url("standard") + query, headers={"Accept-Language": accepted})
    assert response["Content-Language"] == language
    assert "Accept-Language" in response["Vary"]
    assert {"en": "Your secret", "pt-br": "Seu segredo"}[language] in response.text


def test_a_host_can_extend_the_template(settings, tmp_path):
    name = "django_webhooks/catalog/page.html"
    (tmp_path / name).parent.mkdir(parents=True)
    (tmp_path / name).write_text(
        f'{{% extends "{name}" %}}{{% block introduction %}}Acme for developers{{% endblock %}}'
    )
    settings.TEMPLATES = [{**settings.TEMPLATES[0], "DIRS": [tmp_path]}]
    page = Page.of("standard")
    assert "Acme for developers" in page.text
    assert "verifier-php" in page.by_id


def test_an_unknown_profile_is_not_found(client):
    assert client.get(url("other")).status_code == 404


@pytest.mark.parametrize(
    ("seconds", "text"),
    [(0, "0 s"), (0.25, "0.25 s"), (86400, "24 h"), (272105, "3 d 3 h 35 min 5 s")],
)
def test_durations_are_exact(seconds, text):
    assert spell(timedelta(seconds=seconds)) == text
