"""Work that nobody waits for. Each function stops after `seconds`, and says if more remains."""

import logging
from time import monotonic

from django_webhooks import deliveries, retention
from django_webhooks.maintenance import rekeying
from django_webhooks.models import BulkResend

logger = logging.getLogger("django_webhooks")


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
