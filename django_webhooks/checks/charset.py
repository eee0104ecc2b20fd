"""What text MySQL can store in the tables."""

from django_webhooks.models import database
from django_webhooks.queue import rows


def holds_any_text() -> bool:
    """True too before the tables exist."""
    return not rows.select(
        database.connection(),
        """SELECT 1 FROM information_schema.columns
        WHERE table_schema = DATABASE() AND table_name = 'django_webhooks_event'
            AND column_name = 'payload' AND character_set_name <> 'utf8mb4'""",
    )
