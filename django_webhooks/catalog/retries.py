"""What a profile does after a failed attempt, found by calling its `judge`."""

from datetime import timedelta
from itertools import accumulate
from typing import NamedTuple

from django_webhooks.profiles import Profile

_UNITS = (("h", 3600), ("min", 60))
_LONG_RETRY_AFTER = "31536000"


class Retry(NamedTuple):
    number: int
    wait: str
    elapsed: str


class Reactions(NamedTuple):
    waits_vary: bool
    reads_retry_after: bool
    pausing: list[int]  # the statuses that hold back the whole endpoint
    final: list[int]  # that end a delivery's attempts
    disabling: list[int]


def retry_table(profile: Profile) -> list[Retry]:
    delays = zip(profile.retry_delays, accumulate(profile.retry_delays), strict=True)
    return [
        Retry(number, spell(wait), spell(sum_)) for number, (wait, sum_) in enumerate(delays, 2)
    ]


def reactions(profile: Profile) -> Reactions:
    plain = {status: profile.judge(1, status, "", 0) for status in range(300, 600)}
    asked = {status: profile.judge(1, status, _LONG_RETRY_AFTER, 0) for status in plain}
    usual, longer = plain[429].retry_in, asked[429].retry_in
    waits = [profile.judge(count, None, "", 0).retry_in for count in range(1, profile.max_attempts)]
    return Reactions(
        waits_vary=waits != list(profile.retry_delays),
        reads_retry_after=usual is not None and longer is not None and longer > 2 * usual,
        pausing=[status for status in plain if asked[status].pause],
        final=[status for status in plain if waits and plain[status].retry_in is None],
        disabling=[status for status in plain if plain[status].disable],
    )


def spell(duration: timedelta) -> str:
    """Exact, and in symbols that read the same in every language: 2 h 35 min 30 s."""
    seconds = duration.total_seconds()
    units = (("d", 86400), *_UNITS) if seconds >= 2 * 86400 else _UNITS
    words = []
    for symbol, size in units:
        count, seconds = divmod(seconds, size)
        if count:
            words.append(f"{count:.0f} {symbol}")
    if seconds or not words:
        words.append(f"{seconds:g} s")
    return " ".join(words)
