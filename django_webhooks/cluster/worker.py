"""The loop's life inside a django-q worker: started with it, kept alive, and stopped with it."""

import logging
import sys
import time
from contextlib import suppress
from multiprocessing import current_process
from multiprocessing.util import Finalize
from threading import Event, Thread
from time import monotonic
from typing import Any

from django.dispatch import receiver
from django_q.conf import Conf as QConf
from django_q.signals import post_execute_in_worker, post_spawn, pre_execute

from django_webhooks.cluster import config
from django_webhooks.conf import conf
from django_webhooks.dispatch.announcing import Announcer
from django_webhooks.dispatch.job import new_client
from django_webhooks.dispatch.loop import GRACE, Loop
from django_webhooks.models.sql.leases import LEASE

logger = logging.getLogger("django_webhooks")

# In seconds.
WATCH = 1.0
STUCK_AFTER = LEASE.total_seconds()
LAST_WORDS = 2.0
SWITCH_DURING_TASKS = 0.000005


@receiver(post_spawn)
def start(**kwargs: Any) -> None:
    process = current_process()
    if config.is_delivering_worker() and "webhooks" not in vars(process):
        vars(process)["webhooks"] = Supervisor()


class Supervisor:
    """django-q watches processes, not threads, so this replaces a loop that dies or sticks."""

    def __init__(self) -> None:
        self._running: tuple[Loop, Thread] | None = None
        self._announcer = Announcer()
        self._stopping = Event()
        self._started_at = monotonic()
        self._tasks_done = 0
        self._recycle_due_at: float | None = None
        self._usual_switch = sys.getswitchinterval()
        pre_execute.connect(self._before_task)
        post_execute_in_worker.connect(self._after_task)
        # A worker gets no stop signal. This runs as its process exits.
        Finalize(None, self._stop, exitpriority=100)
        Thread(target=self._watch, name="webhooks-supervisor", daemon=True).start()

    def _watch(self) -> None:
        _raise_open_file_limit()
        client = None
        while not self._stopping.is_set():
            try:
                if self._needs_new_loop():
                    client = client or new_client()
                    loop = Loop(client, self._announcer)
                    thread = Thread(target=loop.run, name="webhooks-dispatcher", daemon=True)
                    thread.start()
                    self._running = loop, thread
            except Exception:
                logger.exception("Could not start delivering.")
            self._stopping.wait(WATCH)

    def _needs_new_loop(self) -> bool:
        if self._running is None:
            return True
        loop, thread = self._running
        if not thread.is_alive():
            logger.error("The dispatcher died. Starting another.")
            return True
        if monotonic() - loop.turned_at > STUCK_AFTER:
            # If the whole process was frozen, the loop needs only a moment to show that it lives.
            time.sleep(WATCH)
            if monotonic() - loop.turned_at > STUCK_AFTER:
                logger.error("The dispatcher is stuck. Starting another.")
                loop.stop(GRACE)
                return True
        return False

    def _before_task(self, task: dict[str, Any], **kwargs: Any) -> None:
        """At the usual 5 ms, a task that computes between brief system calls starves other threads.

        Each call restarts their wait for the interpreter lock, and ends before they can take it.
        """
        sys.setswitchinterval(SWITCH_DURING_TASKS)

    def _after_task(self, task: dict[str, Any], **kwargs: Any) -> None:
        if not task.get("sync"):  # That one ran inside another.
            sys.setswitchinterval(self._usual_switch)
            self._tasks_done += 1
            self._put_off_recycling()

    def _put_off_recycling(self) -> None:
        """Puts off recycling, a task at a time, until the requests then in flight have ended.

        Waiting for them at exit would stall the host's tasks. Cutting them off every time would
        mean that a slow endpoint never gets to answer. A dedicated cluster runs only our own few
        tasks, so it is not recycled at all.
        """
        if self._tasks_done == QConf.RECYCLE and (config.is_dedicated() or self._is_needed()):
            QConf.RECYCLE += 1

    def _is_needed(self) -> bool:
        if self._running is None or not self._running[0].has_fed:
            # A stream of short tasks could use up each worker before it has sent anything.
            return monotonic() - self._started_at < GRACE
        self._recycle_due_at = self._recycle_due_at or monotonic()
        return self._running[0].dispatcher.lanes.oldest_start() < self._recycle_due_at

    def _stop(self) -> None:
        self._stopping.set()
        if self._running is None:
            return
        loop, thread = self._running
        grace = GRACE
        if config.is_dedicated():
            grace += max(profile.timeout.total_seconds() for profile in conf.profiles.values())
        loop.stop(grace)
        thread.join(grace + LAST_WORDS)
        deadline = monotonic() + LAST_WORDS
        while not self._announcer.is_idle and monotonic() < deadline:
            time.sleep(0.02)


def _raise_open_file_limit() -> None:
    """The usual soft limit, 1024, is less than the sockets that a busy worker keeps open."""
    with suppress(ImportError, ValueError, OSError):
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(8192, hard % 2**63)), hard))
