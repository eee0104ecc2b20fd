"""The checker passes a correct run, and names each kind of breach."""

import hmac
import json
import subprocess
import sys
from dataclasses import replace

import pytest

from django_webhooks.profiles import Message, MeuPedido, Standard, Typedit
from faults.checker.records import Address, Arrival, Breach, Fault, Order, Records, Span, Subscriber
from faults.checker.signatures import is_signed
from faults.checker.verdict import judge
from faults.servers.process import ROOT

WORKER, PEER = 100, 200
BAKERY, PIZZERIA = 1, 2


def push(order, at, to=BAKERY, *, confirmed=True, sender=WORKER, secret="secret", **changes):
    body, timestamp = json.dumps({"orderId": order}), int(changes.pop("signed_at", at))
    signature = hmac.new(secret.encode(), f"{timestamp}.{body}".encode(), "sha256").hexdigest()
    headers = {
        "x-meupedido-event-id": changes.pop("event_id", order),
        "x-meupedido-timestamp": str(timestamp),
        "x-meupedido-signature": signature,
        "x-sender": str(sender),
    }
    return replace(Arrival(to, "push", body, at, at + 0.1, confirmed, "/", headers), **changes)


def poll(order, at, *, confirmed=True):
    return Arrival(BAKERY, "poll", json.dumps({"orderId": order}), at, at + 0.1, confirmed)


def kill(at, pid=WORKER):
    return Fault("kill", at, at, interrupted=frozenset({pid}))


def broken_rules(records):
    return {breach.rule for breach in judge(records).breaches}


@pytest.fixture
def records():
    """The order "bread" has arrived, and "cake" is still owed."""
    return Records(
        orders={"bread": Order("bread", "bakery", 1000), "cake": Order("cake", "bakery", 1010)},
        subscribers={
            id_: Subscriber(id_, tenant, "meupedido", addresses=[Address("/", "secret")])
            for id_, tenant in [(BAKERY, "bakery"), (PIZZERIA, "pizzeria")]
        },
        arrivals=[push("bread", 1001)],
    )


@pytest.mark.parametrize(
    ("arrivals", "rules"),
    [
        ([push("cake", 1011)], set()),
        ([], {"lost"}),
        ([push("cake", 1011, confirmed=False)], {"lost"}),
        ([push("cake", 1011), push("cake", 1011, to=PIZZERIA)], {"wrong tenant"}),
        ([push("cake", 1011), push("undone", 1012)], {"rolled-back event left"}),
        ([push("cake", 1011), poll("undone", 1012)], {"rolled-back event left"}),
        ([push("cake", 1011), push("cake", 1012)], {"unexplained duplicate"}),
        ([push("cake", 1011, confirmed=False), push("cake", 1012)], set()),
        (
            [push("cake", 1011, confirmed=False), push("cake", 1012, event_id="new")],
            {"duplicate with another id"},
        ),
        ([push("cake", 1011, secret="guess")], {"wrong signature"}),
        ([push("cake", 1011, path="/elsewhere")], {"wrong URL"}),
        ([push("cake", 1011, signed_at=8211)], {"wrong timestamp"}),
        ([push("cake", 1039)], set()),
        ([push("cake", 1041)], {"stall"}),
        ([push("cake", 1011, confirmed=False), push("cake", 1042)], {"stall"}),
        ([poll("cake", 1011)], {"given up on without cause"}),
    ],
)
def test_arrivals_are_judged_against_what_was_committed(records, arrivals, rules):
    records.arrivals += arrivals
    assert broken_rules(records) == rules


@pytest.mark.parametrize(
    ("fault", "recorded_at", "excused"),
    [
        (kill(1012), [], True),
        (kill(1012), [1026], True),
        (kill(1012), [1011.5], False),
        (kill(1012, PEER), [], False),
        (kill(1009), [], False),
        (kill(1030), [], False),
        (Fault("graceful stop", 1010, 1015), [], False),
    ],
)
def test_a_fault_excuses_only_what_its_victim_had_sent_and_not_recorded(
    records, fault, recorded_at, excused
):
    records.arrivals += [push("cake", 1011), push("cake", 1025, sender=300)]
    records.faults, records.successes = [fault], {(BAKERY, "cake"): recorded_at}
    assert broken_rules(records) == (set() if excused else {"unexplained duplicate"})


def test_a_breach_that_an_injector_found_fails_the_run(records):
    records.arrivals.append(push("cake", 1011))
    records.breaches.append(Breach("delivery outlived its cluster", "shared"))
    assert broken_rules(records) == {"delivery outlived its cluster"}


def test_one_request_in_flight_excuses_one_duplicate(records):
    records.arrivals += [
        push("cake", 1011),
        *(push("cake", at, sender=PEER) for at in (1025, 1026)),
    ]
    records.faults = [kill(1012), kill(1013)]
    assert judge(records).duplicates == {"in flight: kill": 1, "unexplained": 1}


