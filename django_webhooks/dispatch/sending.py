"""The event loop that makes every request, on one thread. No database here."""

from collections import deque
from collections.abc import Mapping, Sequence, Sized
from threading import Event
from time import monotonic
from typing import Protocol

from django_webhooks.conf import conf
from django_webhooks.dispatch.clock import SharedClock
from django_webhooks.dispatch.job import Job
from django_webhooks.dispatch.ramp import Batch, Ramp
from django_webhooks.transport import Outcome, Reason, Sender, Target

# Seconds. A job that waited longer may have lost its lease, its URL or its secret. A timeout
# that comes later than this means that the process was frozen.
STALE_AFTER = 2.0
FROZEN = Outcome(Reason.OUR_FAULT, detail="The worker stood still for seconds.")
TICK = 0.005


class Poster(Protocol):
    def post(
        self, target: Target, headers: Mapping[str, str], body: bytes, timeout: float
    ) -> Outcome: ...


class Sending:
    """Takes jobs from the dispatcher, and gives them back in `finished`."""

    def __init__(self) -> None:
        self.clock = SharedClock()
        self.finished: deque[Job] = deque()
        self.is_woken = False
        self._wanted, self._enough = 0, Event()
        self._awaited: Sequence[Job] = ()
        # The subscriptions that wait for their first connection.
        self.unserved: Sized = ()

    def submit(self, batches: list[Batch]) -> None:
        raise NotImplementedError

    def wait(self, count: int, seconds: float, or_for: Sequence[Job] = ()) -> None:
        """Until so many jobs or these have finished, the time is up, or `wake` is called."""
        self._wanted, self._awaited = count, or_for
        self._enough.clear()
        if not (self._has_enough() or self.is_woken):
            self._enough.wait(seconds)

    def _has_enough(self) -> bool:
        if len(self.finished) >= self._wanted:
            return True
        return bool(awaited := self._awaited) and all(job.duration for job in reversed(awaited))

    def wake(self) -> None:
        self.is_woken = True
        self._enough.set()

    def _finish(self, results: list[tuple[Job, Outcome]]) -> None:
        now, ok = monotonic() + self.clock.offset, Reason.OK
        for job, outcome in results:
            job.duration = now - job.started_at if now > job.started_at else 0.0
            job.outcome, job.succeeded = outcome, outcome.reason is ok
            if not job.succeeded:
                is_late = job.duration > job.plan.timeout + STALE_AFTER
                job.outcome = FROZEN if is_late and outcome.reason is Reason.TIMEOUT else outcome
                job.judge()
            self.finished.append(job)


class OneAtATime(Sending):
    """Posts in the dispatcher's own thread, in order: for tests and `webhooks listen`."""

    def __init__(self, client: Poster) -> None:
        super().__init__()
        self._client = client

    def submit(self, batches: list[Batch]) -> None:
        for job in [job for jobs, _ in batches for job in jobs]:
            request = job.build(monotonic() + self.clock.offset)
            if request and job.read_at > monotonic() - STALE_AFTER:
                plan = job.plan
                self._finish([(job, self._client.post(plan.target, *request, plan.timeout))])
            else:
                self.finished.append(job)


class EventLoop(Sending):
    def __init__(self) -> None:
        super().__init__()
        self.turns = 0
        self._sender: Sender[Job] = Sender(
            allowed_networks=conf.allowed_networks,
            ca_bundle=conf.ca_bundle,
            proxy=conf.proxy,
            user_agent=conf.user_agent,
        )
        self._ramp = Ramp(self._sender)
        self.unserved = self._ramp.unserved
        self._submitted: deque[Batch] = deque()
        self._closed = False

    def submit(self, batches: list[Batch]) -> None:
        self._submitted.extend(batches)
        self._sender.wake()

    def close(self) -> None:
        """From any thread. Requests still on the network are dropped."""
        self._closed = True
        self._sender.wake()

    def run(self) -> None:
        ramp, submitted, ended = self._ramp, self._submitted, list[Job]()
        try:
            while not self._closed:
                self.turns += 1
                batches = [submitted.popleft() for _ in range(len(submitted))]
                unsent = self._start(ramp.take(ended, batches))
                if not self._enough.is_set() and self._has_enough():
                    self._enough.set()
                seconds = 0 if unsent or ramp.exempt else TICK if ramp.everyone else 1
                self._finish(results := self._sender.wait(seconds))
                ended = unsent + [job for job, _ in results]
        finally:
            self._sender.close()

    def _start(self, jobs: list[Job]) -> list[Job]:
        """Returns those that were not sent."""
        # One stage at a time for all of them, which keeps its code in the processor's cache.
        now, oldest = monotonic() + self.clock.offset, monotonic() - STALE_AFTER
        requests = [job.build(now) if job.read_at > oldest else None for job in jobs]
        # Again, since a profile may have blocked.
        oldest, unsent = monotonic() - STALE_AFTER, []
        for job, request in zip(jobs, requests, strict=True):
            if request and job.read_at > oldest:
                self._sender.start(job.plan.target, request[0], request[1], job.plan.timeout, job)
            else:
                unsent.append(job)
        self.finished.extend(unsent)
        return unsent
