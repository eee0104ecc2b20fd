"""Writes a batch of results in one transaction."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from uuid import UUID

from django_webhooks.dispatch import health as rules
from django_webhooks.dispatch.job import UNBUILT, Job
from django_webhooks.models import Attempt, Notice, NoticeKind, Status, Subscription, database
from django_webhooks.models.endpoint import add_to_tally
from django_webhooks.models.sql import results
from django_webhooks.models.sql.results import DeliveryColumns, EndpointColumns

logger = logging.getLogger("django_webhooks")

PUT_OFF = timedelta(minutes=1)


@dataclass
class Recorded:
    """The ids of what a batch changed, for those who listen to the signals."""

    attempts: list[str] = field(default_factory=list)
    exhausted: list[int] = field(default_factory=list)
    incidents: list[tuple[int, NoticeKind]] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    # Someone is changing these subscriptions: their results must be offered again.
    postponed: set[int] = field(default_factory=set)


def record(batch: Mapping[int, list[Job]], worker: str, now: datetime, *, again: bool) -> Recorded:
    """Takes jobs by subscription. `again` says that an earlier try may have committed."""
    recorded = Recorded()
    with database.atomic():
        healths = results.lock_health(batch)
        # Deleting takes the lease away, so only these can have been deleted.
        if doubtful := batch.keys() - {id_ for id_, h in healths.items() if h.worker == worker}:
            live = Subscription.objects.live().filter(pk__in=doubtful).values_list("pk", flat=True)
            recorded.postponed = set(live) - healths.keys()
            # Ignore a failure that came after the lease was lost: this worker may have caused it.
            batch = {id_: batch[id_] for id_ in batch.keys() - doubtful} | {
                id_: [job for job in batch[id_] if job.succeeded] for id_ in healths.keys() & live
            }
        if again:
            ids = {job: UUID(job.attempt_id) for jobs in batch.values() for job in jobs}
            written = Attempt.objects.in_bulk(ids.values())
            batch = {id_: [j for j in batch[id_] if ids[j] not in written] for id_ in batch}
        failed = [job.delivery.id for jobs in batch.values() for job in jobs if not job.succeeded]
        changes = results.Changes(healths, results.read_progress(failed))
        for id_, jobs in batch.items():
            _apply(jobs, healths[id_], changes, recorded, now)
        results.save(changes, now)
        if recorded.notices:
            Notice.objects.bulk_create(recorded.notices)
    recorded.attempts = [attempt[0] for attempt in changes.attempts]
    return recorded


def _apply(
    jobs: list[Job],
    health: EndpointColumns,
    changes: results.Changes,
    recorded: Recorded,
    now: datetime,
) -> None:
    id_, tally, last_success, last = health.subscription_id, [0, 0], None, None
    for job in jobs:
        delivery, settings = job.delivery, job.plan.settings
        # An answer from before a change, perhaps from an old URL, says nothing of it now.
        is_current = job.plan.revision == health.revision
        counts = is_current and not delivery.is_test
        if job.succeeded:
            changes.delivered[settings.mode].append(delivery.id)
            health.confirmed = health.confirmed or is_current
            incidents = rules.after_success(health, job) if counts else ()
            last_success = job if counts else last_success
        elif not (progress := changes.progress.get(delivery.id)):
            continue  # Purged while in flight.
        elif job.outcome is UNBUILT:
            # To the back of its queue, so that the deliveries behind it need not wait.
            progress.due_at = progress.due_at and now + PUT_OFF
            continue
        else:
            incidents = _fail(progress, health, job, counts, recorded)
        last = job if counts else last
        tally[not job.succeeded] += not delivery.is_test
        reason, status, excerpt, detail, _, phase = job.outcome
        changes.attempts.append(
            (
                job.attempt_id,
                delivery.id,
                id_,
                settings.tenant_id,
                delivery.attempt_count + 1,
                settings.masked_url,
                job.started_at,
                round(job.duration * 1000),
                status,
                reason,
                phase or None,
                detail,
                excerpt,
            )
        )
        for kind in incidents:
            recorded.incidents.append((id_, kind))
            if settings.contact_email:
                recorded.notices.append(Notice(subscription_id=id_, kind=kind))
    if last:
        health.last_duration_ms = round(last.duration * 1000)
    if last_success:
        health.last_success_at = datetime.fromtimestamp(last_success.started_at, UTC)
    health.tally = add_to_tally(health.tally, now, *tally)


def _fail(
    progress: DeliveryColumns, health: EndpointColumns, job: Job, counts: bool, recorded: Recorded
) -> list[NoticeKind]:
    delivery, reason, id_ = job.delivery, job.outcome.reason.value, health.subscription_id
    logger.info("Attempt %s to subscription %s failed: %s.", job.attempt_id, id_, reason)
    ended = datetime.fromtimestamp(job.started_at + job.duration, UTC)
    progress.attempt_count += 1
    progress.last_attempt_at = datetime.fromtimestamp(job.started_at, UTC)
    # If it was cleared or resent while in flight, that decision stands.
    if progress.status == Status.PENDING and progress.failures == delivery.failures:
        rules.reschedule(progress, health, job, ended)
        if progress.status == Status.FAILED and not delivery.is_test:
            recorded.exhausted.append(delivery.id)
    return rules.after_failure(health, job, ended) if counts else []
