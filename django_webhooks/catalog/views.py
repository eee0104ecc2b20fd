from django.http import Http404, HttpRequest, HttpResponse


def page(request: HttpRequest, profile: str) -> HttpResponse:
    raise Http404
