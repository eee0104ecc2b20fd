from django_webhooks.events.types import EventType

__all__ = ["EventType"]
