"""Our signing and transport, without the dispatcher."""

import time
from functools import cache

from django_webhooks.profiles import Message, Standard
from django_webhooks.transport import Client, Outcome, Target

PROFILE = Standard()


@cache
def _target(url: str) -> Target:
    return Target(url, {})


def post(client: Client, url: str, secret: str, number: int, data: bytes) -> Outcome:
    now, id_ = int(time.time()), f"{number:036}"
    message = Message(id_, id_, "order.paid", now, data)
    body = PROFILE.body(message, now)
    headers = PROFILE.headers(message, body, [secret], now)
    return client.post(_target(url), headers, body, PROFILE.timeout.total_seconds())
