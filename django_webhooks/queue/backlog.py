"""The state of the push queue, at a cost that does not grow with its length."""

from collections.abc import Collection
from datetime import datetime

from django_webhooks.models import clock, database
from django_webhooks.models.delivery import AT_ONCE, Delivery
from django_webhooks.queue import finding, rows

# Each subscription's earliest due time. Both forms hop through the queue's index, one step per
# subscription, so a backlog of a million costs what a backlog of one does.
_FRONTS_BY_RECURSION = """
    WITH RECURSIVE queued (id) AS (
        SELECT CAST(0 AS bigint)
        UNION ALL
        SELECT (SELECT subscription_id FROM django_webhooks_delivery
                WHERE due_at IS NOT NULL AND subscription_id > queued.id
                ORDER BY subscription_id, due_at LIMIT 1)
        FROM queued WHERE id IS NOT NULL
    )
    SELECT id, (SELECT due_at FROM django_webhooks_delivery
                WHERE due_at IS NOT NULL AND subscription_id = queued.id
                ORDER BY due_at LIMIT 1) AS due_at
    FROM queued"""
_FRONTS_BY_GROUPING = """
    SELECT subscription_id AS id, MIN(due_at) AS due_at
    FROM django_webhooks_delivery {index}
    WHERE due_at IS NOT NULL GROUP BY subscription_id"""


def earliest_due() -> dict[int, datetime | None]:
    """By subscription. None where all that is queued was sent by hand, which has no due time."""
    db = database.connection()
    if db.vendor == "mysql":
        fronts = _FRONTS_BY_GROUPING.format(index=finding.queue_index_sql(db))
    else:
        fronts = _FRONTS_BY_RECURSION
    sql = f"SELECT id, due_at FROM ({fronts}) front WHERE due_at IS NOT NULL"
    found: dict[int, datetime | None] = {}
    for id_, value in rows.select(db, sql):
        # SQLite knows no type for a computed column.
        moment = datetime.fromisoformat(value) if isinstance(value, str) else value
        found[id_] = clock.from_column(moment, db.vendor)
        if found[id_] == AT_ONCE:
            rest = Delivery.objects.filter(subscription=id_, due_at__gt=AT_ONCE).order_by("due_at")
            found[id_] = rest.values_list("due_at", flat=True).first()
    return found


def count(
    subscription_ids: Collection[int],
    limit: int,
    *,
    due_after: datetime | None = None,
    due_by: datetime | None = None,
) -> int:
    """Counts queued deliveries, and stops at `limit`."""
    db = database.connection()
    wanted = "IS NOT NULL"
    if due_after:
        wanted += f" AND due_at > {clock.literal(due_after, db.vendor)}"
    if due_by:
        wanted += f" AND due_at <= {clock.literal(due_by, db.vendor)}"
    [(total,)] = rows.select(db, f"SELECT COUNT(*) FROM {_queued(subscription_ids, limit, wanted)}")
    return int(total)


def count_each(subscription_ids: Collection[int], limit: int) -> dict[int, int]:
    """As `count`, by subscription, in one query."""
    if not subscription_ids:
        return {}
    # MariaDB cannot correlate a derived table, hence a union.
    counts = [f"SELECT {pk:d}, COUNT(*) FROM {_queued([pk], limit)}" for pk in subscription_ids]
    return dict(rows.select(database.connection(), " UNION ALL ".join(counts)))


def _queued(subscription_ids: Collection[int], limit: int, due: str = "IS NOT NULL") -> str:
    # The order keeps the planner on the queue's index, and off the table with all its history.
    return f"""(
        SELECT subscription_id FROM django_webhooks_delivery
        WHERE subscription_id IN ({rows.id_list(subscription_ids)}) AND due_at {due}
        ORDER BY subscription_id, due_at LIMIT {limit:d}
    ) queued"""
