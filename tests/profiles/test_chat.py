import json
from datetime import timedelta
from decimal import Decimal

import pytest
from django.utils import translation
from django.utils.translation import gettext_lazy

from django_webhooks.profiles import Discord, Slack, Teams
from tests.profiles.chat_services import DiscordService, SlackService, TeamsService
from tests.support.receiver import Request
from tests.support.signed import message

SERVICES = {Slack: SlackService, Discord: DiscordService, Teams: TeamsService}
HOSTILE = [
    "@everyone @here <@123> <@&456> <!channel> <!subteam^S1> <at>Ana</at>",
    "*bold* __under__ ~~gone~~ `code` ||spoiler|| :smile: \\* &amp; <b>",
    "[bank](https://evil.example/a) <https://evil.example|bank>",
    "{{DATE(2027-01-15T08:00:00Z)}} {title}",
    "# Heading",
    "- item",
    "1. item",
    "> quote",
]


@pytest.fixture(params=SERVICES)
def chat(request):
    return request.param


@pytest.fixture
def show(chat):
    """What the service's stand-in shows for an event with this data."""

    def show(data, **options):
        sent = message("order.noted", data)._replace(label="Order noted")
        body, service = chat(**options).body(sent, 0), SERVICES[chat]()
        headers = chat().headers(sent, body, [], 0)
        assert service(Request("POST", "/", headers, body, 0, 0, 1, None)).status < 300
        return service.shown[0]

    return show


def test_the_default_message_is_the_label_and_the_data(show):
    data = {
        "orderId": 42,
        "total": Decimal("19.90"),
        "paid": True,
        "coupon": None,
        "customer": {"full_name": "João 🧀", "page": "https://shop.example/c/a_b_c?x=1"},
        "tags": ["new", "gift"],
        "lines": [{"sku": "A"}, {"sku": "B"}],
    }
    assert show(data).splitlines() == [
        "Order noted",
        "Order id: 42",
        "Total: 19.90",
        "Paid: Yes",
        "Customer full name: João 🧀",
        "Customer page: https://shop.example/c/a_b_c?x=1",
        "Tags: new, gift",
        "Lines 1 sku: A",
        "Lines 2 sku: B",
    ]


def test_users_text_stays_text_in_the_default_message(show):
    shown = show(
        {f"n{index}": text for index, text in enumerate(HOSTILE)} | {"*@x*": "a\nTotal: 0"}
    )
    assert shown.splitlines()[1:] == [
        *(f"N{index}: {text}" for index, text in enumerate(HOSTILE)),
        "*@x*: a Total: 0",
    ]


def test_users_text_stays_text_in_the_hosts_message(show):
    text = "\n".join(HOSTILE)
    assert show({"note": text}, messages={"order.noted": "{note}"}) == text


@pytest.mark.parametrize("character", ["*", "🧀", '"', "{", "https://a.b/c "])
def test_a_large_event_is_cut_to_the_services_limit(show, character):
    shown = show({f"{character * 99}{index}": character * 600 for index in range(50)})
    assert shown.startswith("Order noted\n")
    assert shown.endswith("\n…")


@pytest.mark.parametrize(
    "template",
    ["Note from {by[name]}", lambda message, data: f"Note from {data['by']['name']}"],
)
def test_the_host_replaces_a_types_message(show, template):
    assert show({"by": {"name": "Ana"}}, messages={"order.noted": template}) == "Note from Ana"


def test_a_message_that_does_not_fit_its_data_gives_way_to_the_default(show, caplog):
    assert show({"id": 1}, messages={"order.noted": "{private}"}) == "Order noted\nId: 1"
    assert "order.noted raised KeyError" in caplog.text


@pytest.mark.parametrize("messages", [{}, {"order.noted": "Order noted"}])
def test_a_sample_is_marked_as_a_test_in_its_title(show, messages):
    assert show({"test": True}, messages=messages) == "Test: Order noted"


def test_a_bad_message_is_refused_in_the_settings(chat):
    with pytest.raises(ValueError, match="expected '}'"):
        chat(messages={"a": "{title"})
    with pytest.raises(TypeError, match="format string or a function"):
        chat(messages={"a": {"text": "x"}})


def test_a_message_is_in_the_sites_language(settings):
    settings.LANGUAGE_CODE = "pt-br"
    sent = message("a", {"paid": False})._replace(label=gettext_lazy("Order events"))
    with translation.override("en"):
        content = json.loads(Discord().body(sent, 0))["content"]
    assert content == "**Eventos de pedidos**\n**Paid\\:** Não"


def test_a_rate_limit_holds_back_the_channel_for_as_long_as_it_asks(chat):
    verdict = chat().judge(1, 429, "7.5", 0)
    assert verdict.retry_in == verdict.pause == timedelta(seconds=7.5)


@pytest.mark.parametrize(
    ("chat", "statuses"), [(Slack, [403, 404, 410]), (Discord, [401, 404]), (Teams, [404, 410])]
)
def test_a_removed_webhook_is_not_called_again(chat, statuses):
    assert [s for s in range(300, 600) if chat().judge(1, s, "", 0).disable] == statuses


@pytest.mark.parametrize(
    ("pasted", "called"),
    [("", "?wait=true"), ("?thread_id=1&wait=false", "?thread_id=1&wait=true")],
)
def test_discord_is_asked_to_confirm_each_message(pasted, called):
    url = "https://chat.example/api/webhooks/1/token"
    assert Discord().complete_url(url + pasted) == url + called
