"""Event types that could reach nobody or would send broken links, and missing email templates."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

from django.core import checks
from django.core.files.storage import default_storage
from django.template import TemplateDoesNotExist
from django.template.loader import get_template
from rest_framework.serializers import FileField, HyperlinkedRelatedField
from rest_framework.settings import api_settings

from django_webhooks import registry
from django_webhooks.checks.setting import is_valid
from django_webhooks.conf import conf
from django_webhooks.events import bindings, paths, serializing
from django_webhooks.worker import emails


def check_event_types(**kwargs: Any) -> list[checks.CheckMessage]:
    return [*_profile_problems(), *_binding_problems(), *_relative_urls()]


def _profile_problems() -> list[checks.CheckMessage]:
    if not is_valid("PROFILES"):
        return []
    found: list[checks.CheckMessage] = []
    for type_ in registry.declarations.values():
        if unknown := [name for name in type_.profiles or () if name not in conf.profiles]:
            found.append(
                # Not an error, which would stop the cluster and so the other profiles too.
                checks.Warning(
                    f"Event type {type_.name!r} names the unknown profile {unknown[0]!r}.",
                    f"Add it to WEBHOOKS['PROFILES'], or use one of: {', '.join(conf.profiles)}.",
                    id="django_webhooks.W030",
                )
            )
        elif not any(map(type_.is_carried_by, conf.profiles)):
            found.append(
                checks.Warning(
                    f"No profile carries the event type {type_.name!r}, so it is never sent.",
                    "Name one in its `profiles`, or add a profile that accepts any data.",
                    id="django_webhooks.W031",
                )
            )
    return found


def _binding_problems() -> Iterator[checks.CheckMessage]:
    for problem in bindings.problems():
        yield checks.Warning(problem, "Bind a model that has rows.", id="django_webhooks.W033")


def _relative_urls() -> Iterator[checks.CheckMessage]:
    if not is_valid("BASE_URL") or conf.base_url:
        return
    for type_ in registry.declarations.values():
        if relative := [path for path, field in paths.fields_of(type_) if _needs_origin(field)]:
            yield checks.Warning(
                f"Event type {type_.name!r} sends {relative[0]!r} as a relative URL, which a "
                "receiver cannot open.",
                "Set WEBHOOKS['BASE_URL'] to the site's public origin.",
                id="django_webhooks.W034",
            )


def _needs_origin(field: Any) -> bool:
    item = serializing.item_of(field)
    if not isinstance(item, FileField):
        return isinstance(item, HyperlinkedRelatedField)
    model = getattr(getattr(field.parent, "Meta", None), "model", None)
    column = getattr(getattr(model, field.source, None), "field", None)
    storage = getattr(column, "storage", default_storage)
    # Storages that keep files elsewhere have no `base_url`, and make absolute URLs themselves.
    is_local = not urlsplit(getattr(storage, "base_url", "//elsewhere") or "").netloc
    return is_local and getattr(item, "use_url", api_settings.UPLOADED_FILES_USE_URL)


def check_templates(**kwargs: Any) -> list[checks.CheckMessage]:
    try:
        get_template(f"{emails.TEMPLATES}/failing.txt")
    except TemplateDoesNotExist:
        return [
            checks.Warning(
                "The email templates cannot be found, so no contact would be warned of failures.",
                "Add a DjangoTemplates backend with 'APP_DIRS': True to TEMPLATES.",
                id="django_webhooks.W032",
            )
        ]
    return []
