"""Guarded HTTPS: one deadline, public addresses only, no database and no settings."""

from django_webhooks.transport.outcome import Outcome, Phase, Reason
from django_webhooks.transport.sender import Sender
from django_webhooks.transport.target import Target

__all__ = ["Outcome", "Phase", "Reason", "Sender", "Target"]
