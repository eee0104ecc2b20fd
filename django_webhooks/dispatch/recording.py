"""Writes a batch of results in one transaction."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from uuid import UUID

from django.db.backends.base.base import BaseDatabaseWrapper

from django_webhooks.dispatch import health as rules
from django_webhooks.dispatch.job import Result
from django_webhooks.models import (
    Attempt,
    Delivery,
    Mode,
    Notice,
    NoticeKind,
    Status,
    Subscription,
    clock,
)
from django_webhooks.models.endpoint import add_to_tally
from django_webhooks.models.sql import leases, results, rows
from django_webhooks.models.sql.queue import Due
from django_webhooks.models.sql.results import DeliveryColumns, EndpointColumns

PUT_OFF = timedelta(minutes=1)


@dataclass
class Recorded:
    """What a batch changed, for those who listen to the signals."""

    attempts: list[rows.Row] = field(default_factory=list)
    exhausted: list[int] = field(default_factory=list)
    incidents: list[tuple[int, NoticeKind]] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    # Someone is changing these subscriptions: their results must be offered again.
    postponed: set[int] = field(default_factory=set)


def record(batch: Sequence[Result], worker: str, now: datetime, *, again: bool) -> Recorded:
    """`again` says that an earlier try ended in an error, perhaps after it had committed."""
    recorded = Recorded()
    subscription_ids = {result.delivery.subscription_id for result in batch}
    with leases.brief_transaction() as db:
        healths = results.lock_health(db, subscription_ids)
        # Deleting takes the lease away, so only these can have been deleted.
        doubtful = subscription_ids - {id_ for id_, h in healths.items() if h.worker == worker}
        if doubtful:
            live = Subscription.objects.live().filter(pk__in=doubtful).values_list("pk", flat=True)
            recorded.postponed = set(live) - healths.keys()
            healths = {id_: h for id_, h in healths.items() if id_ not in doubtful or id_ in live}
        batch = [result for result in batch if _stands(result, healths, worker)]
        if again:
            ids = {UUID(_attempt_id(result)): result for result in batch}
            written = Attempt.objects.in_bulk(ids)
            batch = [result for id_, result in ids.items() if id_ not in written]
        _write(db, batch, healths, now, recorded)
    return recorded


def put_off(delivery: Due, now: datetime) -> bool:
    """Moves a delivery that cannot be sent to the back of its queue, if that is not locked."""
    with leases.brief_transaction() as db:
        if not results.lock_health(db, [delivery.subscription_id]):
            return False
        return bool(Delivery.objects.filter(pk=delivery.id).queued().update(due_at=now + PUT_OFF))


def _stands(result: Result, healths: dict[int, EndpointColumns], worker: str) -> bool:
    """A success is a fact. A failure after the lease was lost says more of us than of them."""
    health = healths.get(result.delivery.subscription_id)
    return health is not None and (health.worker == worker or result.succeeded)


def _write(
    db: BaseDatabaseWrapper,
    batch: Sequence[Result],
    healths: dict[int, EndpointColumns],
    now: datetime,
    recorded: Recorded,
) -> None:
    failed = results.read_progress(db, [r.delivery.id for r in batch if not r.succeeded])
    delivered: dict[bool, list[int]] = defaultdict(list)
    tallies: dict[int, list[int]] = defaultdict(lambda: [0, 0])
    for result in batch:
        delivery, settings = result.delivery, result.plan.settings
        health = healths[delivery.subscription_id]
        # An answer from before a change, perhaps from an old URL, says nothing of the endpoint now.
        counts = not delivery.is_test and result.plan.revision == health.revision
        if result.succeeded:
            delivered[settings.mode != Mode.WEBHOOK].append(delivery.id)
            incidents = rules.after_success(health, result) if counts else []
        elif delivery.id in failed:
            incidents = _fail(failed[delivery.id], health, result, counts, recorded)
        else:
            continue  # Purged while in flight.
        if counts:
            health.last_duration_ms = round(result.duration * 1000)
            tallies[settings.id][not result.succeeded] += 1
        recorded.attempts.append(_attempt(db, result))
        for kind in incidents:
            recorded.incidents.append((settings.id, kind))
            if settings.contact_email:
                recorded.notices.append(Notice(subscription_id=settings.id, kind=kind))
    for id_, (successes, failures) in tallies.items():
        healths[id_].tally = add_to_tally(healths[id_].tally, now, successes, failures)
    rows.insert(db, Attempt, recorded.attempts)
    for keep_offer, delivery_ids in delivered.items():
        results.mark_delivered(db, delivery_ids, now, keep_offer=keep_offer)
    results.save_progress(db, failed.values())
    results.save_health(db, healths.values())
    if recorded.notices:
        Notice.objects.bulk_create(recorded.notices)


def _fail(
    progress: DeliveryColumns,
    health: EndpointColumns,
    result: Result,
    counts: bool,
    recorded: Recorded,
) -> list[NoticeKind]:
    delivery, outcome = result.delivery, result.outcome
    ended = result.started_at + timedelta(seconds=result.duration)
    verdict = result.plan.profile.judge(
        delivery.failures + 1, outcome.status, outcome.retry_after, ended.timestamp()
    )
    progress.attempt_count += 1
    progress.last_attempt_at = result.started_at
    # If it was cleared or resent while in flight, that decision stands.
    if progress.status == Status.PENDING and progress.failures == delivery.failures:
        rules.reschedule(progress, health, result, verdict, ended)
        if progress.status == Status.FAILED and not delivery.is_test:
            recorded.exhausted.append(delivery.id)
    return rules.after_failure(health, result, verdict, ended) if counts else []


def _attempt_id(result: Result) -> str:
    return clock.id_at(result.started_at.timestamp(), result.delivery.uuid)


def _attempt(db: BaseDatabaseWrapper, result: Result) -> rows.Row:
    settings, outcome = result.plan.settings, result.outcome
    return {
        "id": _attempt_id(result),
        "delivery_id": result.delivery.id,
        "subscription_id": settings.id,
        "tenant_id": settings.tenant_id,
        "number": result.delivery.attempt_count + 1,
        "masked_url": settings.masked_url,
        "started_at": clock.to_column(result.started_at, db.vendor),
        "duration_ms": round(result.duration * 1000),
        "status_code": outcome.status,
        "reason": outcome.reason.value,
        "detail": outcome.detail,
        "response_excerpt": outcome.excerpt,
    }
