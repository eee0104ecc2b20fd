"""One attempt: whom it is for, its request and its result. No database here.

Error trackers send local variables. These classes hold secrets and data, so they are not tuples
and have no `repr` that shows them.
"""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from math import inf
from time import monotonic

from django_webhooks.conf import conf
from django_webhooks.encryption import MissingKey, decrypt
from django_webhooks.logs import describe
from django_webhooks.models.delivery import message_of
from django_webhooks.models.subscription import open_headers
from django_webhooks.models.tenant import original_key
from django_webhooks.profiles import Profile, Verdict
from django_webhooks.queue.reading import Due, Settings
from django_webhooks.transport import Outcome, Reason, Target
from django_webhooks.transport.auth import AuthClass, ClientCertificate, OAuth2
from django_webhooks.transport.headers import require_sendable
from django_webhooks.worker.slots import SlotPool, slots_for

# In seconds. A job that waited longer may have lost its lease, its URL or its secret.
STALE_AFTER = 2.0

UNSENT = Outcome(Reason.OUR_FAULT, detail="It waited too long to be sent.")
UNBUILT = Outcome(Reason.OUR_FAULT, detail="Its request could not be built.")
_NO_RETRY = Verdict(None)
_LONGEST_WAIT = timedelta(days=36500)  # A longer one could overflow a date.


class Unusable(Exception):
    """Nothing can be sent with a subscription's settings. The text is for the operator."""


class Recipient:
    """A subscription's settings, decrypted and ready for sending."""

    def __init__(self, settings: Settings) -> None:
        if settings.profile not in conf.profiles:
            raise LookupError(f"The profile {settings.profile!r} is not in WEBHOOKS['PROFILES'].")
        self.settings = settings
        self.profile = conf.profiles[settings.profile]
        self.timeout = self.profile.timeout.total_seconds()
        self.metadata = json.loads(settings.metadata)
        self.tenant_key = original_key(settings.tenant_key)
        self.target = _target_of(settings)
        if self.profile.has_secret and not settings.secrets:
            raise LookupError(f"Subscription {settings.id} has no secret.")
        self.secrets = [decrypt(secret.value) for secret in settings.secrets[:1]]
        for secret in settings.secrets[1:]:
            with suppress(MissingKey):  # Rotating is the way out of a lost encryption key.
                self.secrets.append(decrypt(secret.value))
        self.expires = min((secret.expires for secret in settings.secrets), default=inf)

    @classmethod
    def open(cls, settings: Settings) -> "Recipient":
        """Raises only `Unusable`."""
        try:
            return cls(settings)
        except Exception as error:
            if type(error) in (LookupError, MissingKey):
                reason = str(error)
            else:
                reason = f"Subscription {settings.id}: {describe(error)}"
        raise Unusable(reason)


@dataclass(slots=True, repr=False)
class SignedRequest:
    headers: Mapping[str, str]
    body: bytes


class Job:
    """Read by the dispatcher, sent by the event loop, and handed back to be recorded."""

    def __init__(self, recipient: Recipient, delivery: Due, pool: SlotPool, read_at: float) -> None:
        self.recipient = recipient
        self.subscription_id = recipient.settings.id
        self.delivery = delivery
        self.pool = pool
        self.slots = slots_for(int(delivery.size))
        # These two are by `monotonic()`.
        self.read_at = read_at
        self.ended_at = 0.0
        self.started_at = 0.0  # The database's Unix time.
        self.duration = 0.0
        self.duration_ms = 0
        self.succeeded = False
        self.outcome = UNSENT
        self.verdict = _NO_RETRY
        self.trouble = ""  # A fault on our side, for the operator.

    def is_stale(self, monotonic_now: float) -> bool:
        return monotonic_now - self.read_at >= STALE_AFTER

    def build(self, now: float) -> SignedRequest | None:
        """The signed request, unless there is none to send."""
        recipient = self.recipient
        due = self.delivery
        if now >= recipient.expires:  # It is read again, without the secret that has expired.
            return None
        if due.payload is None and due.has_event:  # It was erased just now, with its event.
            return None
        self.started_at = now
        try:
            if due.payload is None:
                raise LookupError("Its event no longer exists.")
            message = message_of(
                event_id=due.event_id,
                delivery_id=due.uuid,
                type_=due.type,
                data=due.payload,
                subscription_id=self.subscription_id,
                metadata=recipient.metadata,
                tenant_key=recipient.tenant_key,
            )
            body = recipient.profile.body(message, int(now))
            headers = recipient.profile.headers(message, body, recipient.secrets, int(now))
            require_sendable(headers.values())
        except Exception as error:
            self.outcome = UNBUILT
            self._blame_profile("could not build a request", error)
            return None
        finally:
            due.payload = None  # The request has its own copy.
        return SignedRequest(headers, body)

    def end(self, outcome: Outcome | None, now: float) -> None:
        """Takes None if no request was sent."""
        self.duration = max(now - self.started_at, 0.0)
        self.duration_ms = round(self.duration * 1000)
        if outcome and outcome.reason is Reason.OK:
            self.outcome = outcome
            self.succeeded = True
        elif outcome:
            self._fail(outcome)
        self.ended_at = monotonic()

    def _fail(self, outcome: Outcome) -> None:
        """Decides what follows a failure: by the retry table alone, if the profile cannot."""
        self.outcome = outcome
        if outcome.reason is Reason.OUR_FAULT:
            self.trouble = outcome.detail
            return
        profile = self.recipient.profile
        number = self.delivery.failures + 1
        now = self.started_at + self.duration
        try:
            wait, pause, disable = profile.judge(number, outcome.status, outcome.retry_after, now)
            self.verdict = Verdict(
                wait and min(wait, _LONGEST_WAIT), min(pause, _LONGEST_WAIT), disable
            )
        except Exception as error:
            self.verdict = Profile.judge(profile, number, outcome.status, outcome.retry_after, now)
            self._blame_profile("could not judge a failed attempt", error)

    def _blame_profile(self, what: str, error: Exception) -> None:
        name = self.recipient.settings.profile
        self.trouble = (
            f"The profile {name!r} {what} of subscription {self.subscription_id}: {describe(error)}"
        )


def _target_of(settings: Settings) -> Target:
    pem = decrypt(settings.encrypted_client_certificate)
    oauth2 = decrypt(settings.encrypted_oauth2)
    auth: AuthClass | OAuth2 | None = None
    if oauth2:
        auth = OAuth2(json.loads(oauth2))
    elif settings.auth:
        auth = AuthClass(conf.auth(settings.auth))
    return Target(
        decrypt(settings.encrypted_url),
        open_headers(settings.encrypted_headers),
        ClientCertificate(pem) if pem else None,
        auth,
        settings.tenant_id,
    )
