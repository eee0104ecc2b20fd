"""The event loop that makes every request, on one thread. No database here."""

from collections import deque
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from threading import Event
from time import monotonic

from django_webhooks.conf import conf
from django_webhooks.transport import Outcome, Reason, Sender
from django_webhooks.worker.job import Job
from django_webhooks.worker.ramp import Batch, Ramp

# Seconds. A job that waited longer may have lost its lease, its URL or its secret. A timeout
# that comes later than this means that the process was frozen.
STALE_AFTER = 2.0
FROZEN = Outcome(Reason.OUR_FAULT, detail="The worker stood still for seconds.")
TICK = 0.005


class EventLoop:
    """Takes jobs from the dispatcher's thread, and gives them back in `finished`."""

    def __init__(self, sender: Sender | None = None) -> None:
        if not sender:
            sender = Sender(conf.allowed_networks, conf.ca_bundle, conf.proxy, conf.user_agent)
        self._sender, self.ramp = sender, Ramp(sender.pool)
        self._submitted, self.finished = deque[Batch](), deque[Job]()
        self._results: list[tuple[Job, Outcome | None]] = []  # None for a job that was not sent.
        self._has_enough = Event()
        self._until: Callable[[], object] = bool
        self.is_woken = self._is_closed = False
        self.turns, self.offset = 0, 0.0

    def submit(self, batches: list[Batch]) -> None:
        self._submitted.extend(batches)
        with suppress(RuntimeError):  # It is closed.
            self._sender.loop.call_soon_threadsafe(self._sender.loop.stop)

    def wait(self, seconds: float, until: Callable[[], object]) -> None:
        """Also ends at `wake`. The loop checks `until`, so that the caller sleeps meanwhile."""
        self._until = until
        self._has_enough.clear()
        if not (until() or self.is_woken):
            self._has_enough.wait(seconds)

    def wake(self) -> None:
        self.is_woken = True
        self._has_enough.set()

    def close(self) -> None:
        """Requests still on the network are dropped."""
        self._is_closed = True
        self.submit([])

    def run(self) -> None:
        """The loop is stopped while profiles are called, so they need not be safe for asyncio."""
        with closing(self._sender):
            while not self._is_closed:
                self.turns += 1
                batches = [self._submitted.popleft() for _ in range(len(self._submitted))]
                self._start(self.ramp.take(self._finish(), batches))
                if not self._has_enough.is_set() and self._until():
                    self._has_enough.set()
                self._sender.run(0 if self.ramp.exempt else TICK if self.ramp.everyone else 1)

    def _start(self, jobs: list[Job]) -> None:
        # One stage at a time for all of them, which keeps its code in the processor's cache.
        now, oldest = monotonic() + self.offset, monotonic() - STALE_AFTER
        requests = [job.build(now) if job.read_at > oldest else None for job in jobs]
        oldest = monotonic() - STALE_AFTER  # Again, since a profile may have blocked.
        for job, request in zip(jobs, requests, strict=True):
            done = partial(self._note, job)
            if request and job.read_at > oldest:
                self._sender.start(job.plan.target, request[0], request[1], job.plan.timeout, done)
            else:
                done(None)

    def _note(self, job: Job, outcome: Outcome | None) -> None:
        if not self._results:
            self._sender.loop.stop()
        self._results.append((job, outcome))

    def _finish(self) -> list[Job]:
        now, ok, results, self._results = monotonic() + self.offset, Reason.OK, self._results, []
        for job, outcome in results:
            job.duration = now - job.started_at if now > job.started_at else 0.0
            if outcome and outcome.reason is ok:
                job.outcome, job.succeeded = outcome, True
            elif outcome:
                is_late = job.duration > job.plan.timeout + STALE_AFTER
                job.fail(FROZEN if is_late and outcome.reason is Reason.TIMEOUT else outcome)
            self.finished.append(job)
        return [job for job, _ in results]
