import io
from decimal import Decimal

import pytest
from django.core.management import CommandError, call_command

from django_webhooks import registry
from django_webhooks.models import Event, Worker, clock
from django_webhooks.subscriptions import pause
from django_webhooks.worker import deliver_due

pytestmark = pytest.mark.django_db


@pytest.fixture
def send(capsys):
    def send(*arguments):
        call_command("webhooks", "send", *arguments)
        return capsys.readouterr()

    return send


@pytest.fixture
def send_file(send, ping, tmp_path):
    def send_file(content, name="test.ping"):
        (tmp_path / "data.json").write_bytes(content)
        return send(name, f"--file={tmp_path / 'data.json'}")

    return send_file


def test_the_example_reaches_the_named_tenant_alone(send, declare, subscribe, receiver):
    declare("test.sale", example={"total": Decimal("19.90")}, tenant="store")
    subscribe("/a", tenant="a")
    subscribe("/b", tenant="b")
    assert "for the tenant a: 1 delivery." in send("Test.Sale", "--tenant= a ").out
    deliver_due()
    [request] = receiver.wait_for(1)
    assert (request.path, request.json()["data"]) == ("/a", {"total": "19.90"})


def test_it_says_when_nobody_subscribes(send, ping, subscribe):
    subscribe(tenant="a")
    assert "nobody subscribes to test.ping for the default tenant" in send("test.ping").out
    assert not Event.objects.exists()


def test_it_warns_only_while_no_worker_runs(send, ping, subscribe):
    subscribe()
    assert "No worker is running" in send("test.ping").err
    now = clock.database_now()
    Worker.objects.create(id="w", host="host", pid=1, started_at=now, seen_at=now)
    assert send("test.ping").err == ""


def test_it_names_the_deliveries_that_will_wait(send, ping, subscribe):
    subscribe(mode="POLLING", description="Till")
    pause(subscribe(description="Kitchen").subscription)
    out, err = send("test.ping")
    assert "2 deliveries" in out
    assert "Till: waits to be polled" in out
    assert "Kitchen: waits, as it is paused" in out
    assert err == ""


def test_a_file_arrives_with_its_numbers_and_text_intact(send_file, subscribe, receiver):
    subscribe()
    text = '{\r\n "a": 19.90,\r\n "b": [0.10000000000000000001, 1E3], "c": "P\\u00e3o \\" é "}\r\n'
    send_file(text.encode("utf-8-sig"))
    deliver_due()
    data = '{"a":19.90,"b":[0.10000000000000000001,1E3],"c":"Pão \\" é "}'.encode()
    assert receiver.wait_for(1)[0].body.endswith(b'"data":%s}' % data)
    assert Event.objects.get().size == len(data)


def test_a_dash_reads_standard_input(send, ping, subscribe, monkeypatch):
    subscribe()
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b'{"id": 7}')))
    send("test.ping", "--file", "-")
    assert Event.objects.get().payload == '{"id":7}'


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not valid JSON"),
        (b'{\n"a": 1,\n}', "line [23] column"),
        (b"[{}]", "one JSON object"),
        (b'{"a": 1, "a": 2}', "'a' appears twice"),
        (b'{"a": NaN}', "data.a is NaN"),
        (b'{"a": "\\ud800"}', "lone surrogate"),
        ('{"a": "ã"}'.encode("cp1252"), "Save the file as UTF-8"),
        (b'{"a":' * 40 + b"1" + b"}" * 40, "deeper than 32"),
        (b"[" * 200_000, "deeper than 32"),
        (b'{"a": 1.%s}' % (b"0" * 2**20), "limit of 1 MiB"),
        (b" " * (8 * 2**20 + 1), "over 8 MiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_its_cause(send_file, subscribe, content, cause):
    subscribe()
    with pytest.raises(CommandError, match=cause):
        send_file(content)
    assert not Event.objects.exists()


def test_a_file_must_fit_the_types_profile(send_file, declare):
    registry.declarations.clear()
    declare("CREATED", profiles=["meupedido"])
    with pytest.raises(CommandError, match=r"data\.orderId is required"):
        send_file(b"{}", "CREATED")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["test.pnig"], "Try: test.ping"),
        (["test.ping", "--file=missing.json"], "Cannot read missing.json"),
        (["test.ping", "--tenant="], "tenant's key"),
    ],
)
def test_a_bad_argument_is_named(send, ping, arguments, cause):
    with pytest.raises(CommandError, match=cause):
        send(*arguments)
