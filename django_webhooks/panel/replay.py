"""An attempt's request, rebuilt for showing. Requests are not stored."""

import re
from typing import NamedTuple

from django_webhooks.conf import conf
from django_webhooks.models import Attempt, Delivery
from django_webhooks.subscriptions import MASK

MAX_BODY_CHARACTERS = 4000
# Indenting can multiply a text's length by its depth.
MAX_INDENTED_CHARACTERS, MAX_INDENT = 50_000, 10
_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|\{\}|\[\]|[{}\[\],:]')


class Request(NamedTuple):
    text: str
    is_cut: bool


def request_of(delivery: Delivery, attempt: Attempt) -> Request | None:
    subscription = delivery.subscription
    if subscription.profile not in conf.profiles:
        return None
    profile, message = subscription.get_profile(), delivery.message
    timestamp = int(attempt.started_at.timestamp())
    try:
        body = profile.body(message, timestamp)
    except Exception:
        return None  # The event was stored under another profile, and does not fit this one.
    # The signature is masked, so no real secret needs to be read.
    headers = profile.headers(message, body, [profile.new_secret()], timestamp)
    hidden = [profile.signature_header, *subscription.header_names]
    headers |= dict.fromkeys(filter(None, hidden), MASK)
    lines = [f"POST {attempt.masked_url}", *(f"{name}: {text}" for name, text in headers.items())]
    text = body.decode()
    shown = "\n".join([*lines, "", text[:MAX_BODY_CHARACTERS]])
    return Request(shown, is_cut=len(text) > MAX_BODY_CHARACTERS)


def indented(payload: str) -> str:
    """Adds only white space. Parsing and dumping it again would turn 19.90 into 19.9."""
    if len(payload) > MAX_INDENTED_CHARACTERS:
        return payload
    depth = 0

    def spaced(match: re.Match[str]) -> str:
        nonlocal depth
        token = match[0]
        depth += (token in ("{", "[")) - (token in ("}", "]"))
        line = "\n" + "  " * min(depth, MAX_INDENT)
        if token in ("}", "]"):
            return line + token
        return token + {"{": line, "[": line, ",": line, ":": " "}.get(token, "")

    return _TOKEN.sub(spaced, payload)
