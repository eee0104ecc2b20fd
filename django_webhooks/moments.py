"""The ends of a time range, as people write them in filters and bodies."""

import re
from datetime import datetime, timedelta

from django.core.exceptions import ValidationError
from django.utils.dateparse import parse_datetime
from django.utils.timezone import get_current_timezone
from django.utils.translation import gettext as _

YEARS = range(1970, 9999)

_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?:[T ](.+))?", re.ASCII)
_YEAR_LAST = re.compile(r"\d\d?[-/.]\d\d?[-/.]\d{2,4}\b")
# A query string turns the plus of an offset into a space.
_LOST_PLUS = re.compile(r"(?<=\d) (?=\d\d(:?\d\d)?$)")


def parse_moment(text: str, *, is_end: bool = False) -> datetime:
    """An aware datetime. A bare date means its first instant or, at the end, the whole day."""
    text = text.strip().upper()
    if _YEAR_LAST.match(text):
        message = _("%s is ambiguous. Put the year first, as in 2027-01-31.")
        raise ValidationError(message % text[:40], code="ambiguous")
    parts = _YEAR_FIRST.fullmatch(text)
    moment = parts and _read(*parts.groups())
    if not parts or not moment:
        message = _("Give a date such as 2027-01-31, or a time such as 2027-01-31T14:30:00Z.")
        raise ValidationError(message, code="invalid")
    if moment.year not in YEARS:
        message = _("The year must be from %(first)d to %(last)d.")
        raise ValidationError(message % {"first": YEARS[0], "last": YEARS[-1]}, code="range")
    if moment.tzinfo:
        return moment
    moment = moment.replace(tzinfo=get_current_timezone())
    if not parts[4]:
        return moment + timedelta(days=is_end)
    if moment.utcoffset() != moment.replace(fold=1).utcoffset():
        message = _("The clocks changed at %s. Add the offset from UTC, as in -03:00.")
        raise ValidationError(message % text[:40], code="ambiguous")
    return moment


def _read(year: str, month: str, day: str, time: str | None) -> datetime | None:
    time = _LOST_PLUS.sub("+", time or "00:00")
    try:
        return parse_datetime(f"{year}-{month:0>2}-{day:0>2}T{time}")
    except ValueError:
        return None
