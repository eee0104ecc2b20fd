"""What a wire contract must define, and the rules common to all of them."""

import re
import time
from abc import ABC, abstractmethod
from base64 import b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cached_property, lru_cache
from secrets import token_bytes, token_hex
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from django.utils.translation import gettext as _

from django_webhooks.profiles import ed25519
from django_webhooks.profiles.envelope import Schema
from django_webhooks.profiles.signing import (
    TOLERANCE,
    Claim,
    InvalidSignature,
    SignatureScheme,
    require_fresh,
    require_match,
)

if TYPE_CHECKING:
    from django_stubs_ext import StrOrPromise

ZERO = timedelta(0)
MIN_SECRET_LENGTH, MAX_SECRET_LENGTH = 12, 512

_BRAND = re.compile(r"[A-Za-z0-9]+(-[A-Za-z0-9]+)*")


class Message(NamedTuple):
    """One event on its way to one subscription."""

    event_id: str
    delivery_id: str
    type: str
    created_at: float  # Unix time
    data: bytes  # a JSON object in UTF-8
    subscription_id: int | None = None
    metadata: Mapping[str, Any] = MappingProxyType({})  # the subscription's
    tenant: str = ""  # its key
    label: "StrOrPromise" = ""  # the event type's


class Verdict(NamedTuple):
    """What follows a failed attempt."""

    retry_in: timedelta | None  # None when the attempts are exhausted
    pause: timedelta = ZERO  # how long to send nothing at all to the endpoint
    disable: bool = False


