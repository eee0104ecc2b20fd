"""Many subscriptions at once, from rows whose cells may all be text."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from django.apps import apps
from django.core.exceptions import ValidationError
from django.views.decorators.debug import sensitive_variables

from django_webhooks import tenants
from django_webhooks.conf import conf
from django_webhooks.models import Subscription, Tenant
from django_webhooks.subscriptions import creating, validation
from django_webhooks.subscriptions.creating import Draft, Subscribed
from django_webhooks.subscriptions.errors import Errors
from django_webhooks.tenants.keys import unsaved
from django_webhooks.tenants.names import host_objects

COLUMNS = ("tenant", "profile", "secret", "external_id", "paused", *validation.COLUMNS)
BATCH = 500
YES = {"true", "t", "yes", "y", "on", "1", "sim", "verdadeiro"}
NO = {"false", "f", "no", "n", "off", "0", "não", "nao", "falso"}


@sensitive_variables()
def draft(cells: Mapping[str, Any], defaults: Mapping[str, Any]) -> Draft:
    """Validates a row. An empty cell takes the default. Names are not looked up in the DNS."""
    errors, options = Errors(), dict(defaults)
    for name, cell in cells.items():
        value = cell.strip() if isinstance(cell, str) else cell
        if value not in (None, ""):
            with errors.of(name):
                options[name] = READERS[name](value)
    tenant, paused = options.pop("tenant", None), options.pop("paused", False)
    if tenant is None and "tenant" in cells:
        errors.setdefault("tenant", ValidationError("It is empty. Fill it in, or give --tenant."))
    try:
        tenants.key_of(tenant)
    except ValueError as error:
        errors["tenant"], tenant = ValidationError(str(error)), None
    new = creating.draft(tenant, list(conf.profiles), resolve=False, **options)
    new.errors.update(errors)
    return replace(new, paused=paused)


def check_together(drafts: Sequence[Draft]) -> None:
    """Adds the errors that one row cannot show: a repeat, or a tenant that does not exist."""
    objects = host_objects({new.tenant.key for new in drafts})
    seen = set()
    for new in drafts:
        if found := objects.get(new.tenant.key):
            new.tenant.name = unsaved(found).name
        elif new.tenant.key in objects:
            new.errors["tenant"] = ValidationError(f"There is no {new.tenant.key}.")
        elif _names_a_model(new.tenant.key):
            message = "A key is the model's label in lower case, a colon and the primary key."
            new.errors["tenant"] = ValidationError(message)
        own = new.subscription
        key = own.external_digest or _identity(new.tenant, own)
        if key in seen and own.external_id:
            new.errors["external_id"] = ValidationError("An earlier row of this tenant has it too.")
        elif key in seen and not new.errors:
            message = "An earlier row would get the same requests. Remove one, or give each an id."
            new.errors["external_id"] = ValidationError(message)
        seen.add(key)


def _names_a_model(key: str) -> bool:
    label, colon, _ = key.partition(":")
    try:
        return bool(colon and apps.get_model(label.strip().lower()))
    except (LookupError, ValueError):
        return False


@sensitive_variables()
def save(drafts: Sequence[Draft], progress: Callable[[int], object]) -> list[Subscribed]:
    """Creates those that do not exist yet. Call it in a transaction.

    A row with no `external_id` exists if its tenant has one that would get the same requests.
    """
    twins = _stored_twins([new for new in drafts if not new.subscription.external_id])
    results: dict[int, Subscribed] = {}
    fresh = []
    for index, new in enumerate(drafts):
        own = new.subscription
        if not own.external_id and (twin := twins.get(_identity(new.tenant, own))):
            results[index] = Subscribed(twin, created=False)
        else:
            fresh.append(index)
    # As in `create`, those that bring a secret go first.
    fresh.sort(key=lambda index: not drafts[index].secrets)
    for start in range(0, len(fresh), BATCH):
        batch = fresh[start : start + BATCH]
        results.update(zip(batch, creating.create([drafts[i] for i in batch]), strict=True))
        progress(len(results))
    return [results[index] for index in range(len(drafts))]


def _stored_twins(drafts: Sequence[Draft]) -> dict[str, Subscription]:
    digests = list({new.tenant.digest for new in drafts})
    live = Subscription.objects.live().select_related("tenant")
    return {
        _identity(stored.tenant, stored): stored
        for start in range(0, len(digests), BATCH)
        for stored in live.filter(tenant__digest__in=digests[start : start + BATCH])
    }


def _identity(tenant: Tenant, subscription: Subscription) -> str:
    own = subscription
    # Those that only poll differ in nothing but their description.
    address = own.editable_url or own.description
    return json.dumps(
        [tenant.key, own.profile, address, sorted(own.events), own.filter], sort_keys=True
    )


def _text(value: Any) -> str:
    if isinstance(value, list | dict | bool):
        raise ValidationError("It must be text.")
    return str(value)


def _number(value: Any) -> str:
    # A spreadsheet writes 16 as 16.0. But 1.000 may be a thousand, so it is left to be refused.
    return re.sub(r"[.,]00?$", "", _text(value))


def _boolean(value: Any) -> bool:
    if (word := str(value).lower()) not in YES | NO:
        raise ValidationError("It must be true or false.")
    return word in YES


def _json(value: Any) -> Any:
    try:
        return json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError) as error:
        raise ValidationError(f"It is not valid JSON. {error}.") from None


def _object(value: Any) -> dict[str, Any]:
    if not isinstance(parsed := _json(value), dict):
        raise ValidationError('It must be a JSON object, such as {"name": "value"}.')
    return parsed


def _texts(value: Any) -> list[str]:
    """A JSON list, or else one text."""
    parsed = _json(value) if str(value).startswith("[") else [value]
    return [_text(item) for item in parsed]


def _events(value: Any) -> list[str]:
    return re.findall(r"[^\s,;|]+", " ".join(_texts(value)))


READERS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(COLUMNS, _text),
    **dict.fromkeys(("headers", "filter", "metadata", "oauth2"), _object),
    **dict.fromkeys(("max_in_flight", "rate_limit"), _number),
    **dict.fromkeys(("ordered", "paused"), _boolean),
    "events": _events,
    "secret": _texts,
}
