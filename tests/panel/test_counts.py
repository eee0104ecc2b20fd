"""Whatever happened before, the number on a page is what its button then does."""

import json
import re
import time
from collections import Counter
from datetime import timedelta
from uuid import UUID

from django.db import connection, transaction
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    precondition,
    rule,
    run_state_machine_as_test,
)

from django_webhooks import deliveries, subscribe, subscriptions
from django_webhooks.models import BulkResend, Subscription, clock
from django_webhooks.profiles import Standard
from django_webhooks.queue import offers
from django_webhooks.testing import _network_replaced
from django_webhooks.transport import Outcome, Reason
from django_webhooks.worker import deliver_due
from tests.panel.support import fields_of, url
from tests.support.clockwork import skip_waits

SIZES = ["small", "large"]
ORDERS = st.lists(st.sampled_from(SIZES), max_size=3)
FILTERS = st.sampled_from([None, *SIZES])
# Where a range starts and ends, as shares of all that was emitted.
EDGES = st.sampled_from([(0.5, None), (None, 0.5), (0.3, 0.9), (None, None)])
ATTEMPTS = 2


def number_on(page):
    found = re.search(r"<h2>\s*(\d+) events? will be", page.text)
    return int(found[1]) if found else 0


def moment_between_events():
    """An event's id has its time in whole milliseconds."""
    time.sleep(0.002)
    moment = clock.now()
    time.sleep(0.002)
    return moment


