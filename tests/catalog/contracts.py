"""Contracts that a host might write."""

import hashlib
import json
from dataclasses import dataclass
from datetime import timedelta

from django_webhooks import InvalidEventData
from django_webhooks.profiles import Profile, SignatureScheme, Typedit, Verdict
from django_webhooks.profiles.base import Claim, check_brand
from django_webhooks.profiles.signing import read_header, sign, text_key


@dataclass(frozen=True, kw_only=True)
class BodyOnly(Profile):
    """Sends the bare data, and signs nothing but it."""

    timeout: timedelta = timedelta(seconds=4)
    retry_delays: tuple = (timedelta(minutes=1),)

    polling = False
    signature_scheme = SignatureScheme(header="X-Shop-Signature", label="sha256=", signs=[])

    def body(self, message, now):
        return message.data

    def judge(self, failures, status, retry_after, now):
        return Verdict(None) if status == 422 else super().judge(failures, status, retry_after, now)


class Semicolons(BodyOnly):
    signature_scheme = SignatureScheme(
        header="X-Shop-Signature",
        algorithm="sha512",
        encoding="base64",
        joiner=":",
        timestamp_label="ts=",
        label="h1=",
        separator=";",
    )


@dataclass(frozen=True, kw_only=True)
class Undeclared(Profile):
    """Signs and verifies by hand, with no scheme."""

    timeout: timedelta = timedelta(seconds=4)
    retry_delays: tuple = ()
    brand: str = "Shop"

    def __post_init__(self):
        super().__post_init__()
        check_brand(self.brand)

    @property
    def signature_header(self):
        return f"X-{self.brand}-Signature"

    def body(self, message, now):
        return message.data

    def headers(self, message, body, secrets, now):
        return {self.signature_header: self.sign(body, secrets[0], now), "X-Shop-Time": str(now)}

    def claim(self, body, headers, secret):
        now = read_header(headers, "X-Shop-Time")
        return Claim(now, [headers[self.signature_header]], self.sign(body, secret, now))

    def sign(self, body, secret, now):
        return sign(text_key(secret), str(now), body).hex()


class Reshaping(Typedit):
    """Renames, converts, nests and leaves out members of the data."""

    def body(self, message, now):
        data = json.loads(message.data)
        order = {
            "orderCode": data["code"],
            "shouted": data["status"].upper(),
            "items": [{"qty": line["quantity"], "unit": 1} for line in data["lines"]],
            **({"note": data["note"]} if "note" in data else {}),
        }
        meta = {"id": message.event_id, "topic": message.type, "at": int(message.created_at)}
        return json.dumps({"meta": meta, "version": 1, "order": order}).encode()


class Exotic(Undeclared):
    """No HMAC, no JSON on the wire, and data of one shape."""

    accepts_any_data = False

    def check(self, event_type, data):
        if "sku" not in data:
            raise InvalidEventData("data.sku is required.")

    def test_event(self):
        return "stock.test", {"sku": "TEST"}

    def body(self, message, now):
        return b"<event>%s</event>" % message.data

    def sign(self, body, secret, now):
        return hashlib.blake2b(body, key=secret.encode()).hexdigest()
