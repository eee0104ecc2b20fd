"""Guarded HTTPS: one deadline, public addresses only, no database and no settings."""

from django_webhooks.transport.headers import clean_headers
from django_webhooks.transport.outcome import Outcome, Phase, Reason
from django_webhooks.transport.sender import Sender
from django_webhooks.transport.target import Target
from django_webhooks.transport.urls import clean_url, mask_url, origin

__all__ = [
    "Outcome",
    "Phase",
    "Reason",
    "Sender",
    "Target",
    "clean_headers",
    "clean_url",
    "mask_url",
    "origin",
]
