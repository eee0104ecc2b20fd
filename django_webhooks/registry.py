"""The event types that the host has declared."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Any

from django.core.exceptions import ImproperlyConfigured

from django_webhooks.conf import conf

if TYPE_CHECKING:
    from django.db.models import Model
    from django_stubs_ext import StrOrPromise
    from rest_framework.serializers import BaseSerializer

# Names travel in headers and in query strings.
NAME = re.compile(r"[A-Za-z0-9_.-]{1,100}")
VERSION = re.compile(r"[A-Za-z0-9_.-]{1,40}")

# A path of attributes or keys into an event's data, or a function of that data.
Locator = str | Callable[[Any], Any]


@dataclass(frozen=True, eq=False)
class Declaration:
    """What a host says of an event type. `EventType` adds the verbs."""

    name: str
    label: "StrOrPromise" = ""
    _: KW_ONLY
    serializer: "type[BaseSerializer[Any]] | None" = None
    tenant: Locator | None = None
    subject: Locator | None = None
    about: Locator | None = None
    profiles: Sequence[str] | None = None
    example: Mapping[str, Any] | None = None
    # The serializer of each payload version, oldest first. Empty for a type that has none.
    versions: "Mapping[str, type[BaseSerializer[Any]]]" = field(default_factory=dict, init=False)
    # The models that `emit_on` has bound it to.
    senders: "list[type[Model]]" = field(default_factory=list, init=False)

    def __post_init__(self) -> None:
        if not NAME.fullmatch(self.name):
            raise ImproperlyConfigured(
                f"Event type {self.name!r} must be 1 to 100 letters, digits, dots, _ or -."
            )
        if isinstance(self.profiles, str):
            raise ImproperlyConfigured(f"{self.name}: profiles must be a list of names.")
        if isinstance(self.serializer, Mapping):
            self._take_versions(self.serializer)
        if find(self.name):
            raise ImproperlyConfigured(f"Event type {self.name!r} is already declared.")
        for name in self.profiles or ():
            if name in conf.profiles:
                conf.profiles[name].check_type(self.name)
        declarations[self.name] = self

    def _take_versions(self, versions: Mapping[Any, Any]) -> None:
        if not versions or not all(isinstance(v, str) and VERSION.fullmatch(v) for v in versions):
            raise ImproperlyConfigured(
                f"{self.name}: a version is a string of 1 to 40 letters, digits, dots, _ or -."
            )
        vars(self).update(versions=dict(versions), serializer=list(versions.values())[-1])

    def serializer_for(self, version: str | None) -> "type[BaseSerializer[Any]] | None":
        """The newest, if the type has no such version."""
        return self.versions.get(version or "", self.serializer)

    def is_carried_by(self, profile: str) -> bool:
        return self.fits(
            profile, profile in conf.profiles and conf.profiles[profile].accepts_any_data
        )

    def fits(self, profile: str, accepts_any_data: bool) -> bool:
        return accepts_any_data if self.profiles is None else profile in self.profiles


declarations: dict[str, Declaration] = {}


def find(name: str) -> Declaration | None:
    """The type that a person means by this name, whatever its case."""
    wanted = name.strip().lower()
    return next((type_ for type_ in declarations.values() if type_.name.lower() == wanted), None)


def require(pattern: str) -> None:
    if not any(matches(name, [pattern]) for name in declarations):
        raise LookupError(f"No event type like {pattern!r} is declared.")


def carried_by(profile: str) -> list[Declaration]:
    return [type_ for type_ in declarations.values() if type_.is_carried_by(profile)]


def names_fitting(profile: str, accepts_any_data: bool) -> list[str]:
    """The types that a subscription can take, even if its profile has left the settings."""
    return [name for name, type_ in declarations.items() if type_.fits(profile, accepts_any_data)]


def matches(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name.lower(), pattern.lower()) for pattern in patterns)
