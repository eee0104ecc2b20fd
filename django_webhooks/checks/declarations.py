"""Event types that could reach nobody, and emails that could not be written."""

from typing import Any

from django.core import checks
from django.template import TemplateDoesNotExist
from django.template.loader import get_template

from django_webhooks import registry
from django_webhooks.checks.setting import is_valid
from django_webhooks.conf import conf
from django_webhooks.maintenance import emails


def check_event_types(**kwargs: Any) -> list[checks.CheckMessage]:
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
