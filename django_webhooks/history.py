"""Who changed what, whether through the panel or the API."""

import logging
from typing import Any

from django.apps import apps
from django.db.models import Model

logger = logging.getLogger("django_webhooks.history")

# The admin's action flags. Its models cannot be imported unless it is installed.
ADDITION, CHANGE, DELETION = 1, 2, 3
_VERBS = {ADDITION: "added", CHANGE: "changed", DELETION: "deleted"}


def record(user: Any, obj: Model, message: str, action: int = CHANGE) -> None:
    """Adds to the object's admin history, which keeps `message` for good: put no secret in it."""
    logger.info("User %s %s %s %s.", user.pk, _VERBS[action], obj._meta.label_lower, obj.pk)
    if apps.is_installed("django.contrib.admin"):
        entries: Any = apps.get_model("admin", "LogEntry").objects
        entries.log_actions(user.pk, [obj], action, message)
