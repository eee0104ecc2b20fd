"""Work beside delivery: bulk resends, backfills, emails, re-encryption, search and the purge.

`run` is the one loop. django-q's tasks, `webhooks worker` and `webhooks deliver` differ only in
which chores they give it, and when.
"""

import logging
import time
from collections import deque
from collections.abc import Callable, Sequence
from datetime import timedelta
from time import monotonic

from django.db import connections, reset_queries
from django.db.models import Q

from django_webhooks import deliveries, retention
from django_webhooks.events import word_index
from django_webhooks.models import BulkResend, Endpoint, PeriodicJob, Worker, clock
from django_webhooks.worker import emails, rekeying

logger = logging.getLogger("django_webhooks")

# The longest stretch of work, in seconds.
SLICE = 10.0
# Between the maintenance runs.
MINUTES = 5
# How long a slice may keep other chains of its kind from starting.
TURNS = {"maintain": timedelta(minutes=2), "backfill": timedelta(seconds=30)}
PAUSE_SECONDS = 2
# How often a backfill looks for room, in seconds, and when it stops looking.
FEED_EVERY = 0.1
HELD_UP_AFTER = timedelta(minutes=1)

# It stops after so many seconds, and says whether more remains.
Chore = Callable[[float], bool]


def run(chores: Sequence[Chore], seconds: float) -> bool:
    """Each chore gets a share of the time, even if another fails. Says whether more remains."""
    has_more = False
    for chore in chores:
        try:
            has_more |= chore(seconds / len(chores))
        except Exception:
            logger.exception("A maintenance step failed, and waits for the next run.")
    return has_more


def maintain(turn: int | None, seconds: float) -> int | None:
    """One slice of a maintenance run, unless another run is under way.

    If more remains it returns a turn, which the caller passes to the next slice.
    """
    chores = [resend_all, rekeying.rekey_when_safe, word_index.catch_up, purge]
    return _run_in_turn("maintain", chores, turn, seconds)


def backfill(turn: int | None, seconds: float) -> int | None:
    """As `maintain`. One chain of slices feeds every backfill, so they take one worker at most."""
    return _run_in_turn("backfill", [feed_backfills], turn, seconds)


def _run_in_turn(
    name: str, chores: Sequence[Chore], turn: int | None, seconds: float
) -> int | None:
    job = take_turn(turn, name)
    if job is None:
        return None
    if run(chores, seconds):
        return job.turn
    job.release()
    return None


def take_turn(turn: int | None, name: str = "maintain") -> PeriodicJob | None:
    """Lets one chain of slices go on at a time. `turn` is that of the slice before this one."""
    job = PeriodicJob.objects.named(name)
    may_go = job.turn == turn or job.is_due
    return job if may_go and job.claim(TURNS[name]) else None


def run_forever() -> None:
    """For a worker that has no django-q to run its tasks."""
    turn = None
    maintain_at = 0.0

    def maintain_when_due(seconds: float) -> bool:
        nonlocal turn, maintain_at
        if turn or monotonic() >= maintain_at:
            turn = maintain(turn, seconds)
            maintain_at = monotonic() + MINUTES * 60
        return turn is not None

    while True:
        has_more = run([*AWAITED, feed_backfills, maintain_when_due], SLICE * 3)
        reset_queries()
        for db in connections.all(initialized_only=True):
            if db.errors_occurred:
                db.close()
        if not has_more:
            time.sleep(PAUSE_SECONDS)


def resend(job: BulkResend, seconds: float) -> bool:
    deadline = monotonic() + seconds
    while deliveries.resend_slice(job):
        if monotonic() >= deadline:
            return True
    return False


def resend_all(seconds: float) -> bool:
    """The jobs take turns, until each has finished or must wait for its queue to empty."""
    deadline = monotonic() + seconds
    jobs = deque(BulkResend.objects.filter(finished_at=None).order_by("pk"))
    while jobs:
        job = jobs.popleft()
        if deliveries.resend_slice(job):
            jobs.append(job)
        if monotonic() >= deadline:
            break
    return bool(jobs)


def feed_backfills(seconds: float) -> bool:
    """Tops their queues up while workers empty them. Says whether that is still going on."""
    deadline = monotonic() + seconds
    while not resend_all(deadline - monotonic()):
        if not _is_any_backfill_moving():
            return False
        if monotonic() >= deadline:
            return Worker.objects.live().exists()
        time.sleep(FEED_EVERY)
    return True


def _is_any_backfill_moving() -> bool:
    """One that is held up waits for maintenance, or for a change to its subscription."""
    sendable = Endpoint.objects.sendable().values("pk")
    jobs = BulkResend.objects.all().unfinished_backfills().filter(subscription__in=sendable)
    lately = clock.now() - HELD_UP_AFTER
    return jobs.filter(Q(fed_at__gt=lately) | Q(created_at__gt=lately)).exists()


def purge(seconds: float) -> bool:
    purged = retention.purge(seconds=seconds, when_due=True)
    if purged.deliveries or purged.subscriptions:
        logger.info("Purged %s.", purged)
    return not purged.finished


# What people are waiting for.
AWAITED: Sequence[Chore] = (resend_all, emails.send_due)
