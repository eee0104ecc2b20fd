"""What this site offers each of its two kinds of customer."""

from django_webhooks.models import Tenant


def profiles_for(tenant: Tenant) -> list[str]:
    """The first is the default. A store has no use for a newsroom's events, nor the reverse."""
    if tenant.key.startswith("restaurant.store:"):
        return ["meupedido"]
    return ["typedit", "standard", "slack", "discord", "teams"]
