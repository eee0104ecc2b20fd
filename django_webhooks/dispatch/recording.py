"""Writes a batch of results in one transaction."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from uuid import UUID

from django.db.backends.base.base import BaseDatabaseWrapper

from django_webhooks.dispatch import health as rules
from django_webhooks.dispatch.job import UNBUILT, Job
from django_webhooks.models import Attempt, Mode, Notice, NoticeKind, Status, Subscription, clock
from django_webhooks.models.endpoint import add_to_tally
from django_webhooks.models.sql import leases, results
from django_webhooks.models.sql.results import DeliveryColumns, EndpointColumns
from django_webhooks.transport import Reason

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


def record(batch: Sequence[Job], worker: str, now: datetime, *, again: bool) -> Recorded:
    """`again` says that an earlier try ended in an error, perhaps after it had committed."""
    recorded = Recorded()
    subscription_ids = {job.delivery.subscription_id for job in batch}
    with leases.brief_transaction() as db:
        healths = results.lock_health(db, subscription_ids)
        # Deleting takes the lease away, so only these can have been deleted.
        doubtful = subscription_ids - {id_ for id_, h in healths.items() if h.worker == worker}
        if doubtful:
            live = Subscription.objects.live().filter(pk__in=doubtful).values_list("pk", flat=True)
            recorded.postponed = set(live) - healths.keys()
            healths = {id_: h for id_, h in healths.items() if id_ not in doubtful or id_ in live}
            batch = [job for job in batch if _stands(job, healths, worker)]
        if again:
            ids = {UUID(_attempt_id(job)): job for job in batch}
            written = Attempt.objects.in_bulk(ids)
            batch = [job for id_, job in ids.items() if id_ not in written]
        _write(db, batch, healths, now, recorded)
    return recorded


def _stands(job: Job, healths: dict[int, EndpointColumns], worker: str) -> bool:
    """Ignores a failure that came after the lease was lost: this worker may have caused it."""
    health = healths.get(job.delivery.subscription_id)
    return health is not None and (health.worker == worker or job.outcome.reason is Reason.OK)


def _write(
    db: BaseDatabaseWrapper,
    batch: Sequence[Job],
    healths: dict[int, EndpointColumns],
    now: datetime,
    recorded: Recorded,
) -> None:
    ok = Reason.OK
    failed = results.read_progress(db, [j.delivery.id for j in batch if j.outcome.reason is not ok])
    changes = results.Changes(healths=healths.values(), progress=failed.values())
    by_subscription = defaultdict(list)
    for job in batch:
        by_subscription[job.delivery.subscription_id].append(job)
    for id_, jobs in by_subscription.items():
        health, tally, last_success, last = healths[id_], [0, 0], None, None
        for job in jobs:
            delivery, settings, outcome = job.delivery, job.plan.settings, job.outcome
            # An answer from before a change, perhaps from an old URL, says nothing of it now.
            is_current = job.plan.revision == health.revision
            counts = is_current and not delivery.is_test
            if outcome.reason is ok:
                changes.delivered[settings.mode != Mode.WEBHOOK].append(delivery.id)
                health.confirmed = health.confirmed or is_current
                incidents = rules.after_success(health, job) if counts else []
                last_success = job if counts else last_success
            elif delivery.id not in failed:
                continue  # Purged while in flight.
            elif outcome is UNBUILT:
                # To the back of its queue, so that the deliveries behind it need not wait.
                failed[delivery.id].due_at = failed[delivery.id].due_at and now + PUT_OFF
                continue
            else:
                incidents = _fail(failed[delivery.id], health, job, counts, recorded)
            last = job if counts else last
            tally[outcome.reason is not ok] += not delivery.is_test
            recorded.attempts.append(attempt_id := _attempt_id(job))
            changes.attempts.append(
                (
                    attempt_id,
                    delivery.id,
                    id_,
                    settings.tenant_id,
                    delivery.attempt_count + 1,
                    settings.masked_url,
                    job.started_at,
                    round(job.duration * 1000),
                    outcome.status,
                    outcome.reason,
                    outcome.phase or None,
                    outcome.detail,
                    outcome.excerpt,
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
    results.save(db, changes, now)
    if recorded.notices:
        Notice.objects.bulk_create(recorded.notices)


def _fail(
    progress: DeliveryColumns, health: EndpointColumns, job: Job, counts: bool, recorded: Recorded
) -> list[NoticeKind]:
    delivery, reason = job.delivery, job.outcome.reason.value
    logger.info(
        "Attempt %s to subscription %s failed: %s.",
        _attempt_id(job),
        health.subscription_id,
        reason,
    )
    ended = datetime.fromtimestamp(job.started_at + job.duration, UTC)
    progress.attempt_count += 1
    progress.last_attempt_at = datetime.fromtimestamp(job.started_at, UTC)
    # If it was cleared or resent while in flight, that decision stands.
    if progress.status == Status.PENDING and progress.failures == delivery.failures:
        rules.reschedule(progress, health, job, ended)
        if progress.status == Status.FAILED and not delivery.is_test:
            recorded.exhausted.append(delivery.id)
    return rules.after_failure(health, job, ended) if counts else []


def _attempt_id(job: Job) -> str:
    return clock.id_at(job.started_at, job.delivery.uuid)
