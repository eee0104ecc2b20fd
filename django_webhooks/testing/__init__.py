"""For a host's tests: see what was emitted, and deliver it with only the network replaced."""

import json
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from datetime import timedelta
from functools import partial
from ipaddress import ip_address, ip_network
from typing import Any, NamedTuple, Self
from unittest.mock import Mock, patch
from urllib.parse import urlsplit
from uuid import UUID

from django.db import connections
from django.db.models import Min
from django.utils.datastructures import CaseInsensitiveMapping

from django_webhooks import registry, signals, tenants
from django_webhooks.conf import conf
from django_webhooks.events import emitting, failures
from django_webhooks.events.bindings import committing, internals
from django_webhooks.models import BulkResend, Delivery, Endpoint, Event, clock, database
from django_webhooks.queue.outbox import NewEvent
from django_webhooks.testing import transactions
from django_webhooks.transport import Outcome, Reason, Target, resolver
from django_webhooks.transport.addresses import Address
from django_webhooks.transport.urls import clean_url
from django_webhooks.worker import deliver_due, foreground, upkeep
from django_webhooks.worker.job import Job
from django_webhooks.worker.sending import EventLoop

__all__ = ["Emitted", "Outcome", "Reason", "Request", "Sandbox"]

Answer = int | Reason | Outcome

# No tenant has this id, so no tenant's panel or API shows what `KEEP_EVENTS` leaves out.
NO_TENANT = -1
_ANYWHERE = [ip_network("0.0.0.0/0"), ip_network("::/0")]


class Emitted(NamedTuple):
    type: str
    data: Any
    tenant_key: str
    id: UUID


class Request(NamedTuple):
    """What a receiver would have got, and how the request ended."""

    url: str
    headers: Mapping[str, str]
    body: bytes
    outcome: Outcome

    def json(self) -> Any:
        return json.loads(self.body)


class Sandbox:
    """While entered, every event is recorded and no webhook leaves the process."""

    def __init__(self) -> None:
        self.requests: list[Request] = []
        self._tenant_keys: dict[UUID, str] = {}
        self._scripts: dict[str | None, tuple[deque[Outcome], Outcome]] = {}
        self._patches = ExitStack()

    def __enter__(self) -> Self:
        self._real_write = emitting.write
        on_commit = partial(transactions.on_commit, database.on_commit)
        for replacement in (
            patch.object(emitting, "write", self._write),
            patch.object(failures, "report", _raise),
            _network_replaced(self.post),
            patch.object(resolver, "look_up", _look_up),
            patch.object(clock, "ahead", clock.ahead),
            patch.object(database, "on_commit", on_commit),
            # `deliver` does the work that these ask a worker for.
            patch.object(signals.task_requested, "send"),
        ):
            self._patches.enter_context(replacement)
        return self

    def __exit__(self, *exc_info: object) -> None:
        self._patches.close()

    def emitted(
        self, type_: str | registry.Declaration = "*", *, tenant: tenants.TenantLike | None = None
    ) -> list[Emitted]:
        """The events of a type or pattern, oldest first, without those that were rolled back."""
        pattern = type_ if isinstance(type_, str) else type_.name
        # A typo would otherwise prove that nothing was emitted.
        registry.require(pattern)
        _store_owed_events()
        stored = Event.objects.in_bulk(list(self._tenant_keys))
        return [
            Emitted(stored[id_].type, stored[id_].data, key, id_)
            for id_, key in self._tenant_keys.items()
            if id_ in stored
            and registry.matches(stored[id_].type, [pattern])
            and (tenant is None or key == tenants.key_of(tenant))
        ]

    def assert_emitted(
        self,
        type_: str | registry.Declaration,
        data: Mapping[str, Any] | None = None,
        *,
        tenant: tenants.TenantLike | None = None,
    ) -> Emitted:
        """Returns the one event of this type whose data has these members, or fails."""
        wanted = dict(data or {})
        found = [
            event
            for event in self.emitted(type_, tenant=tenant)
            if wanted.items() <= event.data.items()
        ]
        if len(found) != 1:
            name = type_ if isinstance(type_, str) else type_.name
            seen = [f"{e.type} for {e.tenant_key!r}: {e.data}" for e in self.emitted()]
            raise AssertionError(
                "\n  ".join(
                    [f"Expected one {name} with {wanted}, found {len(found)}. Emitted:"]
                    + (seen or ["nothing"])
                )
            )
        return found[0]

    def clear(self) -> None:
        """Forgets the events and requests so far. Queued deliveries stay queued."""
        self._tenant_keys.clear()
        self.requests.clear()

    def answer(self, *answers: Answer, then: Answer = 200, url: str | None = None) -> None:
        """Scripts the next answers of one URL, or of all that have no script of their own."""
        key = None if url is None else Target(clean_url(url, _ANYWHERE)).url
        self._scripts[key] = deque(map(_outcome, answers)), _outcome(then)

    def deliver(self) -> list[Request]:
        """Does what a worker would now: bulk resends, the attempts that are due, and emails."""
        before = len(self.requests)
        _store_owed_events()
        _run_upkeep()
        with _network_replaced(self.post):
            while deliver_due() and BulkResend.objects.all().unfinished_backfills().exists():
                _run_upkeep()
        _run_upkeep()
        return self.requests[before:]

    @staticmethod
    def advance(delta: timedelta) -> None:
        """Moves this app's clock on, until the sandbox is left. `deliver` sends what falls due."""
        if delta < timedelta(0):
            raise ValueError("The clock moves only forwards.")
        clock.ahead += delta

    @staticmethod
    def skip_waits() -> None:
        """Makes every waiting retry due now. Its endpoint has been failing for that much longer."""
        now = clock.database_now()
        waiting = Delivery.objects.filter(due_at__gt=now)
        next_due = dict(waiting.values_list("subscription").annotate(Min("due_at")).order_by())
        for endpoint in Endpoint.objects.filter(failing_since__isnull=False):
            until = max(next_due.get(endpoint.pk, now), endpoint.resume_at or now, now)
            since = (endpoint.failing_since or now) - (until - now)
            Endpoint.objects.filter(pk=endpoint.pk).update(failing_since=since)
        past = now - timedelta(milliseconds=1)
        Delivery.objects.filter(due_at__gt=past).update(due_at=past)
        Endpoint.objects.update(resume_at=None)

    def deliver_all(self) -> list[Request]:
        """Makes every attempt that is still to come, without the waits between them."""
        before = len(self.requests)
        self.skip_waits()
        while self.deliver():
            self.skip_waits()
        return self.requests[before:]

    def post(
        self, target: Target, headers: Mapping[str, str], body: bytes, timeout: float
    ) -> Outcome:
        """Stands in for the network."""
        url, all_headers = target.url, target.headers(headers, conf.user_agent)
        framing = {"Host": urlsplit(url).netloc, "Content-Length": str(len(body))}
        sent = CaseInsensitiveMapping({**framing, **all_headers})
        script, then = self._scripts.get(url) or self._scripts.get(None) or (deque(), _outcome(200))
        outcome = script.popleft() if script else then
        self.requests.append(Request(url, sent, body, outcome))
        return outcome

    def _write(self, new: Sequence[NewEvent]) -> None:
        """Stores every event, so that rollbacks and repeated keys work on all."""
        for item in new:
            if not item.is_kept:
                item.event.tenant_id = NO_TENANT
        self._real_write(new)
        for item in new:
            # One that is written again, with its deliveries, takes its final place in the order.
            self._tenant_keys.pop(item.event.id, None)
            self._tenant_keys[item.event.id] = item.tenant_key