def test_a_manual_resend_must_arrive_and_may_arrive_once(records):
    records.arrivals.append(push("cake", 1011))
    records.resends = {(BAKERY, "cake"): [1020]}
    assert broken_rules(records) == {"resend lost"}
    records.arrivals.append(push("cake", 1021))
    assert broken_rules(records) == set()
    records.arrivals.append(push("cake", 1022))
    assert broken_rules(records) == {"unexplained duplicate"}


def test_an_outage_is_taken_off_a_wait_but_does_not_restart_it(records):
    records.arrivals.append(push("cake", 1050))
    records.faults = [Fault("outage", 1030, 1045, blocked=frozenset({BAKERY}))]
    assert (judge(records).longest_silence, broken_rules(records)) == (25, set())
    records.faults = [Fault("outage", 1030, 1035, blocked=frozenset({BAKERY}))]
    assert broken_rules(records) == {"stall"}


def test_an_event_left_behind_is_late_although_others_arrive(records):
    for at in range(1015, 1080, 10):
        records.orders[str(at)] = Order(str(at), "bakery", at)
        records.arrivals.append(push(str(at), at + 1))
    records.arrivals.append(push("cake", 1080))
    assert broken_rules(records) == {"late"}


def test_a_cleared_delivery_must_be_recoverable(records):
    records.given_up, records.clearings = {(BAKERY, "cake")}, {BAKERY: [1011]}
    assert broken_rules(records) == {"not recoverable"}
    records.arrivals.append(push("cake", 1500))
    assert broken_rules(records) == set()
    records.clearings = {BAKERY: [1005]}
    assert broken_rules(records) == {"given up on without cause"}


def test_both_channels_are_owed_and_an_acknowledged_event_is_not_offered_again(records):
    records.subscribers[BAKERY].mode = "BOTH"
    records.arrivals += [push("cake", 1011), poll("bread", 1002)]
    assert broken_rules(records) == {"lost"}
    records.arrivals += [poll("cake", 1012, confirmed=False), poll("cake", 1013)]
    assert broken_rules(records) == set()
    records.arrivals.append(poll("cake", 1014))
    assert broken_rules(records) == {"unexplained duplicate"}


def test_an_event_newer_than_a_rotation_needs_the_new_secret(records):
    records.subscribers[BAKERY].addresses = [Address("/", "secret", 1005), Address("/", "new")]
    records.arrivals.append(push("cake", 1011))
    assert broken_rules(records) == {"wrong signature"}
    records.arrivals[-1] = push("cake", 1011, secret="new")
    assert broken_rules(records) == set()


@pytest.mark.parametrize(
    ("deleted_at", "arrivals", "rules"),
    [
        (1012, [], set()),
        (1045, [], {"stall"}),
        (1005, [push("cake", 1011)], {"sent after deletion"}),
    ],
)
def test_a_deletion_forgives_only_what_was_recent(records, deleted_at, arrivals, rules):
    records.subscribers[BAKERY].deleting_at = records.subscribers[BAKERY].deleted_at = deleted_at
    records.arrivals += arrivals
    assert broken_rules(records) == rules


@pytest.mark.parametrize(("refusals", "rules"), [(19, {"healthy endpoint disabled"}), (20, set())])
def test_only_its_own_failures_may_disable_an_endpoint(records, refusals, rules):
    records.arrivals += [*[push("cake", 1011, confirmed=False)] * refusals, push("cake", 1020)]
    records.disablings = {BAKERY: [Span(1012, 1015)]}
    assert broken_rules(records) == rules


def test_a_failed_attempt_that_the_receiver_did_not_cause_is_a_breach(records):
    records.arrivals.append(push("cake", 1012))
    records.failures = {(BAKERY, "cake"): ["reset"]}
    assert broken_rules(records) == {"our fault used up an attempt"}


@pytest.mark.parametrize("profile", [Standard(), Typedit(), MeuPedido()])
def test_each_profile_verifies_with_its_secret_and_body_alone(profile):
    name, secret = type(profile).__name__.lower(), profile.new_secret()
    message = Message("event", "delivery", "CREATED", 1000, b'{"orderId":"a","orderURL":"b"}')
    body = profile.body(message, 1001)
    headers = {k.lower(): v for k, v in profile.headers(message, body, [secret], 1001).items()}
    arrival = Arrival(BAKERY, "push", body.decode(), 1001, 1001, True, "/", headers)
    assert is_signed(arrival, name, secret)
    assert not is_signed(arrival, name, profile.new_secret())
    assert not is_signed(replace(arrival, body=arrival.body + " "), name, secret)


def test_the_checker_imports_nothing_of_the_product():
    code = "import sys, faults.checker.verdict; sys.exit('django_webhooks' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT).returncode == 0
