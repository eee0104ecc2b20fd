"""The ways into the portal: the host's own login, or a link."""

from collections.abc import Callable
from functools import partial, wraps
from typing import Any

from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.utils.crypto import get_random_string
from django.utils.translation import gettext as _
from django.views.decorators.cache import cache_control
from django.views.decorators.csrf import csrf_exempt, csrf_protect
from django.views.decorators.debug import sensitive_post_parameters, sensitive_variables
from django.views.decorators.http import require_safe

from django_webhooks import access
from django_webhooks.panel.pages import Page
from django_webhooks.portal import brand, security
from django_webhooks.portal.logins import site_user, site_user_id
from django_webhooks.portal.mount import SESSION_COOKIE, PortalMount, frame_context, keep_session

View = Callable[..., HttpResponseBase]

# A random value by which the browser that opened a link is known when it asks again.
BROWSER_COOKIE = "webhooks_browser"


def portal_view(view: View) -> View:
    """Adds the portal's headers. The view does its own login and CSRF checks."""

    @wraps(view)
    @sensitive_post_parameters()
    @sensitive_variables()
    def protected(request: HttpRequest, **kwargs: Any) -> HttpResponseBase:
        response = view(request, **kwargs)
        return security.protect(response, response.get("Content-Security-Policy") or "")

    return login_not_required(csrf_exempt(protected))


def page_view(page: type[Page]) -> View:
    @portal_view
    def view(request: HttpRequest, **kwargs: Any) -> HttpResponseBase:
        session = request.COOKIES.get(SESSION_COOKIE, "")
        if session and (actor := access.session_actor(session, site_user_id(request))):
            if request.method not in ("GET", "HEAD") and not security.has_form_token(
                request, session
            ):
                return _door(request, _("This page is out of date"), "stale")
            return _serve(PortalMount(request, actor, session), page, request, **kwargs)
        if site_user(request):
            mount = PortalMount(request, access.user_actor(request.user, via="portal"))
            response = csrf_protect(partial(_serve, mount, page))(request, **kwargs)
        elif session or frame_context(request)["is_framed"]:
            response = _door(request, _("Your session has ended"), "ended")
        else:
            response = redirect_to_login(request.get_full_path())
        if session:
            keep_session(request, response, "")
        return response

    return view


def _serve(
    mount: PortalMount, page: type[Page], request: HttpRequest, **kwargs: Any
) -> HttpResponseBase:
    if not mount.tenant:
        return _door(request, _("You belong to no tenant yet. Ask the site's operator."), "")
    try:
        response = mount.serve(page, **kwargs)
    except PermissionDenied:
        response = _refusal(mount, _("Your role does not allow this"), 403)
    except Http404:
        response = _refusal(mount, _("This page does not exist"), 404)
    mount.save(response)
    return response


def _refusal(mount: PortalMount, title: str, status: int) -> HttpResponse:
    context = {**mount.context(), "title": title}
    return render(mount.request, "django_webhooks/portal/refusal.html", context, status=status)


def _door(
    request: HttpRequest, title: str, state: str, status: int = 403, **more: Any
) -> HttpResponse:
    """A page for someone who is not inside."""
    context = {**frame_context(request), "title": title, "state": state, **more}
    return render(request, "django_webhooks/portal/door.html", context, status=status)


@portal_view
def enter(request: HttpRequest) -> HttpResponseBase:
    """A GET spends nothing, since mail scanners follow links."""
    browser = request.COOKIES.get(BROWSER_COOKIE) or get_random_string(32)
    if request.method == "POST":
        response = _open_link(request, browser)
    else:
        response = _door(request, _("Manage your webhooks"), "enter", 200, login=site_user(request))
    # A POST from another site carries none of our cookies, and must not replace this one.
    if BROWSER_COOKIE not in request.COOKIES and response.status_code != 403:
        security.set_cookie(request, response, BROWSER_COOKIE, browser)
    return response


@sensitive_variables()
def _open_link(request: HttpRequest, browser: str) -> HttpResponse:
    token = request.POST.get("token", "").strip()
    earlier = request.COOKIES.get(SESSION_COOKIE, "")
    user_id = site_user_id(request)
    response = redirect("django_webhooks_portal:home")
    # Another site must not be able to put a visitor into a tenant of its choosing.
    is_ours = request.headers.get("Sec-Fetch-Site", "same-origin") == "same-origin"
    session = access.open_portal_link(token, browser, user_id) if is_ours else None
    if session:
        if earlier and earlier != session.secret:
            access.close_portal_session(earlier)
        keep_session(request, response, session.secret)
        return response
    is_inside = bool(earlier and access.session_actor(earlier, user_id))
    if token:
        return _door(request, _("This link no longer works"), "spent", is_inside=is_inside)
    return response if is_inside else _door(request, _("This link is incomplete"), "incomplete")


@login_not_required
@require_safe
@cache_control(max_age=300)
def theme(request: HttpRequest) -> HttpResponse:
    """The host's colour. A file of its own, since the policy allows no inline style."""
    return HttpResponse(brand.stylesheet(), content_type="text/css")
