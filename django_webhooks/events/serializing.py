"""Runs a type's serializer, so that its result does not depend on who made the change."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any
from urllib.parse import urlsplit

from django.apps import apps
from django.conf import settings
from django.http import HttpRequest
from django.utils import timezone, translation
from rest_framework.serializers import Serializer

from django_webhooks.conf import conf


@contextmanager
def site_locale() -> Iterator[None]:
    with ExitStack() as overrides:
        if translation.get_language() != settings.LANGUAGE_CODE:
            overrides.enter_context(translation.override(settings.LANGUAGE_CODE))
        if timezone.get_current_timezone() is not timezone.get_default_timezone():
            overrides.enter_context(timezone.override(None))
        yield


def context_of(own: Mapping[str, Any]) -> dict[str, Any]:
    # With no request, DRF's hyperlinks are relative, rather than an error.
    request = SiteRequest(base_url) if (base_url := conf.base_url) else None
    return {"request": request, "tenant": None, "previous": {}, "signal": {}, **own}


def serialize(serializer: type[Any], instance: Any, context: Mapping[str, Any]) -> Any:
    """Each payload gets a new serializer: a used one may remember another tenant's data."""
    return serializer(instance, context=context_of(context)).to_representation(instance)


def item_of(field: Any) -> Any:
    """The field of a list's items, or else the field itself."""
    if isinstance(field, Serializer):
        return field
    return getattr(field, "child", getattr(field, "child_relation", field))


class SiteRequest(HttpRequest):
    """An anonymous request to `BASE_URL`, from which DRF makes absolute URLs."""

    def __init__(self, base_url: str) -> None:
        super().__init__()
        self._origin = urlsplit(base_url)
        self.method, self.path, self.query_params = "GET", "/", self.GET
        if apps.is_installed("django.contrib.auth"):
            from django.contrib.auth.models import AnonymousUser

            self.user = AnonymousUser()

    @property
    def scheme(self) -> str:
        return self._origin.scheme

    def get_host(self) -> str:
        return self._origin.netloc
