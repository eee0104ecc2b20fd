"""Which subscriptions have something to send."""

from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

from django.db.backends.base.base import BaseDatabaseWrapper

from django_webhooks.models import clock, database
from django_webhooks.models.delivery import AT_ONCE
from django_webhooks.models.endpoint import SENDABLE_SQL, WITH_SUBSCRIPTION_SQL
from django_webhooks.queue import rows


class Candidate(NamedTuple):
    """A subscription with something due, and enough of it to say whose turn comes first."""

    id: int
    tenant_id: int
    failure_count: int
    last_duration_ms: int | None


class CameDue(NamedTuple):
    """Ids of subscriptions."""

    lately: set[int]
    by_hand: set[int]


def cutoff_sql(db: BaseDatabaseWrapper) -> str:
    """The latest due time that may be sent now for the endpoint `p` of the subscription `s`."""
    now = clock.now_sql(db.vendor)
    is_open = f"{SENDABLE_SQL} AND (p.resume_at IS NULL OR p.resume_at <= {now})"
    return f"CASE WHEN {is_open} THEN {now} ELSE {clock.literal(AT_ONCE, db.vendor)} END"


def queue_index_sql(db: BaseDatabaseWrapper) -> str:
    """Unforced, MariaDB reads through a subscription's whole history to reach its queue."""
    return "FORCE INDEX (webhooks_delivery_queue)" if db.vendor == "mysql" else ""


def among(subscription_ids: Collection[int], in_flight: Collection[int] = ()) -> list[Candidate]:
    """Those of these that have something due, apart from the deliveries in flight."""
    if not subscription_ids:
        return []
    db = database.connection()
    is_asked, ids = rows.among(db, "p.subscription_id", subscription_ids)
    return _candidates(db, is_asked, ids, in_flight)


def everywhere(in_flight: Collection[int] = ()) -> list[Candidate]:
    """The same of all subscriptions. If anything is due, it looks at each that may be sent to."""
    db = database.connection()
    now = clock.now_sql(db.vendor)
    any_is_due = f"(SELECT 1 {_by_time_sql(db)} due_at <= {now} ORDER BY due_at LIMIT 1) = 1"
    sent_by_hand = f"SELECT subscription_id {_by_hand_sql(db)}"
    may_send = f"({SENDABLE_SQL} OR p.subscription_id IN ({sent_by_hand}))"
    return _candidates(db, f"{any_is_due} AND {may_send}", [], in_flight)


def came_due(since: datetime, in_flight: Collection[int]) -> CameDue:
    """Where a delivery or the end of a pause has come due since then, or one was sent by hand."""
    db = database.connection()
    lately = f"BETWEEN %s AND {clock.now_sql(db.vendor)}"
    start = clock.to_column(since, db.vendor)
    is_waiting, ids = rows.not_among(db, "id", in_flight)
    found = rows.select(
        db,
        f"""SELECT subscription_id, 0 {_by_time_sql(db)} due_at {lately} AND {is_waiting}
        UNION SELECT subscription_id, 0 FROM django_webhooks_endpoint WHERE resume_at {lately}
        UNION SELECT subscription_id, 1 {_by_hand_sql(db)} AND {is_waiting}""",
        [start, *ids, start, *ids],
    )
    return CameDue(
        lately={id_ for id_, is_by_hand in found if not is_by_hand},
        by_hand={id_ for id_, is_by_hand in found if is_by_hand},
    )


def comes_due_within(seconds: int) -> bool:
    """Whether a retry, or the end of a pause, is that near."""
    db = database.connection()
    now = clock.now_sql(db.vendor)
    soon = clock.later_sql(seconds, db.vendor)
    retry = f"SELECT MIN(due_at) {_by_time_sql(db)} due_at > {now}"
    pause = f"SELECT MIN(resume_at) FROM django_webhooks_endpoint WHERE resume_at > {now}"
    [(is_near,)] = rows.select(db, f"SELECT ({retry}) <= {soon} OR ({pause}) <= {soon}")
    return bool(is_near)


def _candidates(
    db: BaseDatabaseWrapper, condition: str, params: rows.Values, in_flight: Collection[int]
) -> list[Candidate]:
    is_waiting, ids = rows.not_among(db, "d.id", in_flight)
    found = rows.select(
        db,
        f"""SELECT s.id, s.tenant_id, p.failure_count, p.last_duration_ms
        FROM {WITH_SUBSCRIPTION_SQL}
        WHERE {condition} AND s.deleted_at IS NULL AND (
            SELECT d.id FROM django_webhooks_delivery d {queue_index_sql(db)}
            WHERE d.subscription_id = s.id AND d.due_at <= {cutoff_sql(db)} AND {is_waiting}
            ORDER BY d.due_at LIMIT 1
        ) IS NOT NULL""",
        [*params, *ids],
    )
    return [Candidate(*row) for row in found]


def _by_time_sql(db: BaseDatabaseWrapper) -> str:
    """Starts a search of all queues, with the condition that opens `webhooks_delivery_due`."""
    opener = "failures >= 0 AND" if db.features.supports_partial_indexes else ""
    return f"FROM django_webhooks_delivery WHERE {opener}"


def _by_hand_sql(db: BaseDatabaseWrapper) -> str:
    return f"{_by_time_sql(db)} due_at = {clock.literal(AT_ONCE, db.vendor)}"
