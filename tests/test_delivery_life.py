"""A delivery's whole life, in any order of events, against a model that knows no tables."""

import json
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from uuid import UUID

import pytest
import time_machine
from django.core.exceptions import ValidationError
from django.db import connection, transaction
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from django_webhooks import deliveries, retention, subscribe, subscriptions
from django_webhooks.models import Delivery, Subscription, clock
from django_webhooks.models.resend import Progress
from django_webhooks.profiles import Standard
from django_webhooks.queue import offers
from django_webhooks.testing import _network_replaced
from django_webhooks.transport import Outcome, Reason
from django_webhooks.worker import deliver_due
from tests.support.clockwork import skip_waits

ATTEMPTS = 2
DISABLE_AFTER = 5
MODES = st.sampled_from(["WEBHOOK", "BOTH", "POLLING"])


@dataclass
class Life:
    status: str
    # "by hand" goes even to a stopped URL, and "later" waits for its retry.
    due: str | None
    # Polling offers it whatever the mode and the URL's state.
    left_to_polling: bool
    failures: int = 0
    attempts: int = 0
    pushed: bool = False
    acknowledged: bool = False
    withdrawn_from_polling: bool = False
    dismissed: bool = False

    @property
    def reached(self):
        return self.pushed or self.acknowledged

    def leave_queue(self, status):
        if self.pushed:
            status = "delivered"
        elif self.acknowledged and status == "cleared":
            status = "polling"
        if self.due:
            self.status, self.due, self.left_to_polling = status, None, True


class Model:
    def __init__(self, mode):
        self.mode = mode
        self.lives = {}
        self.paused = self.disabled = False
        self.failures = 0

    @property
    def stopped(self):
        return self.paused or self.disabled

    def sendable(self):
        turns = ["by hand"] if self.stopped else ["by hand", "now"]
        return [id_ for id_, life in self.lives.items() if life.due in turns]

    def offered(self):
        every = self.mode != "WEBHOOK" or self.stopped
        return [
            id_
            for id_, life in self.lives.items()
            if not life.withdrawn_from_polling and (every or life.left_to_polling)
        ]

    def missing(self, dismissed):
        return [
            id_
            for id_, life in self.lives.items()
            if not life.reached
            and (dismissed or not life.dismissed)
            and (
                life.status in ("failed", "cleared")
                or (self.stopped and life.due in ("now", "later"))
                or (life.failures and life.due in ("now", "later"))
            )
        ]

    def emit(self, id_):
        status, due = ("polling", None) if self.mode == "POLLING" else ("pending", "now")
        self.lives[id_] = Life(status, due, left_to_polling=self.mode != "WEBHOOK")

    def attempt(self, life, succeeded):
        life.attempts += 1
        if succeeded:
            life.status, life.due, life.pushed = "delivered", None, True
            life.withdrawn_from_polling |= self.mode == "WEBHOOK"
            self.failures = 0
            return
        life.failures += 1
        life.due = "later"
        if life.failures == ATTEMPTS:
            life.leave_queue("failed")
        self.failures += not self.disabled
        self.disabled |= self.failures == DISABLE_AFTER

    def requeue(self, life, due):
        life.status, life.due, life.failures, life.dismissed = "pending", due, 0, False
        life.left_to_polling = self.mode != "WEBHOOK"

    def reactivate(self):
        self.disabled, self.failures = False, 0


class Network:
    """Gives these answers in turn, and then the last for ever."""

    def __init__(self, answers):
        self._answers = answers
        self.requests = []

    def post(self, target, headers, body, timeout):
        succeeds = self._answers[min(len(self.requests), len(self._answers) - 1)]
        self.requests.append((UUID(json.loads(body)["id"]), succeeds))
        return Outcome(Reason.OK, 200) if succeeds else Outcome(Reason.SERVER_ERROR, 500)


class Undo(Exception):
    pass


