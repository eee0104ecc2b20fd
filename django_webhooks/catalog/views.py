from django.contrib.auth.decorators import login_not_required
from django.http import Http404, HttpRequest, HttpResponse
from django.utils.translation import get_language_from_request
from django.views.decorators.http import require_safe
from django.views.decorators.vary import vary_on_headers

from django_webhooks.catalog.page import language_for, render_page
from django_webhooks.conf import conf

# The page has its styles inline, and neither runs nor loads anything.
POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'self'"


@login_not_required
@require_safe
@vary_on_headers("Accept-Language", "Cookie")
def page(request: HttpRequest, profile: str) -> HttpResponse:
    if profile not in conf.profiles:
        raise Http404
    usual = getattr(request, "LANGUAGE_CODE", None) or get_language_from_request(request)
    language = language_for(request.GET.get("lang")) or language_for(usual) or "en"
    origin = conf.base_url or f"{request.scheme}://{request.get_host()}"
    return HttpResponse(
        render_page(profile, language, origin=origin, served=True),
        headers={"Content-Language": language, "Content-Security-Policy": POLICY},
    )