class _OneAtATime(EventLoop):
    """Has no loop. It posts in order and in the test's thread, whose transaction it shares."""

    def __init__(self, post: Callable[..., Outcome]) -> None:
        def start(*request: Any) -> None:
            *arguments, done = request
            done(post(*arguments))

        super().__init__(Mock(start=start))

    def submit(self, batches: Iterable[Sequence[Job]]) -> None:
        for job in [job for jobs in batches for job in jobs]:
            self._start_jobs([job])
            self._end_jobs()

    def run(self) -> None:
        pass


def _network_replaced(post: Callable[..., Outcome]) -> Any:
    """`webhooks listen` brings a sender of its own, and keeps it."""
    return patch.object(
        foreground, "EventLoop", lambda *own: EventLoop(*own) if own else _OneAtATime(post)
    )


def _raise(type_: registry.Declaration, object_key: str, error: Exception) -> None:
    raise error


def _run_upkeep() -> None:
    """Unlike a worker, it lets an error reach the test."""
    for chore in upkeep.AWAITED:
        while chore(upkeep.SLICE):
            pass


def _store_owed_events() -> None:
    """For a test that looks from inside an `atomic()` block, before its commit has made them."""
    for db in connections.all(initialized_only=True):
        ledger = committing.existing_ledger(db)
        if ledger and internals.in_transaction(db):
            committing.store(ledger)


def _look_up(host: str) -> list[Address]:
    """Knows no name but localhost. The address guard still judges that, and IP addresses."""
    return [ip_address("127.0.0.1")] if host == "localhost" else []


def _outcome(answer: Answer) -> Outcome:
    if isinstance(answer, Outcome):
        return answer
    if isinstance(answer, Reason):
        return Outcome(answer)
    if not isinstance(answer, int) or not 200 <= answer <= 599:
        raise ValueError(f"An answer is a status from 200 to 599 or a Reason, not {answer!r}.")
    return Outcome(Reason.for_status(answer), answer)
