"""The three profiles, with short waits and a header that names the sending process."""

import os
from collections.abc import Sequence
from datetime import timedelta

from django_webhooks.profiles import Message, MeuPedido, Profile, Standard, Typedit, Verdict
from faults.host import injection

TIMEOUT = timedelta(seconds=8)
UNJUDGEABLE = 418


class BrokenProfile(Exception):
    pass


class Traced(Profile):
    def headers(
        self, message: Message, body: bytes, secrets: Sequence[str], now: int
    ) -> dict[str, str]:
        injection.before_request()
        signed = super().headers(message, body, secrets, now)
        return {**signed, "X-Sender": str(os.getpid())}

    def judge(self, failures: int, status: int | None, retry_after: str, now: float) -> Verdict:
        if status == UNJUDGEABLE:
            raise BrokenProfile
        return super().judge(failures, status, retry_after, now)


class TracedStandard(Traced, Standard):
    pass


class TracedTypedit(Traced, Typedit):
    pass


class TracedMeuPedido(Traced, MeuPedido):
    pass


def _seconds(*delays: int) -> list[timedelta]:
    return [timedelta(seconds=delay) for delay in delays]


PROFILES = {
    "standard": TracedStandard(timeout=TIMEOUT, retry_delays=_seconds(1, 2, 4, 4)),
    # Few enough attempts that a receiver's short outage uses them up.
    "typedit": TracedTypedit(timeout=TIMEOUT, retry_delays=_seconds(1)),
    "meupedido": TracedMeuPedido(timeout=TIMEOUT, retry_delays=_seconds(1, 2, 4)),
}
