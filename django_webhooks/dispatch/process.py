"""The delivery process: its threads, and what stops it."""

import gc
import logging
import os
import resource
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from math import inf
from threading import Thread
from time import monotonic

from django.db import connections

from django_webhooks.conf import conf
from django_webhooks.dispatch.announcing import Announcer
from django_webhooks.dispatch.dispatcher import Dispatcher
from django_webhooks.dispatch.sending import STALE_AFTER, EventLoop
from django_webhooks.dispatch.worker import WorkerLoop
from django_webhooks.logs import log_error
from django_webhooks.models import database

logger = logging.getLogger("django_webhooks")

# In seconds.
WATCH = 0.25
STUCK_AFTER = 30
LAST_WORDS = 2.0
# A query waits for as long as its database lives, and fails if that has gone without a word.
_CONNECTION_OPTIONS = {
    "postgresql": {
        "connect_timeout": 10,
        "keepalives_idle": 10,
        "keepalives_interval": 2,
        "tcp_user_timeout": 20_000,
    },
    "mysql": {"connect_timeout": 10, "read_timeout": 120},
}


def run(
    maintain: Callable[[], None] | None, time_left: Callable[[], float | None] = lambda: None
) -> bool:
    """Delivers until SIGTERM or SIGINT. Returns False if it had to stop for a fault.

    It also stops once `time_left` gives a number: the most seconds that stopping may take.
    """
    signalled: list[int] = []
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda number, _: signalled.append(number))
    _prepare()
    sending, announcer = EventLoop(), Announcer()
    loop = WorkerLoop(Dispatcher(sending, announcer))
    failures: list[str] = []
    sender = _start("webhooks-sender", sending.run, failures)
    dispatcher = _start("webhooks-dispatcher", partial(_dispatch, loop), failures)
    if maintain:
        _start("webhooks-maintenance", maintain, failures)
    longest = max(profile.timeout.total_seconds() for profile in conf.profiles.values())
    exit_at, turns, stuck = inf, 0, 0.0
    while dispatcher.is_alive() and monotonic() < exit_at:
        dispatcher.join(WATCH)
        # Counted in rounds, so that a process that was frozen as a whole is not taken for stuck.
        stuck, turns = stuck + WATCH if turns == sending.turns else 0, sending.turns
        if stuck == STUCK_AFTER:
            logger.error("The event loop is stuck, perhaps in a profile. The worker stops.")
            failures.append(sender.name)
        grace = 0 if failures else time_left()
        if grace is not None or signalled:
            grace = min(inf if grace is None else grace, longest + STALE_AFTER * 2)
            loop.stop(grace)
            exit_at = min(exit_at, monotonic() + grace + LAST_WORDS)
    sending.close()
    exit_at = monotonic() + LAST_WORDS
    sender.join(LAST_WORDS)
    while not announcer.is_idle and monotonic() < exit_at:
        time.sleep(0.02)
    return not failures


def _prepare() -> None:
    # Each delivery makes many objects and no cycles, which the collector would keep looking for.
    gc.freeze()
    gc.set_threshold(50_000)
    # The usual soft limit, 1024, is less than the sockets that a busy worker keeps open.
    with suppress(ValueError, OSError):
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(10240, hard % 2**63)), hard))
    # Each thread keeps its connection, so Django's pool would only add idle ones.
    connections.close_all()
    db = database.connection()
    options = db.settings_dict["OPTIONS"]
    options.pop("pool", None)
    for name, value in _CONNECTION_OPTIONS.get(db.vendor, {}).items():
        options.setdefault(name, value)


def _dispatch(loop: WorkerLoop) -> None:
    # Or this thread would interrupt a database on the same machine for each 8 KB of a result.
    with suppress(AttributeError, OSError):  # Only Linux has it.
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    loop.run()


def _start(name: str, work: Callable[[], None], failures: list[str]) -> Thread:
    def guarded() -> None:
        try:
            work()
        except BaseException as error:
            log_error(f"The worker stops for an error in {name}", error)
            failures.append(name)

    thread = Thread(target=guarded, name=name, daemon=True)
    thread.start()
    return thread
