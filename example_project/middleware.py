from django.http import HttpRequest
from django.middleware.locale import LocaleMiddleware


class SiteLanguageMiddleware(LocaleMiddleware):
    """The language cookie or else LANGUAGE_CODE, whatever the browser prefers."""

    def process_request(self, request: HttpRequest) -> None:
        request.META.pop("HTTP_ACCEPT_LANGUAGE", None)
        super().process_request(request)
