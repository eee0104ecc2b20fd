"""Work that nobody waits for. Each function stops after `seconds`, and says if more remains."""

import logging
import time
from datetime import timedelta
from time import monotonic

from django.db import connections, reset_queries

from django_webhooks import deliveries, retention
from django_webhooks.models import BulkResend, PeriodicJob
from django_webhooks.worker import emails, rekeying

logger = logging.getLogger("django_webhooks")

# The longest stretch of work in seconds, and the minutes between runs.
SLICE = 10.0
MINUTES = 5
LEASE = timedelta(minutes=2)


def take_turn(turn: int | None = None) -> PeriodicJob | None:
    """Lets one chain of runs go on at a time. `turn` is that of the run before this one."""
    job = PeriodicJob.objects.named("maintain")
    return job if (job.turn == turn or job.is_due) and job.claim(LEASE) else None


def run_due(seconds: float) -> bool:
    """What people are waiting for: bulk resends and emails."""
    return resend_all(seconds) | emails.send_due(min(seconds, SLICE))


def run_forever() -> None:
    """Does what django-q's tasks and schedule would."""
    run_at, job = 0.0, None
    while True:
        more = False
        try:
            more = run_due(SLICE)
            if job or monotonic() >= run_at:
                run_at = monotonic() + MINUTES * 60
                job = take_turn(job.turn if job else None)
                if job and not run(SLICE):
                    job.release()
                    job = None
        except Exception:
            logger.exception("The maintenance failed, and is tried again shortly.")
            connections.close_all()
            time.sleep(SLICE)
        reset_queries()
        if not (more or job):
            time.sleep(2)


def run(seconds: float) -> bool:
    """Each step gets its share of the time, and runs even if another fails."""
    steps = resend_all, rekeying.rekey_when_safe, _purge
    more = False
    for step in steps:
        try:
            more |= step(seconds / len(steps))
        except Exception:
            logger.exception("A maintenance step failed, and waits for the next run.")
    return more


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


def _purge(seconds: float) -> bool:
    purged = retention.purge(seconds=seconds, when_due=True)
    if purged.deliveries or purged.subscriptions:
        logger.info("Purged %s.", purged)
    return not purged.finished
