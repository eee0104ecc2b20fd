"""The delivery process: its threads, and what stops it."""

import gc
import logging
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
from django_webhooks.worker.heartbeat import Heartbeat
from django_webhooks.worker.job import STALE_AFTER
from django_webhooks.worker.loop import WorkerLoop
from django_webhooks.worker.sending import EventLoop

logger = logging.getLogger("django_webhooks")

# In seconds.
WATCH = 1
STUCK_AFTER = 30
LAST_WORDS = 2.0

OPEN_FILES = 10_240
# A query waits for as long as its database lives, and fails if that has gone without a word.
CONNECTION_OPTIONS: dict[str, dict[str, int]] = {
    "postgresql": {
        "connect_timeout": 10,
        "keepalives_idle": 10,
        "keepalives_interval": 2,
        "tcp_user_timeout": 20_000,
    },
    "mysql": {"connect_timeout": 10, "read_timeout": 120},
}


class Watchdog:
    """Counts in rounds, so that a process that was frozen as a whole is not taken for stuck."""

    def __init__(self, sending: EventLoop) -> None:
        self._sending = sending
        self._turns = 0
        self._still_rounds = 0

    def finds_it_stuck(self) -> bool:
        """Call it every `WATCH` seconds. It says so only once."""
        if self._sending.turns == self._turns:
            self._still_rounds += 1
        else:
            self._turns = self._sending.turns
            self._still_rounds = 0
        return self._still_rounds == STUCK_AFTER // WATCH


def run(upkeep: Callable[[], None] | None, time_left: Callable[[], float | None]) -> bool:
    """Delivers until SIGTERM or SIGINT. Returns False if it had to stop for a fault.

    It also stops once `time_left` gives a number: the most seconds that stopping may take.
    """
    gc.freeze()  # Or each full collection would hold up every request while it walks Django.
    _raise_file_limit()
    _set_connection_options()
    sending = EventLoop()
    announcer = Announcer()
    loop = WorkerLoop(Dispatcher(sending, Heartbeat(takes_share=True), announcer.offer))
    longest_timeout = max(profile.timeout.total_seconds() for profile in conf.profiles.values())
    failed: list[str] = []

    def stop(grace: float = inf) -> None:
        loop.stop(min(grace, longest_timeout + STALE_AFTER * 2))

    def start(name: str, work: Callable[[], object]) -> Thread:
        def guarded() -> None:
            try:
                work()
            except BaseException as error:
                log_error(f"The worker stops for an error in its {name} thread", error)
                failed.append(name)
                stop(0)

        thread = Thread(target=guarded, name=f"webhooks-{name}", daemon=True)
        thread.start()
        return thread

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop())
    if upkeep:
        start("upkeep", upkeep)
    sender = start("sender", sending.run)
    announcing = start("announcer", announcer.run)
    dispatcher = start("dispatcher", loop.run)

    watchdog = Watchdog(sending)
    while dispatcher.is_alive() and monotonic() < loop.stop_at + LAST_WORDS:
        dispatcher.join(WATCH)
        if watchdog.finds_it_stuck():
            logger.error("The event loop is stuck, perhaps in a profile. The worker stops.")
            failed.append("sender")
            stop(0)
        grace = time_left()
        if grace is not None:
            stop(grace)

    sending.close()
    announcer.put(None)
    exit_at = monotonic() + LAST_WORDS
    for thread in (sender, announcing):
        thread.join(exit_at - monotonic())
    return not failed


def _raise_file_limit() -> None:
    """The usual soft limit, 1024, is less than the sockets that a busy worker keeps open."""
    with suppress(ValueError, OSError):
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = OPEN_FILES if hard == resource.RLIM_INFINITY else min(OPEN_FILES, hard)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))


def _set_connection_options() -> None:
    connections.close_all()
    db = database.connection()
    options = {**CONNECTION_OPTIONS.get(db.vendor, {}), **db.settings_dict["OPTIONS"]}
    # Each thread keeps its connection, so Django's pool would only add idle ones.
    options.pop("pool", None)
    db.settings_dict["OPTIONS"] = options