class DeliveryLife(RuleBasedStateMachine):
    def __init__(self, event_type):
        super().__init__()
        self.event_type = event_type
        self.savepoint = connection.savepoint()

    def teardown(self):
        transaction.savepoint_rollback(self.savepoint)

    @property
    def subscription(self):
        return Subscription.objects.select_related("endpoint").get(pk=self.subscription_id)

    def emit_event(self, tenant="store"):
        return self.event_type.emit({}, tenant=tenant).id

    def pick(self, index):
        return list(self.model.lives)[index % len(self.model.lives)]

    @initialize(mode=MODES, backlog=st.integers(1, 4), starts_well=st.booleans())
    def subscribe(self, mode, backlog, starts_well):
        # One request at a time, so that the model can follow them in order.
        made = subscribe(tenant="store", url="https://127.0.0.1/", mode=mode, max_in_flight=1)
        self.subscription_id, self.model = made.subscription.pk, Model(mode)
        for _ in range(backlog):
            self.emit()
        if not starts_well:
            self.suffer_an_outage()

    @rule()
    def emit(self):
        self.model.emit(self.emit_event())

    @rule()
    def emit_for_another_tenant(self):
        self.emit_event(tenant="rival")

    @rule()
    def emit_and_roll_back(self):
        with suppress(Undo), transaction.atomic():
            self.emit_event()
            raise Undo

    @rule(answers=st.lists(st.booleans(), min_size=1, max_size=3))
    def answer(self, answers):
        self.deliver(answers)

    def deliver(self, answers):
        network = Network(answers)
        with _network_replaced(network.post):
            assert deliver_due() == len(network.requests)
        for id_, succeeded in network.requests:
            assert id_ in self.model.sendable()
            self.model.attempt(self.model.lives[id_], succeeded)
        assert self.model.sendable() == []
        return [id_ for id_, _ in network.requests]

    @rule()
    def wait(self):
        skip_waits()
        for life in self.model.lives.values():
            life.due = "now" if life.due == "later" else life.due

    @rule()
    def suffer_an_outage(self):
        """Long enough to exhaust a delivery or to disable the URL."""
        for _ in range(ATTEMPTS):
            self.wait()
            self.deliver([False])

    @rule()
    def pause_or_resume(self):
        (subscriptions.resume if self.model.paused else subscriptions.pause)(self.subscription)
        self.model.paused = not self.model.paused

    @rule()
    def reactivate(self):
        subscriptions.reactivate(self.subscription)
        self.model.reactivate()

    @rule()
    def clear_queue(self):
        lives = self.model.lives.values()
        queued = {id_ for id_, life in self.model.lives.items() if life.due}
        expected = len(queued | set(self.model.missing(dismissed=False)))
        assert subscriptions.backlog(self.subscription).total == expected
        assert subscriptions.clear_queue(self.subscription) == expected
        self.model.reactivate()
        for life in lives:
            life.leave_queue("cleared")
            life.dismissed = True

    @precondition(lambda self: self.model.mode != "POLLING")
    @rule(dismissed=st.booleans(), reactivate=st.booleans(), then_deliver=st.booleans())
    def recover(self, dismissed, reactivate, then_deliver):
        model, asked = self.model, {"dismissed": dismissed, "reactivate": reactivate}
        expected = model.missing(dismissed)
        on_their_way = set(model.sendable())

        announced = deliveries.missing(self.subscription, **asked)
        job = deliveries.resend_failed(self.subscription, **asked)
        while deliveries.resend_slice(job):
            pass

        assert announced.total == job.total == job.progress().waiting == len(expected)
        assert announced.dismissed == len(model.missing(True)) - len(expected)
        if reactivate:
            for life in model.lives.values():
                if model.stopped and life.reached and life.due != "by hand":
                    life.leave_queue("cleared")
            model.reactivate()
        for id_ in expected:
            model.requeue(model.lives[id_], "now")
        if then_deliver and not model.stopped:
            assert set(self.deliver([True])) - (on_their_way - set(expected)) == set(expected)
            assert job.progress() == Progress(len(expected), failed=0, waiting=0, stopped=False)

    @precondition(lambda self: self.model.lives)
    @rule(index=st.integers(0, 9))
    def resend(self, index):
        id_ = self.pick(index)
        chosen = Delivery.objects.filter(event=id_)
        if self.model.mode == "POLLING":
            with pytest.raises(ValidationError, match="only polls"):
                deliveries.resend(chosen)
        else:
            assert deliveries.resend(chosen) == 1
            self.model.requeue(self.model.lives[id_], "by hand")

    @rule(mode=MODES)
    def change_mode(self, mode):
        subscriptions.update(self.subscription, mode=mode)
        self.model.mode = mode
        if mode == "POLLING":
            for life in self.model.lives.values():
                life.leave_queue("polling")

    @precondition(lambda self: self.model.lives)
    @rule(index=st.integers(0, 9))
    def acknowledge(self, index):
        life = self.model.lives[id_ := self.pick(index)]
        assert offers.acknowledge(self.subscription, [id_]) == (not life.withdrawn_from_polling)
        life.acknowledged |= not life.withdrawn_from_polling
        life.withdrawn_from_polling = True

    @rule(days_later=st.sampled_from([29, 31]))
    def purge(self, days_later):
        with time_machine.travel(clock.now() + timedelta(days=days_later)):
            retention.purge()
        for id_, life in list(self.model.lives.items()):
            push_is_coming = life.due == "by hand" or (life.due and not self.model.stopped)
            if days_later > 30 and life.reached and not push_is_coming:
                del self.model.lives[id_]

    @invariant()
    def the_product_agrees_with_the_model(self):
        model, endpoint = self.model, self.subscription.endpoint
        stored = Delivery.objects.values_list("event_id", "status", "attempt_count")
        assert set(stored) == {(id_, one.status, one.attempts) for id_, one in model.lives.items()}
        assert bool(endpoint.disabled_at) == model.disabled
        assert endpoint.failure_count == model.failures

    @invariant()
    def what_is_missing_has_one_definition(self):
        assert deliveries.missing(self.subscription).total == len(self.model.missing(False))

    @invariant()
    def polling_offers_all_that_nothing_else_will_bring(self):
        polled = [UUID(json.loads(body)["id"]) for body in offers.poll(self.subscription)]
        assert polled == self.model.offered()
        for id_, life in self.model.lives.items():
            assert life.reached or id_ in polled or (life.due and not self.model.stopped)


def test_no_order_of_operations_loses_or_strands_a_delivery(db, configure, ping):
    profile = Standard(
        retry_delays=[timedelta(hours=1)] * (ATTEMPTS - 1), disable_after_failures=DISABLE_AFTER
    )
    configure(PROFILES={"life": profile})
    run_state_machine_as_test(
        lambda: DeliveryLife(ping),
        settings=settings(
            max_examples=40,
            stateful_step_count=25,
            derandomize=True,
            database=None,
            deadline=None,
            suppress_health_check=list(HealthCheck),
        ),
    )
