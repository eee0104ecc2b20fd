"""What the actions that are counted first have in common.

A count has an `as_of`. Given that moment and the total, the action takes nothing that came later,
and refuses to do more than was shown.
"""

from datetime import datetime

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from django_webhooks.models import clock

OUTDATED = "outdated"


def no_later_than_now(moment: datetime | None) -> datetime:
    return min(moment.astimezone(), clock.now()) if moment else clock.now()


def end_of_range(until: datetime | None, as_of: datetime) -> datetime:
    return min(until.astimezone(), as_of) if until else as_of


def check_range(since: datetime | None, until: datetime | None) -> None:
    if since and since.astimezone() >= no_later_than_now(until):
        raise ValidationError({"since": _("The start must be before the end, and in the past.")})


def check_total(total: int, at_most: int | None) -> None:
    if at_most is not None and total > at_most:
        raise outdated()


def outdated() -> ValidationError:
    message = _("Nothing was done yet. Check the new count, then confirm.")
    return ValidationError(message, code=OUTDATED)


def is_outdated(error: ValidationError) -> bool:
    return getattr(error, "code", None) == OUTDATED
