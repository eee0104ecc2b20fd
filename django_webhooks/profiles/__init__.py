"""Wire contracts. Nothing here needs settings or a database, so settings.py can import it."""

from django_webhooks.profiles.base import Message, Profile, Verdict
from django_webhooks.profiles.discord import Discord
from django_webhooks.profiles.meupedido import MeuPedido
from django_webhooks.profiles.open_delivery import OpenDelivery
from django_webhooks.profiles.signing import Claim, InvalidSignature, SignatureScheme
from django_webhooks.profiles.slack import Slack
from django_webhooks.profiles.standard import Standard
from django_webhooks.profiles.teams import Teams
from django_webhooks.profiles.typedit import Typedit

__all__ = [
    "Claim",
    "Discord",
    "InvalidSignature",
    "Message",
    "MeuPedido",
    "OpenDelivery",
    "Profile",
    "SignatureScheme",
    "Slack",
    "Standard",
    "Teams",
    "Typedit",
    "Verdict",
]
