"""The event loop that makes every request, on one thread. No database here."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing, suppress
from functools import partial
from math import inf
from time import monotonic

from django_webhooks.conf import conf
from django_webhooks.transport import Outcome, Sender
from django_webhooks.worker.job import Job
from django_webhooks.worker.ramp import TICK, Ramp


class EventLoop:
    """Takes jobs from the dispatcher's thread, and gives them back in `ended`."""

    def __init__(self, sender: Sender | None = None) -> None:
        self._sender = sender or Sender(
            conf.allowed_networks, conf.ca_bundle, conf.proxy, conf.user_agent
        )
        self.ramp = Ramp()
        self.ended: deque[Job] = deque()
        # Called on the loop's thread, after jobs were added to `ended`.
        self.on_ended: Callable[[], None] = lambda: None
        # Added to `monotonic()`, it gives the time that requests are signed with.
        self.clock_offset = 0.0
        self.turns = 0
        self._submitted: deque[Sequence[Job]] = deque()
        # The outcome is None for a job that was not sent.
        self._outcomes: list[tuple[Job, Outcome | None]] = []
        self._is_closed = False

    def submit(self, batches: Iterable[Sequence[Job]]) -> None:
        """Each batch has jobs of one subscription."""
        self._submitted.extend(batches)
        self._interrupt()

    def close(self) -> None:
        """Requests still on the network are dropped."""
        self._is_closed = True
        self._interrupt()

    def run(self) -> None:
        """The loop is stopped while profiles are called, so they need not be safe for asyncio."""
        with closing(self._sender):
            while not self._is_closed:
                self.turns += 1
                self.ramp.remove(self._end_jobs())
                while self._submitted:
                    self.ramp.add(self._submitted.popleft())
                self._start_jobs(self.ramp.take(self._sender.pool.idle, monotonic()))
                self._sender.run(TICK if self.ramp.has_waiting else inf)

    def _interrupt(self) -> None:
        with suppress(RuntimeError):  # It is closed.
            self._sender.loop.call_soon_threadsafe(self._sender.loop.stop)

    def _start_jobs(self, jobs: Sequence[Job]) -> None:
        now = monotonic()
        requests = [
            None if job.is_stale(now) else job.build(now + self.clock_offset) for job in jobs
        ]
        now = monotonic()  # Again, since a profile may have blocked.
        for job, request in zip(jobs, requests, strict=True):
            done = partial(self._note, job)
            if request and not job.is_stale(now):
                to = job.recipient
                self._sender.start(to.target, request.headers, request.body, to.timeout, done)
            else:
                done(None)

    def _note(self, job: Job, outcome: Outcome | None) -> None:
        if not self._outcomes:
            self._sender.loop.stop()
        self._outcomes.append((job, outcome))

    def _end_jobs(self) -> list[Job]:
        now = monotonic() + self.clock_offset
        jobs = []
        for job, outcome in self._outcomes:
            job.end(outcome, now)
            self.ended.append(job)
            jobs.append(job)
        self._outcomes.clear()
        if jobs:
            self.on_ended()
        return jobs
