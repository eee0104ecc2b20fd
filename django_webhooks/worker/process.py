"""The delivery process: its threads, and what stops it."""

import gc
import logging
import os
import resource
import signal
from collections.abc import Callable
from contextlib import suppress
from math import inf
from threading import Thread
from time import monotonic

from django.db import connections

from django_webhooks.conf import conf
from django_webhooks.logs import log_error
from django_webhooks.models import database
from django_webhooks.worker.announcing import Announcer
from django_webhooks.worker.dispatcher import Dispatcher
from django_webhooks.worker.sending import STALE_AFTER, EventLoop
from django_webhooks.worker.worker import WorkerLoop

logger = logging.getLogger("django_webhooks")

# In seconds.
WATCH = 0.25
STUCK_AFTER = 30
LAST_WORDS = 2.0


def run(maintain: Callable[[], None] | None, time_left: Callable[[], float | None]) -> bool:
    """Delivers until SIGTERM or SIGINT. Returns False if it had to stop for a fault.

    It also stops once `time_left` gives a number: the most seconds that stopping may take.
    """
    signalled, failures = list[int](), list[str]()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda number, _: signalled.append(number))
    _prepare()
    sending, announcer = EventLoop(), Announcer()
    loop = WorkerLoop(Dispatcher(sending, announcer.offer))
    if maintain:
        _start("maintenance", maintain, failures)
    _start("notifications", loop.listen, failures)
    sender = _start("sender", sending.run, failures)
    announcing = _start("announcer", announcer.run, failures)
    dispatcher = _start("dispatcher", loop.run, failures)
    # Or this thread would interrupt a database on the same machine for each 8 KB of a result.
    with suppress(AttributeError, OSError):  # Only Linux has it.
        os.sched_setscheduler(dispatcher.native_id or 0, os.SCHED_BATCH, os.sched_param(0))
    longest = max(profile.timeout.total_seconds() for profile in conf.profiles.values())
    turns, stuck = 0, 0.0
    while dispatcher.is_alive() and monotonic() < loop.stop_at + LAST_WORDS:
        dispatcher.join(WATCH)
        # Counted in rounds, so that a process that was frozen as a whole is not taken for stuck.
        stuck, turns = stuck + WATCH if turns == sending.turns else 0, sending.turns
        if stuck == STUCK_AFTER:
            logger.error("The event loop is stuck, perhaps in a profile. The worker stops.")
            failures.append("sender")
        if (grace := 0 if failures else time_left()) is not None or signalled:
            loop.stop(min(inf if grace is None else grace, longest + STALE_AFTER * 2))
    sending.close()
    announcer.put(None)
    exit_at = monotonic() + LAST_WORDS
    for thread in (sender, announcing):
        thread.join(exit_at - monotonic())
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
    (db := database.connection()).settings_dict["OPTIONS"].pop("pool", None)
    # A query waits for as long as its database lives, and fails if that has gone without a word.
    probes = {"keepalives_idle": 10, "keepalives_interval": 2, "tcp_user_timeout": 20_000}
    if own := {"postgresql": probes, "mysql": {"read_timeout": 120}}.get(db.vendor):
        db.settings_dict["OPTIONS"] = {"connect_timeout": 10, **own, **db.settings_dict["OPTIONS"]}


def _start(name: str, work: Callable[[], object], failures: list[str]) -> Thread:
    def guarded() -> None:
        try:
            work()
        except BaseException as error:
            log_error(f"The worker stops for an error in its {name} thread", error)
            failures.append(name)

    (thread := Thread(target=guarded, name=f"webhooks-{name}", daemon=True)).start()
    return thread
