"""One attempt: what it is made from, its request and its result. No database here.

Error trackers send local variables. These classes hold secrets and data, so they are not tuples
and have no `repr` that shows them.
"""

import json
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from datetime import timedelta
from math import inf

from django_webhooks.conf import conf
from django_webhooks.encryption import MissingKey, decrypt
from django_webhooks.logs import describe
from django_webhooks.models.delivery import Addressee, message_of
from django_webhooks.models.subscription import open_headers
from django_webhooks.models.tenant import original_key
from django_webhooks.profiles import Profile, Verdict
from django_webhooks.queue.queue import Due, Settings
from django_webhooks.transport import Outcome, Reason, Target
from django_webhooks.transport.auth import AuthClass, ClientCertificate, OAuth2

UNSENT = Outcome(Reason.OUR_FAULT, detail="It waited too long to be sent.")
UNBUILT = Outcome(Reason.OUR_FAULT, detail="Its request could not be built.")
_NO_RETRY = Verdict(None)
_LONGEST = timedelta(days=36500)  # A longer wait could overflow a date.


class Plan:
    """How to send to one subscription, as of one revision."""

    def __init__(self, settings: Settings) -> None:
        if settings.profile not in conf.profiles:
            raise LookupError(f"The profile {settings.profile!r} is not in WEBHOOKS['PROFILES'].")
        self.revision = settings.revision
        self.settings = settings
        self.profile = conf.profiles[settings.profile]
        tenant_key = original_key(settings.tenant_key)
        self.addressee = Addressee(settings.id, json.loads(settings.metadata), tenant_key)
        self.timeout, self.target = self.profile.timeout.total_seconds(), _target_of(settings)
        if self.profile.has_secret and not settings.secrets:
            raise LookupError(f"Subscription {settings.id} has no secret.")
        self.secrets = [decrypt(value) for value, _ in settings.secrets[:1]]
        for value, _ in settings.secrets[1:]:
            with suppress(MissingKey):  # Rotating is the way out of a lost encryption key.
                self.secrets.append(decrypt(value))
        self.expires = min([expiry for _, expiry in settings.secrets], default=inf)
        # For the event loop alone: the jobs that have yet to start, and how many are under way.
        self.waiting, self.active = deque[Job](), 0

    @classmethod
    def open(cls, settings: Settings) -> "Plan | str":
        """Or else the reason, for the operator."""
        try:
            return cls(settings)
        except Exception as error:
            is_ours = type(error) in (MissingKey, LookupError)
            return str(error) if is_ours else f"Subscription {settings.id}: {describe(error)}"


class Job:
    """Read by the dispatcher, sent by the event loop, and handed back to be recorded."""

    def __init__(self, plan: Plan, delivery: Due, read_at: float) -> None:
        self.plan, self.delivery, self.read_at = plan, delivery, read_at
        self.outcome, self.succeeded, self.verdict = UNSENT, False, _NO_RETRY
        self.trouble = ""  # A fault on our side, for the operator.
        self.started_at = self.duration = 0.0

    def build(self, now: float) -> tuple[Mapping[str, str], bytes] | None:
        """The signed headers and the body."""
        plan, due, second = self.plan, self.delivery, int(now)
        if now >= plan.expires:  # It is read again, without the secret that has expired.
            return None
        if due.payload is None and due.has_event:  # It was erased just now, with its event.
            return None
        self.started_at, data, due.payload = now, due.payload, None
        try:
            if data is None:
                raise LookupError("Its event no longer exists.")
            message = message_of(due.event_id, due.uuid, due.type, data, plan.addressee)
            body = plan.profile.body(message, second)
            return plan.profile.headers(message, body, plan.secrets, second), body
        except Exception as error:
            self.outcome = UNBUILT
            self._blame_profile("could not build a request", error)
            return None

    def fail(self, outcome: Outcome) -> None:
        """Decides what follows a failure: by the retry table alone, if the profile cannot."""
        self.outcome = outcome
        if outcome.reason is Reason.OUR_FAULT:
            self.trouble = outcome.detail
            return
        profile, ended = self.plan.profile, self.started_at + self.duration
        facts = self.delivery.failures + 1, outcome.status, outcome.retry_after, ended
        try:
            wait, pause, disable = profile.judge(*facts)
            self.verdict = Verdict(wait and min(wait, _LONGEST), min(pause, _LONGEST), disable)
        except Exception as error:
            self.verdict = Profile.judge(profile, *facts)
            self._blame_profile("could not judge a failed attempt", error)

    def _blame_profile(self, what: str, error: Exception) -> None:
        name, id_ = self.plan.settings.profile, self.plan.settings.id
        self.trouble = f"The profile {name!r} {what} of subscription {id_}: {describe(error)}"


def _target_of(settings: Settings) -> Target:
    pem, oauth2 = decrypt(settings.encrypted_client_certificate), decrypt(settings.encrypted_oauth2)
    named = AuthClass(conf.auth(settings.auth)) if settings.auth else None
    auth = OAuth2(json.loads(oauth2)) if oauth2 else named
    url, headers = decrypt(settings.encrypted_url), open_headers(settings.encrypted_headers)
    certificate = ClientCertificate(pem) if pem else None
    return Target(url, headers, certificate, auth, settings.tenant_id)
