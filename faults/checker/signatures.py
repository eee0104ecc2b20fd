"""The three profiles' signatures, as a receiver would check them."""

import hmac
from base64 import b64decode, b64encode

from faults.checker.records import Arrival

ID_HEADERS = ("webhook-id", "x-typedit-delivery", "x-meupedido-event-id")


def wire_id(arrival: Arrival) -> str:
    """What a receiver would recognise a duplicate by."""
    return "".join(arrival.headers.get(name, "") for name in ID_HEADERS)


def signed_at(arrival: Arrival) -> int:
    headers = arrival.headers
    typedit = headers.get("x-typedit-signature", "").partition(",")[0].removeprefix("t=")
    others = headers.get("webhook-timestamp") or headers.get("x-meupedido-timestamp")
    return int(typedit or others or 0)


def is_signed(arrival: Arrival, profile: str, secret: str) -> bool:
    headers, timestamp = arrival.headers, signed_at(arrival)
    if profile == "standard":
        key = b64decode(secret.removeprefix("whsec_"))
        text = f"{headers.get('webhook-id')}.{timestamp}.{arrival.body}"
        expected = "v1," + b64encode(hmac.digest(key, text.encode(), "sha256")).decode()
        return expected in headers.get("webhook-signature", "").split()
    digest = hmac.digest(secret.encode(), f"{timestamp}.{arrival.body}".encode(), "sha256").hex()
    if profile == "typedit":
        return headers.get("x-typedit-signature") == f"t={timestamp},v1={digest}"
    return headers.get("x-meupedido-signature") == digest
