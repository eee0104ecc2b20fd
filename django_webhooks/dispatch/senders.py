"""The threads that send."""

import logging
from collections import deque
from collections.abc import Callable, Iterable
from threading import Lock, Thread
from typing import Generic, TypeVar

logger = logging.getLogger("django_webhooks")

T = TypeVar("T")

IDLE_SECONDS = 30


class Senders(Generic[T]):
    """A pool that grows while its threads wait for the network, but not while they wait for CPU.

    Only one thread is summoned at a time, and it summons the next once it runs. An ordinary pool
    wakes a thread per job, and hundreds of threads queueing for the interpreter lock spend the
    processor on that, and starve the thread that talks to the database.
    """

    def __init__(self, work: Callable[[T], None]) -> None:
        self._work = work
        self._lock = Lock()
        self._jobs: deque[T] = deque()
        self._sleepers: list[Lock] = []
        self._summoned = False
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
            self._work_once()
            with self._lock:
                if self._closed:
                    return
                self._sleepers.append(bell)
                self._summon()
            if not bell.acquire(timeout=IDLE_SECONDS):
                with self._lock:
                    if not bell.acquire(blocking=False):
                        self._sleepers.remove(bell)
                        return

    def _work_once(self) -> None:
        with self._lock:
            self._summoned = False
            if not self._jobs:
                return
            job = self._jobs.popleft()
            self._summon()
        self._work(job)
