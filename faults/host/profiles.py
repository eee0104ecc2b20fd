"""The three contracts, with short waits and a header that names the sending process."""

import os
from collections.abc import Sequence
from datetime import timedelta

from django_webhooks.profiles import Message, MeuPedido, Profile, Standard, Typedit

TIMEOUT = timedelta(seconds=8)


class Traced(Profile):
    def headers(
        self, message: Message, body: bytes, secrets: Sequence[str], now: int
    ) -> dict[str, str]:
        signed = super().headers(message, body, secrets, now)  # type: ignore[safe-super]
        return {**signed, "X-Sender": str(os.getpid())}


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
    # Few enough attempts that a receiver's bad spell uses them up.
    "typedit": TracedTypedit(timeout=TIMEOUT, retry_delays=_seconds(1)),
    "meupedido": TracedMeuPedido(timeout=TIMEOUT, retry_delays=_seconds(1, 2, 4)),
}
