"""How long each push queue is, at a cost that does not grow with it."""

from collections.abc import Sequence

from django_webhooks.models import database, rows


def queue_lengths(subscription_ids: Sequence[int], limit: int) -> dict[int, int]:
    """The queued deliveries of each subscription, counted no further than `limit`."""
    if not subscription_ids:
        return {}
    # MariaDB cannot correlate a derived table, hence a union. The order picks the queue's index.
    counts = [
        f"""SELECT {pk:d}, COUNT(*) FROM (
            SELECT due_at FROM django_webhooks_delivery
            WHERE subscription_id = {pk:d} AND due_at IS NOT NULL ORDER BY due_at LIMIT {limit:d}
        ) queued"""
        for pk in subscription_ids
    ]
    return dict(rows.select(database.connection(), " UNION ALL ".join(counts)))
