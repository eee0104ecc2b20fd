"""Work beside delivery: bulk resends, emails, re-encryption, the search index and the purge.

`run` is the one loop. django-q's tasks, `webhooks worker` and `webhooks deliver` differ only in
which chores they give it, and when.
"""

import logging
import time
from collections.abc import Callable, Sequence
from datetime import timedelta
from time import monotonic

from django.db import connections, reset_queries

from django_webhooks import deliveries, retention
from django_webhooks.events import word_index
from django_webhooks.models import BulkResend, PeriodicJob
from django_webhooks.worker import emails, rekeying

logger = logging.getLogger("django_webhooks")

# The longest stretch of work, in seconds.
SLICE = 10.0
# Between the maintenance runs, and how long one may keep the others from starting.
MINUTES = 5
TURN = timedelta(minutes=2)
PAUSE_SECONDS = 2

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
    job = take_turn(turn)
    if job is None:
        return None
    if run([resend_all, rekeying.rekey_when_safe, word_index.catch_up, purge], seconds):
        return job.turn
    job.release()
    return None


def take_turn(turn: int | None) -> PeriodicJob | None:
    """Lets one chain of slices go on at a time. `turn` is that of the slice before this one."""
    job = PeriodicJob.objects.named("maintain")
    may_go = job.turn == turn or job.is_due
    return job if may_go and job.claim(TURN) else None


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
        has_more = run([*AWAITED, maintain_when_due], SLICE * 3)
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
    deadline = monotonic() + seconds
    unfinished = BulkResend.objects.filter(finished_at=None).order_by("pk")
    for job in unfinished.all():
        if resend(job, deadline - monotonic()) or monotonic() >= deadline:
            return unfinished.exists()
    return False


def purge(seconds: float) -> bool:
    purged = retention.purge(seconds=seconds, when_due=True)
    if purged.deliveries or purged.subscriptions:
        logger.info("Purged %s.", purged)
    return not purged.finished


# What people are waiting for.
AWAITED: Sequence[Chore] = (resend_all, emails.send_due)