class Store(RuleBasedStateMachine):
    """It knows only what it emitted, what it pressed and what its receiver got."""

    def __init__(self, client, event_type):
        super().__init__()
        self.client = client
        self.event_type = event_type
        self.savepoint = connection.savepoint()
        self.moments = [moment_between_events()]
        self.events = []
        self.owed = set()
        self.pushed = set()
        self.polled = set()
        self.dismissed = set()
        self.attempts = Counter()

    def teardown(self):
        transaction.savepoint_rollback(self.savepoint)

    @property
    def subscription(self):
        return Subscription.objects.select_related("endpoint").get(pk=self.subscription_id)

    @property
    def missing(self):
        return self.owed - self.pushed - self.polled

    def takes(self, event):
        return self.size in (None, event.data["size"])

    def choose_range(self, edges):
        """The page's query, and the events in it."""
        since, until = (share and self.moments[int(share * len(self.events))] for share in edges)
        query = {"since": since, "until": until}
        inside = [
            event
            for event in self.events
            if (not since or since <= event.created_at) and (not until or event.created_at < until)
        ]
        return {name: moment.isoformat() for name, moment in query.items() if moment}, inside

    def confirm(self, path, page, meanwhile):
        """Orders come in before the button is pressed. Returns those that it takes."""
        moment_between_events()
        late = self.place(meanwhile)
        answer = self.client.post(path, fields_of(page), follow=True)
        assert "Check the new count" not in answer.text
        return late, answer

    def place(self, sizes):
        taken = set()
        for size in sizes:
            event = self.event_type.emit({"size": size}, tenant="store")
            self.events.append(event)
            self.moments.append(moment_between_events())
            if self.takes(event):
                taken.add(event.id)
        self.owed |= taken
        return taken

    def work(self, is_up):
        """Does all that workers would do now. Returns the ids that were requested."""
        requested = []

        def post(target, headers, body, timeout):
            requested.append(UUID(json.loads(body)["id"]))
            return Outcome(Reason.OK, 200) if is_up else Outcome(Reason.SERVER_ERROR, 500)

        jobs = BulkResend.objects.filter(finished_at=None)
        with _network_replaced(post):
            while any(map(deliveries.resend_slice, jobs.all())) or deliver_due():
                pass
        assert len(requested) == len(set(requested))
        self.attempts.update(requested)
        if is_up:
            assert not self.pushed.intersection(requested)
            self.pushed.update(requested)
        return set(requested)

    def fetch(self, most=None):
        ids = [UUID(json.loads(body)["id"]) for body in offers.poll(self.subscription)][:most]
        offers.acknowledge(self.subscription, ids)
        assert not self.polled.intersection(ids)
        self.polled.update(ids)
        return ids

    def check_progress(self, answer, expected):
        if expected:
            progress = self.client.get(answer.redirect_chain[-1][0]).text
            assert f"Arrived: {len(expected)} of {len(expected)}" in progress
            assert "Your system has them all" in progress

    @initialize(mode=st.sampled_from(["WEBHOOK", "BOTH", "POLLING"]), size=FILTERS)
    def subscribe(self, mode, size):
        made = subscribe(tenant="store", url="https://127.0.0.1/", mode=mode, max_in_flight=64)
        subscribe(tenant="rival", mode="POLLING")
        self.subscription_id = made.subscription.pk
        self.pushes = mode != "POLLING"
        self.change_filter(size)
        self.place(SIZES * 2)

    @rule(sizes=ORDERS)
    def emit(self, sizes):
        self.place(sizes)
        self.event_type.emit({"size": "small"}, tenant="rival")

    @rule(size=FILTERS)
    def change_filter(self, size):
        subscriptions.update(self.subscription, filter=size and {"size": size})
        self.size = size

    @rule(rounds=st.integers(1, 2), is_up=st.booleans())
    def let_time_pass(self, rounds, is_up):
        for _ in range(rounds):
            skip_waits()
            self.work(is_up)

    @rule(most=st.integers(1, 3))
    def poll(self, most):
        self.fetch(most)

    @precondition(lambda self: self.pushes)
    @rule(meanwhile=ORDERS)
    def clear_queue(self, meanwhile):
        expected = self.missing - self.dismissed
        path = url("subscription_clear_queue", self.subscription_id)
        page = self.client.get(path)
        already_polled = page.context["backlog"].received
        assert number_on(page) == len(expected) + already_polled

        late, answer = self.confirm(path, page, meanwhile)

        assert f"Events taken off it: {number_on(page)}." in answer.text
        self.dismissed |= expected
        skip_waits()
        assert self.work(is_up=True) == late

    @precondition(lambda self: self.pushes)
    @rule(edges=EDGES, dismissed=st.booleans(), meanwhile=ORDERS)
    def recover(self, edges, dismissed, meanwhile):
        self.work(is_up=False)
        query, inside = self.choose_range(edges)
        asked_for = self.missing if dismissed else self.missing - self.dismissed
        expected = asked_for & {event.id for event in inside}
        path = url("subscription_reactivate", self.subscription_id)
        page = self.client.get(path, {**query, "dismissed": "on"} if dismissed else query)
        assert number_on(page) == len(expected)
        assert page.context["missing"].outside == len(asked_for - expected)
        was_disabled = bool(self.subscription.endpoint.disabled_at)

        late, answer = self.confirm(path, page, meanwhile)

        if was_disabled:  # What is outside the dates must not follow as a retry.
            skip_waits()
            self.dismissed |= {id_ for id_ in asked_for - expected if self.attempts[id_] < ATTEMPTS}
        assert self.work(is_up=True) == expected | late
        self.check_progress(answer, expected)

    @rule(edges=EDGES, meanwhile=ORDERS, is_up=st.booleans())
    def send_past_events(self, edges, meanwhile, is_up):
        self.work(is_up=True)
        if not self.pushes:
            self.fetch()
        query, inside = self.choose_range(edges)
        expected = {event.id for event in inside if self.takes(event)} - self.owed
        path = url("subscription_backfill", self.subscription_id)
        page = self.client.get(path, query)
        assert number_on(page) == len(expected)

        late, answer = self.confirm(path, page, meanwhile)

        self.owed |= expected
        assert number_on(self.client.get(path, query)) == 0
        if not self.pushes:
            assert set(self.fetch()) == expected | late
            self.check_progress(answer, expected)
        elif is_up and not self.subscription.endpoint.is_stopped:
            assert self.work(is_up) == expected | late
            self.check_progress(answer, expected)
        else:  # They are missing now, and a later page must count them.
            assert self.work(is_up) <= expected | late


def test_every_count_on_a_page_equals_what_is_then_sent(owner, configure, ping):
    profile = Standard(retry_delays=[timedelta(hours=1)] * (ATTEMPTS - 1), disable_after_failures=3)
    configure(PROFILES={"standard": profile})
    run_state_machine_as_test(
        lambda: Store(owner, ping),
        settings=settings(
            max_examples=15,
            stateful_step_count=15,
            derandomize=True,
            database=None,
            deadline=None,
            suppress_health_check=list(HealthCheck),
        ),
    )
