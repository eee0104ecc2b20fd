"""Ties a link's session to the site's own login: a later login or logout ends it."""

from typing import Any

from django.contrib.auth.signals import user_logged_in, user_logged_out
from django.dispatch import receiver
from django.http import HttpRequest

from django_webhooks.access import portal_links

# The session's own cookie reaches only the portal. This one reaches the login and logout views
# too. It holds the session's hash, with which the session can be ended but not used.
MARK_COOKIE = "webhooks_session_mark"


def site_user(request: HttpRequest) -> Any:
    """None if nobody is logged in. A site that only gives out links may have no logins at all."""
    user = getattr(request, "user", None)
    return user if user and user.is_authenticated else None


def site_user_id(request: HttpRequest) -> str:
    """Shows a change of user that sends no signal, such as a login that expires."""
    user = site_user(request)
    return str(user.pk) if user else ""


@receiver([user_logged_in, user_logged_out])
def _end_session(request: HttpRequest | None = None, **kwargs: Any) -> None:
    mark = getattr(request, "COOKIES", {}).get(MARK_COOKIE, "")
    if mark.isalnum():
        portal_links.close_session_by_hash(mark)
