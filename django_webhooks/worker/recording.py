"""Writes a batch of results in one transaction."""

import logging
from collections.abc import Mapping
from datetime import UTC, datetime
from uuid import UUID

from django_webhooks.models import Attempt, Notice, NoticeKind, Subscription, database
from django_webhooks.models.clock import id_at
from django_webhooks.models.endpoint import add_to_tally
from django_webhooks.queue.results import Changes, lock_health, read_progress, save
from django_webhooks.transport import Reason
from django_webhooks.worker import health as rules
from django_webhooks.worker.job import UNBUILT, Job

logger = logging.getLogger("django_webhooks")


class Recorded:
    """The ids of what a batch changed, for those who listen to the signals."""

    def __init__(self) -> None:
        self.attempts, self.exhausted, self.notices = list[str](), list[int](), list[Notice]()
        self.incidents: list[tuple[int, NoticeKind]] = []
        # Someone is changing these subscriptions: their results must be offered again.
        self.postponed: set[int] = set()


def record(batch: Mapping[int, list[Job]], worker: str, now: datetime, again: set[int]) -> Recorded:
    """Takes jobs by subscription. For those in `again`, an earlier try may have committed."""
    recorded = Recorded()
    with database.atomic():
        healths = lock_health(batch)
        # Deleting takes the lease away, so only these can have been deleted.
        if doubtful := batch.keys() - {id_ for id_, h in healths.items() if h.worker == worker}:
            live = Subscription.objects.live().filter(pk__in=doubtful).values_list("pk", flat=True)
            recorded.postponed = set(live) - healths.keys()
            # Ignore a failure that came after the lease was lost: this worker may have caused it.
            batch = {id_: batch[id_] for id_ in batch.keys() - doubtful} | {
                id_: [job for job in batch[id_] if job.succeeded] for id_ in healths.keys() & live
            }
        if repeated := [job for id_ in again & batch.keys() for job in batch[id_]]:
            ids = {UUID(id_at(job.started_at, job.delivery.uuid)): job for job in repeated}
            written = {ids[attempt_id] for attempt_id in Attempt.objects.in_bulk(ids)}
            batch = {id_: [job for job in batch[id_] if job not in written] for id_ in batch}
        failed = [job.delivery.id for jobs in batch.values() for job in jobs if not job.succeeded]
        changes = Changes(healths, read_progress(failed))
        for id_, jobs in batch.items():
            _apply(id_, jobs, changes, recorded, now)
        save(changes, now)
        if recorded.notices:
            Notice.objects.bulk_create(recorded.notices)
    recorded.attempts = [attempt[0] for attempt in changes.attempts]
    return recorded


def _apply(id_: int, jobs: list[Job], changes: Changes, recorded: Recorded, now: datetime) -> None:
    health, tally, last_success, last = changes.healths[id_], [0, 0], None, None
    for job in jobs:
        due, settings = job.delivery, job.plan.settings
        reason, status, excerpt, detail, _, phase = job.outcome
        attempt_id = id_at(job.started_at, due.uuid)
        # An answer from before a change, perhaps from an old URL, says nothing of it now.
        is_current = job.plan.revision == health.revision
        counts = is_current and not due.is_test
        if job.succeeded:
            changes.delivered[settings.mode].append(due.id)
            health.confirmed = health.confirmed or is_current
            incidents = rules.after_success(health, job) if counts else ()
            last_success = job if counts else last_success
        elif not (progress := changes.progress.get(due.id)):
            continue  # Purged while in flight.
        elif reason is Reason.OUR_FAULT:  # It uses up no attempt.
            if job.outcome is UNBUILT:
                rules.put_off(progress, health, job, now)
            continue
        else:
            logger.info("Attempt %s to subscription %s failed: %s.", attempt_id, id_, reason.value)
            ended = datetime.fromtimestamp(job.started_at + job.duration, UTC)
            if rules.reschedule(progress, health, job, ended) and not due.is_test:
                recorded.exhausted.append(due.id)
            incidents = rules.after_failure(health, job, ended) if counts else ()
        last = job if counts else last
        tally[not job.succeeded] += not due.is_test
        keys = attempt_id, due.id, id_, settings.tenant_id, due.attempt_count + 1
        request = settings.masked_url, job.started_at, round(job.duration * 1000)
        changes.attempts.append(keys + request + (status, reason, phase or None, detail, excerpt))
        for kind in incidents:
            recorded.incidents.append((id_, kind))
            if settings.contact_email:
                recorded.notices.append(Notice(subscription_id=id_, kind=kind))
    if last:
        health.last_duration_ms = round(last.duration * 1000)
    if last_success:
        health.last_success_at = datetime.fromtimestamp(last_success.started_at, UTC)
    health.tally = add_to_tally(health.tally, now, *tally)
