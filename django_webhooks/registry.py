"""The event types that the host has declared."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Any

from django.core.exceptions import ImproperlyConfigured

from django_webhooks.conf import conf

if TYPE_CHECKING:
    from django_stubs_ext import StrOrPromise
    from rest_framework.serializers import BaseSerializer

# Names travel in headers and in query strings.
NAME = re.compile(r"[A-Za-z0-9_.-]{1,100}")


@dataclass(frozen=True, eq=False)
class Declaration:
    """What the panel, the API and the docs know about an event type."""

    name: str
    label: "StrOrPromise" = ""
    _: KW_ONLY
    serializer: "type[BaseSerializer[Any]] | None" = None
    profiles: Sequence[str] | None = None
    example: Mapping[str, Any] | None = None

    def __post_init__(self) -> None:
        if not NAME.fullmatch(self.name):
            raise ImproperlyConfigured(
                f"Event type {self.name!r} must be 1 to 100 letters, digits, dots, _ or -."
            )
        if isinstance(self.profiles, str):
            raise ImproperlyConfigured(f"{self.name}: profiles must be a list of names.")
        if find(self.name):
            raise ImproperlyConfigured(f"Event type {self.name!r} is already declared.")
        for name in self.profiles or ():
            if name in conf.profiles:
                conf.profiles[name].check_type(self.name)
        declarations[self.name] = self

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


def carried_by(profile: str) -> list[Declaration]:
    return [type_ for type_ in declarations.values() if type_.is_carried_by(profile)]


def matches(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name.lower(), pattern.lower()) for pattern in patterns)
