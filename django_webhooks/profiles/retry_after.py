"""The wait that a receiver asks for."""

import re
from datetime import timedelta
from email.utils import mktime_tz, parsedate_tz

MAX_WAIT = timedelta(hours=24)
# The longest that one answer may hold back a whole endpoint.
MAX_PAUSE = timedelta(hours=1)

_SECONDS = re.compile(r"[0-9]+(\.[0-9]+)?")


def requested_wait(retry_after: str, now: float) -> timedelta:
    """Read Retry-After, in seconds or as an HTTP date. Anything else asks for no wait."""
    text, seconds = retry_after.strip(), 0.0
    try:
        if _SECONDS.fullmatch(text):
            seconds = float(text)
        elif date := parsedate_tz(text):
            seconds = mktime_tz(date) - now
    except (ValueError, OverflowError):
        pass
    return timedelta(seconds=min(max(seconds, 0), MAX_WAIT.total_seconds()))
