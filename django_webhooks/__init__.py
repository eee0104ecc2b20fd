"""Signed webhooks that are never lost."""

from importlib import import_module
from typing import TYPE_CHECKING

from django_webhooks.encoding import InvalidEventData

if TYPE_CHECKING:
    from django_webhooks.events import EventType
    from django_webhooks.events.bindings import watching
    from django_webhooks.events.fields import ChangesField
    from django_webhooks.events.muting import muted
    from django_webhooks.subscriptions import subscribe

__all__ = ["ChangesField", "EventType", "InvalidEventData", "muted", "subscribe", "watching"]

# These need the models, which cannot be imported while Django reads settings.
_HOMES = {
    "ChangesField": "events.fields",
    "EventType": "events",
    "muted": "events.muting",
    "subscribe": "subscriptions",
    "watching": "events.bindings",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
