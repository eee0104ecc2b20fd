"""Contracts that a host might write, with nothing in them for the sake of the page."""

import hashlib
import hmac
from base64 import b64encode
from dataclasses import dataclass
from datetime import timedelta

from django_webhooks import InvalidEventData
from django_webhooks.profiles import Profile, Verdict
from django_webhooks.profiles.base import Claim


@dataclass(frozen=True, kw_only=True)
class BodyOnly(Profile):
    """Sends the bare data, and signs nothing but it."""

    timeout: timedelta = timedelta(seconds=4)
    retry_delays: tuple = (timedelta(minutes=1),)

    polling = False
    signature_header = "X-Shop-Signature"

    def body(self, message, now):
        return message.data

    def headers(self, message, body, secrets, now):
        return {self.signature_header: self.sign(body, secrets[0], now)}

    def sign(self, body, secret, now):
        return "sha256=" + hmac.digest(secret.encode(), body, "sha256").hex()

    def claim(self, body, headers, secret):
        return Claim("0", [headers[self.signature_header]], self.sign(body, secret, 0))

    def judge(self, failures, status, retry_after, now):
        return Verdict(None) if status == 422 else super().judge(failures, status, retry_after, now)


class Semicolons(BodyOnly):
    def sign(self, body, secret, now):
        mac = hmac.digest(secret.encode(), b"%d:%s" % (now, body), "sha512")
        return f"ts={now};h1={b64encode(mac).decode()}"


class Exotic(BodyOnly):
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
