"""Records a batch of results in one transaction."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import chain
from typing import NamedTuple
from uuid import UUID

from django.db import DatabaseError

from django_webhooks.models import Attempt, Mode, Notice, NoticeKind, Subscription, clock, database
from django_webhooks.queue import recording
from django_webhooks.queue.recording import Changes, Health, NewAttempt
from django_webhooks.transport import Reason
from django_webhooks.worker import health as rules
from django_webhooks.worker.job import UNBUILT, Job

logger = logging.getLogger("django_webhooks")

# Jobs, by subscription.
Batch = Mapping[int, Sequence[Job]]


class Incident(NamedTuple):
    subscription_id: int
    kind: NoticeKind


@dataclass
class Recorded:
    """What a batch changed."""

    healths: dict[int, Health]
    # Someone is changing these subscriptions: their results must be offered again.
    postponed: set[int] = field(default_factory=set)
    has_failures: bool = False
    attempt_ids: list[str] = field(default_factory=list)
    exhausted_ids: list[int] = field(default_factory=list)
    incidents: list[Incident] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)


def record(batch: Batch, worker: str, now: datetime, tried_before: set[int]) -> Recorded:
    """For the subscriptions in `tried_before`, a commit may have succeeded without our knowing."""
    try:
        return _record(batch, worker, now, tried_before)
    except DatabaseError:
        # A database that is not in UTF-8 would refuse such an answer for ever, and all with it.
        every_job = chain(*batch.values())
        unusual = [job for job in every_job if job.outcome != job.outcome.in_ascii()]
        if not unusual:
            raise
    for job in unusual:
        job.outcome = job.outcome.in_ascii()
    return _record(batch, worker, now, set(batch))


def _record(batch: Batch, worker: str, now: datetime, tried_before: set[int]) -> Recorded:
    with database.atomic():
        changes = recording.begin(batch)
        recorded = Recorded(changes.healths)
        batch = _still_valid(batch, worker, recorded)
        batch = _not_yet_written(batch, tried_before)
        failed = [job.delivery.id for jobs in batch.values() for job in jobs if not job.succeeded]
        recorded.has_failures = bool(failed)
        changes.states = recording.read_states(failed)
        for id_, jobs in batch.items():
            _apply(jobs, changes.healths[id_], changes, recorded, now)
        recording.save(changes, now)
        if recorded.notices:
            Notice.objects.bulk_create(recorded.notices)
    recorded.attempt_ids = [attempt.id for attempt in changes.attempts]
    return recorded


def _still_valid(batch: Batch, worker: str, recorded: Recorded) -> Batch:
    """The results that may be written now. It notes those that must wait."""
    held = {id_ for id_, health in recorded.healths.items() if health.worker == worker}
    valid = {id_: jobs for id_, jobs in batch.items() if id_ in held}
    # Deleting takes the lease away, so only the others can have been deleted.
    if others := batch.keys() - held:
        for id_ in Subscription.objects.live().filter(pk__in=others).values_list("pk", flat=True):
            if id_ in recorded.healths:
                # The lease was lost, so a failure may be this worker's own fault.
                valid[id_] = [job for job in batch[id_] if job.succeeded]
            else:
                recorded.postponed.add(id_)
    return valid


def _not_yet_written(batch: Batch, tried_before: set[int]) -> Batch:
    doubtful = [job for id_ in tried_before & batch.keys() for job in batch[id_]]
    if not doubtful:
        return batch
    by_attempt = {UUID(_attempt_id(job)): job for job in doubtful}
    written = {by_attempt[id_] for id_ in Attempt.objects.in_bulk(by_attempt)}
    return {id_: [job for job in jobs if job not in written] for id_, jobs in batch.items()}


def _apply(
    jobs: Sequence[Job], health: Health, changes: Changes, recorded: Recorded, now: datetime
) -> None:
    """The results of one subscription, in the order in which they came."""
    rules.begin_hour(health, now)
    rules.note_last_success(health, jobs)
    for job in jobs:
        if job.succeeded:
            incidents = _succeed(job, health, changes)
        elif job.delivery.id not in changes.states:  # It was purged while in flight.
            continue
        elif job.outcome.reason is Reason.OUR_FAULT:  # It uses up no attempt.
            if job.outcome is UNBUILT:
                rules.put_off(changes.states[job.delivery.id], health, job, now)
            continue
        else:
            incidents = _fail(job, health, changes, recorded)
        changes.attempts.append(_attempt_of(job))
        for kind in incidents:
            recorded.incidents.append(Incident(job.subscription_id, kind))
            if job.recipient.settings.contact_email:
                recorded.notices.append(Notice(subscription_id=job.subscription_id, kind=kind))


def _succeed(job: Job, health: Health, changes: Changes) -> list[NoticeKind]:
    if job.recipient.settings.mode == Mode.WEBHOOK:
        changes.delivered.append(job.delivery.id)
    else:
        changes.delivered_and_offered.append(job.delivery.id)
    return rules.after_success(health, job)


def _fail(job: Job, health: Health, changes: Changes, recorded: Recorded) -> list[NoticeKind]:
    message = "Attempt %s to subscription %s failed: %s."
    logger.info(message, _attempt_id(job), job.subscription_id, job.outcome.reason.value)
    ended_at = datetime.fromtimestamp(job.started_at + job.duration, UTC)
    is_exhausted = rules.reschedule(changes.states[job.delivery.id], health, job, ended_at)
    if is_exhausted and not job.delivery.is_test:
        recorded.exhausted_ids.append(job.delivery.id)
    return rules.after_failure(health, job, ended_at)


def _attempt_of(job: Job) -> NewAttempt:
    settings = job.recipient.settings
    outcome = job.outcome
    return NewAttempt(
        id=_attempt_id(job),
        delivery_id=job.delivery.id,
        subscription_id=settings.id,
        tenant_id=settings.tenant_id,
        number=job.delivery.attempt_count + 1,
        masked_url=settings.masked_url,
        started_at=job.started_at,
        duration_ms=job.duration_ms,
        status_code=outcome.status,
        reason=outcome.reason,
        phase=outcome.phase or None,
        detail=outcome.detail,
        response_excerpt=outcome.excerpt,
    )


def _attempt_id(job: Job) -> str:
    return clock.id_at(job.started_at, job.delivery.uuid)
