"""Runs a type's serializer, so that its result does not depend on who made the change."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any
from urllib.parse import urlsplit

from django.apps import apps
from django.conf import settings
from django.http import HttpRequest
from django.utils import timezone, translation
from rest_framework.serializers import BaseSerializer, Serializer

from django_webhooks.conf import conf

# Overriding one of these changes nothing about how a serializer or a field is built.
_HARMLESS = {
    *("validate", "create", "update", "save", "to_internal_value", "run_validation"),
    *("__dict__", "__weakref__", "__class_getitem__"),
}
# A plain field is made before it has a context, and has no fields of its own to change.
_IN_A_FIELD = {"__init__", "to_representation", "get_attribute"}


@contextmanager
def site_locale() -> Iterator[None]:
    with ExitStack() as overrides:
        if translation.get_language() != settings.LANGUAGE_CODE:
            overrides.enter_context(translation.override(settings.LANGUAGE_CODE))
        if timezone.get_current_timezone() is not timezone.get_default_timezone():
            overrides.enter_context(timezone.override(None))
        yield


def context_of(own: Mapping[str, Any]) -> dict[str, Any]:
    # With no request, DRF's hyperlinks are relative, rather than an error.
    request = SiteRequest(base_url) if (base_url := conf.base_url) else None
    return {"request": request, "tenant": None, "previous": {}, "signal": {}, **own}


def serialize(serializer: type[Any], instance: Any, context: Mapping[str, Any]) -> Any:
    """Building a serializer's fields costs far more than using them, so it is kept where safe."""
    spare = _spare[serializer]
    try:
        built = spare.pop()
    except IndexError:
        built = _Built(serializer(instance, context=context_of(context)))
    else:
        built.serializer.instance = instance
        built.serializer.context.update(context_of(context))
    data = built.serializer.to_representation(instance)
    if built.release():
        spare.append(built)
    return data


class _Built:
    def __init__(self, serializer: Any) -> None:
        self.serializer = serializer
        parts = list(_parts_of(serializer))
        self._is_static = all(is_static(part) for part in parts)
        self._own = [part for part in parts if self._is_static and not _is_drfs(type(part))]
        self._state = self._read_state()

    def release(self) -> bool:
        """Forgets the object. False if anything else remains, which the next could be shown."""
        if self._is_static:
            self.serializer.instance = None
            self.serializer.context.clear()
        return self._is_static and self._state == self._read_state()

    def _read_state(self) -> list[Any]:
        return [(_children_of(part), len(vars(part))) for part in self._own]


_spare: dict[type[Any], list[_Built]] = defaultdict(list)


def item_of(field: Any) -> Any:
    """The field of a list's items, or else the field itself."""
    return next(iter(_children_of(field)), field) if not isinstance(field, Serializer) else field


def _parts_of(field: Any) -> Iterator[Any]:
    yield field
    # One that builds its own fields may nest itself without end.
    if is_static(field):
        for child in _children_of(field):
            yield from _parts_of(child)


def _children_of(field: Any) -> list[Any]:
    if isinstance(field, Serializer):
        return list(field.fields.values())
    child = getattr(field, "child", getattr(field, "child_relation", None))
    return [] if child is None else [child]


def is_static(field: object) -> bool:
    """Whether only DRF's own code builds it, which looks at neither the object nor the context."""
    cls: type = type(field)
    return _is_static(cls)


@cache
def _is_static(cls: type) -> bool:
    drf = [base for base in cls.__mro__ if _is_drfs(base)]
    overridden = {
        name
        for base in cls.__mro__[:-1]
        if base not in drf
        for name, value in vars(base).items()
        if hasattr(value, "__get__") and any(name in vars(theirs) for theirs in drf)
    }
    allowed = _HARMLESS | (set() if issubclass(cls, BaseSerializer) else _IN_A_FIELD)
    return bool(drf) and overridden <= allowed


def _is_drfs(cls: type[Any]) -> bool:
    return cls.__module__.startswith("rest_framework.")


class SiteRequest(HttpRequest):
    """An anonymous request to `BASE_URL`, from which DRF makes absolute URLs."""

    def __init__(self, base_url: str) -> None:
        super().__init__()
        self._origin = urlsplit(base_url)
        self.method, self.path, self.query_params = "GET", "/", self.GET
        if apps.is_installed("django.contrib.auth"):
            from django.contrib.auth.models import AnonymousUser

            self.user = AnonymousUser()

    @property
    def scheme(self) -> str:
        return self._origin.scheme

    def get_host(self) -> str:
        return self._origin.netloc
