"""The threads that send."""

import logging
from collections import deque
from collections.abc import Callable, Iterable
from threading import Condition, Lock, Thread
from time import monotonic
from typing import Generic, TypeVar

logger = logging.getLogger("django_webhooks")

T = TypeVar("T")

IDLE_SECONDS = 30
# In seconds. A brief job hardly waited for the network, so more threads would not have helped it.
BRIEF = 0.002
RESPITE_PER_BRIEF_JOB = 0.0004
LONGEST_RESPITE = 0.01
# So many may always work: one has the interpreter while the other is in the kernel.
FEW = 2


class Senders(Generic[T]):
    """A pool that grows while its threads wait for the network, but not while they wait for CPU.

    Only one thread is summoned at a time, and it summons the next once it runs. An ordinary pool
    wakes a thread per job, and hundreds of threads queueing for the interpreter lock spend the
    processor on that, and starve the thread that talks to the database. While brief jobs end
    thick and fast, the threads that have them go on, and the one summoned only stands by.
    """

    def __init__(self, work: Callable[[T], None]) -> None:
        self._work = work
        self._lock = Lock()
        self._jobs: deque[T] = deque()
        self._sleepers: list[Lock] = []
        self._summoned = False
        self._working = 0
        self._vacancy = Condition(self._lock)
        self._respite_until = 0.0
        self._closed = False

    @property
    def waiting(self) -> int:
        return len(self._jobs)

    def submit(self, jobs: Iterable[T]) -> None:
        with self._lock:
            self._jobs.extend(jobs)
            self._summon()

    def close(self) -> None:
        """Drops the jobs that have not started. Each thread ends after the one it has."""
        with self._lock:
            self._closed = True
            self._jobs.clear()
            while self._sleepers:
                self._sleepers.pop().release()

    def _summon(self) -> None:
        if self._summoned or not self._jobs:
            return
        if self._sleepers:
            self._sleepers.pop().release()
        else:
            try:
                Thread(target=self._serve, name="webhooks-sender", daemon=True).start()
            except RuntimeError:
                logger.debug("No thread to spare: the job waits for one that is running.")
                return
        self._summoned = True

    def _serve(self) -> None:
        bell = Lock()
        bell.acquire()
        while True:
            self._stand_by()
            self._work_while_brief()
            with self._lock:
                self._working -= 1
                self._vacancy.notify()
                if self._closed:
                    return
                self._sleepers.append(bell)
                self._summon()
            if not bell.acquire(timeout=IDLE_SECONDS):
                with self._lock:
                    if not bell.acquire(blocking=False):
                        self._sleepers.remove(bell)
                        return

    def _stand_by(self) -> None:
        with self._lock:
            while self._working >= FEW and (left := self._respite_until - monotonic()) > 0:
                self._vacancy.wait(left)
            self._working += 1
            self._summoned = False

    def _work_while_brief(self) -> None:
        now = monotonic()
        while (job := self._take()) is not None:
            self._work(job)
            started, now = now, monotonic()
            if now - started > BRIEF:
                return
            earned = max(self._respite_until, now) + RESPITE_PER_BRIEF_JOB
            self._respite_until = min(earned, now + LONGEST_RESPITE)

    def _take(self) -> T | None:
        with self._lock:
            job = self._jobs.popleft() if self._jobs else None
            self._summon()
            return job
