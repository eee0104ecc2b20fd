"""The event loop that makes every request, on one thread. No database here."""

from collections import deque
from collections.abc import Iterable, Mapping
from threading import Event
from time import monotonic
from typing import Protocol

from django_webhooks.conf import conf
from django_webhooks.dispatch.clock import SharedClock
from django_webhooks.dispatch.job import UNBUILT, Job
from django_webhooks.transport import Outcome, Reason, Sender, Target

# Seconds. A job that waited longer may have lost its lease, its URL or its secret. A timeout
# that comes later than this means that the process was frozen.
STALE_AFTER = 2.0
FROZEN = Outcome(Reason.OUR_FAULT, detail="The worker stood still for seconds.")
# So many requests may be added to those on the network in each interval, in seconds.
RAMP_REQUESTS = 32
RAMP_INTERVAL = 0.05


class Poster(Protocol):
    def post(
        self, target: Target, headers: Mapping[str, str], body: bytes, timeout: float
    ) -> Outcome: ...


class Sending:
    """Takes jobs from the dispatcher, and gives them back in `finished`."""

    def __init__(self) -> None:
        self.clock = SharedClock()
        self.finished: deque[Job] = deque()
        self.woken = Event()
        # Set once `wanted` jobs have finished.
        self.enough = Event()
        self.wanted = 0

    def submit(self, jobs: list[Job], *, answers: bool) -> None:
        """Takes jobs of one subscription. `answers` if its endpoint answered the last time."""
        raise NotImplementedError

    def _build(self, job: Job) -> tuple[Mapping[str, str], bytes] | None:
        now = monotonic()
        if now - job.read_at < STALE_AFTER:
            job.started_at = now + self.clock.offset
            try:
                return job.build()
            except Exception as error:
                job.outcome = UNBUILT
                job.blame_profile("could not build a request", error)
        self.finished.append(job)
        return None

    def _finish(self, job: Job, outcome: Outcome) -> None:
        job.duration = max(monotonic() + self.clock.offset - job.started_at, 0)
        if outcome.reason is not Reason.OK:
            if outcome.reason is Reason.TIMEOUT and job.duration > job.plan.timeout + STALE_AFTER:
                outcome = FROZEN
            job.judge(outcome)
        job.outcome = outcome
        self.finished.append(job)


class OneAtATime(Sending):
    """Posts in the dispatcher's own thread, in order: for tests and `webhooks listen`."""

    def __init__(self, client: Poster) -> None:
        super().__init__()
        self._client = client

    def submit(self, jobs: list[Job], *, answers: bool) -> None:
        for job in jobs:
            if request := self._build(job):
                self._finish(job, self._client.post(job.plan.target, *request, job.plan.timeout))
        self.woken.set()


class EventLoop(Sending):
    """Starts a job when an answer frees a connection, and opens new ones only gradually.

    A TLS handshake costs as much as twenty requests. Hundreds at once would delay every
    endpoint, and a receiver that answers at once needs only a few connections.
    """

    def __init__(self) -> None:
        super().__init__()
        self.turns = 0
        self._sender: Sender[Job] = Sender(
            allowed_networks=conf.allowed_networks,
            ca_bundle=conf.ca_bundle,
            proxy=conf.proxy,
            user_agent=conf.user_agent,
        )
        self._submitted: deque[tuple[list[Job], bool]] = deque()
        # By subscription. The jobs are in the order of their next turn.
        self._waiting: dict[int, deque[Job]] = {}
        self._active: dict[int, int] = {}
        # The added requests that are younger than an interval, and not yet answered.
        self._young: dict[Job, bool] = {}
        # Answers that no request has followed yet.
        self._spare = 0
        self._closed = False

    def submit(self, jobs: list[Job], *, answers: bool) -> None:
        self._submitted.append((jobs, answers))
        if len(self._submitted) == 1:
            self._sender.wake()

    def close(self) -> None:
        """From any thread. Requests still on the network are dropped."""
        self._closed = True
        self._sender.wake()

    def run(self) -> None:
        try:
            while not self._closed:
                self.turns += 1
                self._accept()
                self._ramp_up()
                if self.finished and not self.woken.is_set():
                    self.woken.set()
                if len(self.finished) >= self.wanted and not self.enough.is_set():
                    self.enough.set()
                self._collect(self._sender.wait(RAMP_INTERVAL / 5 if self._waiting else 1))
        finally:
            self._sender.close()

    def _accept(self) -> None:
        while self._submitted:
            jobs, answers = self._submitted.popleft()
            id_ = jobs[0].delivery.subscription_id
            self._waiting.setdefault(id_, deque()).extend(jobs)
            if answers and id_ not in self._active:
                self._start_next(id_)

    def _ramp_up(self) -> None:
        """Gives the waiting subscriptions one more request each, in turn."""
        young, old = self._young, monotonic() + self.clock.offset - RAMP_INTERVAL
        while young and (job := next(iter(young))).started_at < old:
            del young[job]
        while self._waiting and (self._spare or len(young) < RAMP_REQUESTS):
            self._start_next(next(iter(self._waiting)), new=not self._spare)
            self._spare = max(self._spare - 1, 0)

    def _collect(self, ended: Iterable[tuple[Job, Outcome]]) -> None:
        for job, outcome in ended:
            id_ = job.delivery.subscription_id
            if count := self._active.pop(id_) - 1:
                self._active[id_] = count
            self._finish(job, outcome)
            new = self._young.pop(job, False)
            if outcome.status and id_ in self._waiting:
                self._start_next(id_, new=new)
            elif outcome.status and not new:
                self._spare = min(self._spare + 1, RAMP_REQUESTS)

    def _start_next(self, subscription_id: int, *, new: bool = False) -> None:
        waiting = self._waiting.pop(subscription_id)
        job = waiting.popleft()
        if waiting:
            self._waiting[subscription_id] = waiting
        if request := self._build(job):
            self._active[subscription_id] = self._active.get(subscription_id, 0) + 1
            self._sender.start(job.plan.target, *request, job.plan.timeout, job)
            if new:
                self._young[job] = True
