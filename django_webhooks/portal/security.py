"""The portal's headers, cookies and protection against forged forms."""

from urllib.parse import urlsplit

from django.conf import settings
from django.core import signing
from django.http import HttpRequest, HttpResponseBase
from django.templatetags.static import static
from django.urls import reverse
from django.utils.cache import add_never_cache_headers
from django.utils.crypto import get_random_string

from django_webhooks.conf import conf


def frame_ancestors() -> list[str]:
    return [origin.strip().rstrip("/") for origin in conf.portal.get("FRAME_ANCESTORS") or ()]


def protect(response: HttpResponseBase, policy: str = "") -> HttpResponseBase:
    """`policy` is for a page that brings its own. It must not name `frame-ancestors`."""
    ancestors = " ".join(frame_ancestors()) or "'none'"
    response["Content-Security-Policy"] = f"{policy or _policy()}; frame-ancestors {ancestors}"
    response["Referrer-Policy"] = "same-origin"
    # X-Frame-Options cannot list origins, so the policy alone decides.
    response.xframe_options_exempt = True  # type: ignore[attr-defined]
    add_never_cache_headers(response)
    return response


def _policy() -> str:
    files = urlsplit(static("django_webhooks/panel.css"))
    own = f"'self' {files.scheme or 'https'}://{files.netloc}" if files.netloc else "'self'"
    return (
        f"default-src 'none'; script-src {own}; style-src {own}; font-src {own}; "
        f"img-src {own} data:; connect-src 'self'; form-action 'self'; base-uri 'none'"
    )


def set_cookie(
    request: HttpRequest,
    response: HttpResponseBase,
    name: str,
    value: str,
    *,
    whole_site: bool = False,
) -> None:
    """Only the portal's URLs get it, unless `whole_site`. An empty value deletes it."""
    secure = request.is_secure() or settings.SESSION_COOKIE_SECURE
    response.set_cookie(
        name,
        value,
        max_age=None if value else 0,
        path="/" if whole_site else reverse("django_webhooks_portal:home"),
        domain=settings.SESSION_COOKIE_DOMAIN if whole_site else None,
        secure=secure,
        httponly=True,
        samesite="Lax",
    )
    if secure and set(frame_ancestors()) - {"'self'"}:
        # A frame on another site keeps only partitioned cookies, which `set_cookie` cannot make.
        response.cookies[name]["samesite"] = "None; Partitioned"


def form_token(session: str) -> str:
    """Stands in for Django's CSRF token, whose cookie a frame on another site does not get."""
    return _signer(session).sign(get_random_string(12))


def has_form_token(request: HttpRequest, session: str) -> bool:
    try:
        _signer(session).unsign(request.POST.get("csrfmiddlewaretoken", ""))
    except signing.BadSignature:
        return False
    return True


def _signer(session: str) -> signing.Signer:
    return signing.Signer(salt=f"django_webhooks.portal.form:{session}")