@dataclass(frozen=True, kw_only=True)
class Profile(ABC):
    """One wire contract: envelope, headers, signature, timeout, retries and disable rule."""

    timeout: timedelta
    retry_delays: Sequence[timedelta]  # kept as a tuple
    disable_after_failures: int | None = None
    disable_after: timedelta | None = None
    warn_after: timedelta = timedelta(minutes=1)
    secret_overlap: timedelta = ZERO
    label: "StrOrPromise" = field(default="", compare=False, repr=False)
    description: "StrOrPromise" = field(default="", compare=False, repr=False)

    exhausted_state: ClassVar[str] = "failed"
    polling: ClassVar[bool] = True
    poll_acknowledges_other_types: ClassVar[bool] = False
    secret_per_tenant: ClassVar[bool] = False
    rotates_with_url: ClassVar[bool] = False
    accepts_any_data: ClassVar[bool] = True
    sends_many_signatures: ClassVar[bool] = False
    has_secret: ClassVar[bool] = True
    signs_with_client_secret: ClassVar[bool] = False
    rate_limit: ClassVar[int | None] = None  # requests per second that the receiver allows
    header_meanings: ClassVar[Mapping[str, "StrOrPromise"]] = {}  # for the guide

    def __post_init__(self) -> None:
        for name in ("label", "description"):
            # Without the keyword, the subclass's attribute applies. A lazy text is not evaluated.
            if isinstance(text := vars(self).get(name), str) and not text:
                del vars(self)[name]
        if self.has_secret and type(self).headers is Profile.headers and not self.signature_scheme:
            raise TypeError(
                f"{type(self).__name__} needs a signature_scheme, or its own headers()."
            )
        if not isinstance(self.retry_delays, Sequence) or isinstance(self.retry_delays, str):
            raise TypeError("retry_delays must be a list or tuple of timedeltas.")
        object.__setattr__(self, "retry_delays", tuple(self.retry_delays))
        for index, delay in enumerate(self.retry_delays):
            _check_duration(f"retry_delays[{index}]", delay, may_be_zero=True)
        _check_duration("timeout", self.timeout)
        _check_duration("warn_after", self.warn_after, may_be_zero=True)
        _check_duration("secret_overlap", self.secret_overlap, may_be_zero=True)
        if self.disable_after is not None:
            _check_duration("disable_after", self.disable_after)
        if self.disable_after_failures is not None:
            if type(self.disable_after_failures) is not int:
                raise TypeError("disable_after_failures must be an integer or None.")
            if self.disable_after_failures < 1:
                raise ValueError("disable_after_failures must be at least 1; None means never.")
        if self.secret_overlap and not self.sends_many_signatures:
            raise ValueError(
                f"secret_overlap must be zero: {type(self).__name__} receivers read one signature."
            )

    @property
    def max_attempts(self) -> int:
        return len(self.retry_delays) + 1

    @cached_property
    def signature_scheme(self) -> SignatureScheme | None:
        """None for a profile that signs in its own `headers` and `claim`, or not at all."""
        return None

    @property
    def signature_header(self) -> str:
        return self.signature_scheme.header if self.signature_scheme else ""

    @property
    def has_public_key(self) -> bool:
        return self.signature_scheme is not None and self.signature_scheme.algorithm == "ed25519"

    @property
    def header_names(self) -> tuple[str, ...]:
        """Every header that the contract sends."""
        blank = Message(event_id="", delivery_id="", type="", created_at=0, data=b"{}")
        return tuple(self.headers(blank, b"", [self.new_secret()], 0))

    def new_secret(self) -> str:
        if self.has_public_key:
            return ed25519.new_private_key()
        scheme = self.signature_scheme
        if scheme and scheme.base64_key:
            return scheme.secret_prefix + b64encode(token_bytes(32)).decode()
        return (scheme.secret_prefix if scheme else "") + token_hex(32)

    def clean_secret(self, text: str) -> str:
        """Return an existing secret as it is to be stored, or raise ValueError with the cause."""
        secret, scheme = text.strip().removeprefix("\ufeff").strip(), self.signature_scheme
        if not self.has_secret:
            raise ValueError(_("This profile has no secret."))
        if not MIN_SECRET_LENGTH <= len(secret) <= MAX_SECRET_LENGTH or not secret.isprintable():
            message = _("A secret has %(least)d to %(most)d printable characters.")
            raise ValueError(message % {"least": MIN_SECRET_LENGTH, "most": MAX_SECRET_LENGTH})
        try:
            if self.has_public_key:
                return ed25519.clean_private_key(secret)
            if scheme:
                scheme.key(secret)
        except ValueError:
            prefix = scheme.secret_prefix if scheme else ""
            raise ValueError(
                _("This profile takes a key of the form %s<base64>.") % prefix
            ) from None
        return secret

    def public_key(self, secret: str) -> str | None:
        return ed25519.public_key(secret) if self.has_public_key else None

    def receiver_key(self, secret: str) -> str:
        """Return what a receiver verifies with. A private key is never handed out."""
        return self.public_key(secret) or secret

    def complete_url(self, url: str) -> str:
        """Return a subscription's valid URL with whatever the receiver needs added to it."""
        return url

    def check_type(self, name: str) -> None:  # noqa: B027
        """Raise ValueError unless the contract can carry a type of this name. Any does here."""

    def check(self, event_type: str, data: Mapping[str, Any]) -> None:  # noqa: B027
        """Raise InvalidEventData unless the decoded JSON fits the envelope. Any does here."""

    def data_schema(self, event_type: str) -> Schema | None:
        """Return what check() accepts as a JSON Schema for the docs, or None if any data fits."""
        return None

    def test_event(self) -> tuple[str, dict[str, Any]]:
        """Return the type and data of an event that no receiver can take for a real one."""
        return "webhook.test", {"test": True}

    @abstractmethod
    def body(self, message: Message, now: int) -> bytes:
        """Return the request body of an attempt made at `now`."""

    def body_schema(self, event_type: str, data: Schema) -> Schema | None:
        """Return the JSON Schema of body() for the docs, given that of the event's data."""
        return None

    def headers(
        self, message: Message, body: bytes, secrets: Sequence[str], now: int
    ) -> dict[str, str]:
        """Return the signed headers of an attempt. The newest secret comes first."""
        scheme = self.signature_scheme
        signing = secrets if self.sends_many_signatures else secrets[:1]
        signed = scheme.headers(message.event_id, body, signing, now) if scheme else {}
        return {"Content-Type": "application/json", **signed}

    def claim(self, body: bytes, headers: Mapping[str, str], secret: str) -> Claim:
        """Read a received request's signatures and compute the one it should carry."""
        if self.signature_scheme is None:
            raise InvalidSignature(f"{type(self).__name__} has no signature to check.")
        return self.signature_scheme.claim(body, headers, secret)

    def verify(
        self,
        body: bytes,
        headers: Mapping[str, str],
        secret: str,
        *,
        now: float | None = None,
        tolerance: timedelta = TOLERANCE,
    ) -> None:
        """Raise InvalidSignature unless the request is recent and signed with this secret."""
        if not secret or secret.isspace():
            raise InvalidSignature("There is no secret to verify with.")
        claim = self.claim(body, headers, secret.strip())
        if claim.timestamp is not None:
            require_fresh(claim.timestamp, now, tolerance)
        require_match(claim.expected, claim.signatures)

    def verify_any(
        self,
        body: bytes,
        headers: Mapping[str, str],
        secrets: str | Sequence[str] | None,
        *,
        tolerance: timedelta = TOLERANCE,
    ) -> None:
        """Like verify(), for a receiver that accepts several secrets during a rotation."""
        candidates = [secrets] if isinstance(secrets, str) else secrets or ()
        refusals = []
        for secret in [secret for secret in candidates if secret] or [""]:
            try:
                return self.verify(body, headers, secret, tolerance=tolerance)
            except InvalidSignature as refusal:
                refusals.append(refusal)
        raise refusals[0]

    def judge(self, failures: int, status: int | None, retry_after: str, now: float) -> Verdict:
        """Decide what follows a failed attempt. `failures` counts that attempt too."""
        return Verdict(self.retry_delays[failures - 1] if failures < self.max_attempts else None)


def utc_text(unix_time: float) -> str:
    return _second_as_text(int(unix_time)) + "Z"


def utc_text_with_milliseconds(unix_time: float) -> str:
    second, milliseconds = divmod(round(unix_time * 1000), 1000)
    return f"{_second_as_text(second)}.{str(milliseconds).zfill(3)}Z"


@lru_cache(maxsize=256)
def _second_as_text(second: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(second))


def check_brand(brand: str, keyword: str = "brand") -> None:
    if not isinstance(brand, str) or not _BRAND.fullmatch(brand):
        raise ValueError(
            f"{keyword} goes into header names: use ASCII letters, digits and '-', not {brand!r}."
        )


def _check_duration(name: str, value: object, *, may_be_zero: bool = False) -> None:
    if not isinstance(value, timedelta):
        raise TypeError(f"{name} must be a timedelta, not {type(value).__name__}.")
    if value < ZERO or (value == ZERO and not may_be_zero):
        raise ValueError(f"{name} must be {'zero or more' if may_be_zero else 'more than zero'}.")
