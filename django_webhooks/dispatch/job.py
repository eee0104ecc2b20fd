"""One attempt, as a sender thread makes it: build, sign, post. No database here."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from time import monotonic
from typing import NamedTuple, Protocol, Self

from django_webhooks.conf import conf
from django_webhooks.encryption import MissingKey, decrypt
from django_webhooks.models.delivery import message_of
from django_webhooks.models.sql.queue import Due, Settings, StoredSecret
from django_webhooks.models.subscription import open_headers
from django_webhooks.profiles import Profile
from django_webhooks.transport import Client, Outcome, Reason, Target

# Seconds. A job that waited longer may have lost its lease, its URL or its secret: the process
# was frozen, or a host task kept the interpreter to itself.
STALE_AFTER = 2.0
# The transport keeps its deadline to milliseconds. If a timeout came this late, we stood still.
OVERSLEPT_AFTER = 1.0
STOOD_STILL = Outcome(Reason.OUR_FAULT, detail="The worker stood still for seconds.")


class Poster(Protocol):
    def post(
        self, target: Target, headers: Mapping[str, str], body: bytes, timeout: float
    ) -> Outcome: ...


def new_client() -> Client:
    return Client(
        allowed_networks=conf.allowed_networks, ca_bundle=conf.ca_bundle, proxy=conf.proxy
    )


class Plan(NamedTuple):
    """How to send to one subscription, as of one revision."""

    revision: int
    settings: Settings
    profile: Profile
    target: Target
    secrets: Sequence[tuple[str, datetime | None]]

    def __repr__(self) -> str:
        return f"<Plan of subscription {self.settings.id}>"

    @classmethod
    def open(cls, revision: int, settings: Settings, secrets: Sequence[StoredSecret]) -> Self:
        if settings.profile not in conf.profiles:
            raise LookupError(f"The profile {settings.profile!r} is not in WEBHOOKS['PROFILES'].")
        opened = [(decrypt(secrets[0].encrypted_value), secrets[0].expires_at)]
        for old in secrets[1:]:
            with suppress(MissingKey):  # Rotating is the way out of a lost encryption key.
                opened.append((decrypt(old.encrypted_value), old.expires_at))
        return cls(
            revision,
            settings,
            conf.profiles[settings.profile],
            Target(decrypt(settings.encrypted_url), open_headers(settings.encrypted_headers)),
            opened,
        )


class Result(NamedTuple):
    plan: Plan
    delivery: Due
    started_at: datetime
    duration: float
    outcome: Outcome
    succeeded: bool = False


class Job(NamedTuple):
    plan: Plan
    delivery: Due
    event: tuple[str, bytes] | None  # Its type and data, unless someone deleted it by hand.
    read_at: float

    def __repr__(self) -> str:
        return f"<Job of delivery {self.delivery.uuid}>"

    def run(self, client: Poster, now: datetime) -> Result:
        plan, delivery, started = self.plan, self.delivery, monotonic()
        if started - self.read_at > STALE_AFTER:
            return Result(plan, delivery, now, 0, STOOD_STILL)
        if self.event is None:
            raise LookupError("Its event no longer exists.")
        message = message_of(delivery.event_id, delivery.uuid, *self.event)
        secrets = [secret for secret, expiry in plan.secrets if expiry is None or expiry > now]
        timestamp, timeout = int(now.timestamp()), plan.profile.timeout.total_seconds()
        body = plan.profile.body(message, timestamp)
        headers = plan.profile.headers(message, body, secrets, timestamp)
        outcome = client.post(plan.target, headers, body, timeout)
        duration = monotonic() - started
        if duration > timeout + OVERSLEPT_AFTER and outcome.reason is Reason.TIMEOUT:
            outcome = STOOD_STILL
        return Result(plan, delivery, now, duration, outcome, outcome.reason is Reason.OK)
