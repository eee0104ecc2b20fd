"""Who may use the panel and the API, and the record of what they did."""

from django_webhooks.access.roles import ROLES, grant, group_for, members_of

__all__ = ["ROLES", "grant", "group_for", "members_of"]
