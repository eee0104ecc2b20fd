"""Events that could not be made after the host's commit, when raising would undo nothing."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from django.db import Error

from django_webhooks.encoding import InvalidEventData
from django_webhooks.logs import log_error
from django_webhooks.models import clock
from django_webhooks.models.event import EmitFailure
from django_webhooks.registry import Declaration

logger = logging.getLogger("django_webhooks")

SHOWN_FOR = timedelta(hours=24)


@contextmanager
def contained(type_: Declaration, object_key: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        report(type_, object_key, error)


def report(type_: Declaration, object_key: str, error: Exception) -> None:
    about = object_key or "a signal"
    # Only our own messages are known to quote no data.
    cause = f" ({error})" if isinstance(error, InvalidEventData) else ""
    log_error(f"Could not emit {type_.name} for {about}{cause}", error)
    details = {"object_key": about[:255], "error": type(error).__name__[:100]}
    try:
        EmitFailure.objects.update_or_create(
            type=type_.name, defaults={**details, "failed_at": clock.now()}
        )
    except Error:
        logger.warning("Could not record that failure for `status`.")


def problems() -> list[str]:
    """A line for each type that has lost an event lately."""
    recent = EmitFailure.objects.filter(failed_at__gt=clock.now() - SHOWN_FOR).order_by("type")
    return [
        f"Could not emit {failure.type} for {failure.object_key} at "
        f"{failure.failed_at:%Y-%m-%d %H:%M %Z}: {failure.error}. The log has each such event."
        for failure in recent
    ]
