"""Signed requests, made without a database."""

import time

from django_webhooks.encoding import encode
from django_webhooks.profiles import Message

EVENT_ID = "11111111-1111-4111-8111-111111111111"
DELIVERY_ID = "22222222-2222-4222-8222-222222222222"
CREATED_AT = 1_800_000_000.9  # 2027-01-15T08:00:00Z


def message(event_type, data):
    return Message(EVENT_ID, DELIVERY_ID, event_type, CREATED_AT, encode(data).encode())


def signed(profile, *secrets, now=None, event=None):
    """Return the body and headers of an attempt, by default at the profile's test event."""
    now = int(time.time()) if now is None else now
    sent = message(*(event or profile.test_event()))
    body = profile.body(sent, now)
    return body, profile.headers(sent, body, secrets, now)
