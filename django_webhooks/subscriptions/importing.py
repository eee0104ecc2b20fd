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
from django_webhooks.registry import Declaration
from django_webhooks.subscriptions import creating, validation
from django_webhooks.subscriptions.creating import Draft, Subscribed
from django_webhooks.subscriptions.errors import Errors
from django_webhooks.tenants.keys import host_objects, unsaved

COLUMNS = ("tenant", "profile", "secret", "external_id", "paused", *validation.COLUMNS)
# What an empty cell gives here depends on when the row is imported, so it differs from nothing.
CHANGING_DEFAULTS = {"language", "version"}
BATCH = 500
YES = {"true", "t", "yes", "y", "on", "1", "sim", "verdadeiro"}
NO = {"false", "f", "no", "n", "off", "0", "não", "nao", "falso"}


@sensitive_variables()
def draft(cells: Mapping[str, Any], defaults: Mapping[str, Any]) -> Draft:
    """Validates a row. An empty cell takes the default. Names are not looked up in the DNS."""
    errors, options = Errors(), dict(defaults)
    for name, cell in cells.items():
        if not _is_empty(cell):
            with errors.of(name):
                options[name] = READERS[name](cell.strip() if isinstance(cell, str) else cell)
    has_tenant = "tenant" in options
    tenant = options.pop("tenant", None) or None  # An empty default names the default tenant.
    paused = options.pop("paused", False)
    if not has_tenant and "tenant" in cells:
        errors.setdefault("tenant", ValidationError("It is empty. Fill it in, or give --tenant."))
    try:
        tenants.key_of(tenant)
    except ValueError as error:
        errors["tenant"], tenant = ValidationError(str(error)), None
    new = creating.draft(tenant, list(conf.profiles), resolve=False, **options)
    new.errors.update(errors)
    if not has_tenant and any(map(_has_tenants, new.subscription.chosen_types)):
        message = (
            "Its event types have tenants. Add this column, or give --tenant; "
            'with --tenant "" it goes to the default tenant.'
        )
        new.errors.setdefault("tenant", ValidationError(message))
    return replace(new, paused=paused)


def stated(cells: Mapping[str, Any]) -> set[str]:
    """The columns whose value a row decides. An empty cell stands for the default."""
    filled = {name for name, cell in cells.items() if not _is_empty(cell)}
    return filled | (cells.keys() - CHANGING_DEFAULTS)


def _is_empty(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def _has_tenants(type_: Declaration) -> bool:
    return getattr(type_, "tenant", None) is not None


@sensitive_variables()
def check_together(drafts: Sequence[Draft]) -> None:
    """Adds the errors that one row cannot show: a repeat, or a tenant that does not exist."""
    objects = host_objects({new.tenant.key for new in drafts})
    seen = set()
    shared_secrets: dict[tuple[str, str], str] = {}
    for new in drafts:
        if found := objects.get(new.tenant.key):
            new.tenant.name = unsaved(found).name
        elif new.tenant.key in objects:
            new.errors["tenant"] = ValidationError(f"There is no {new.tenant.key}.")
        elif _names_a_model(new.tenant.key):
            message = "A key is the model's label in lower case, a colon and the primary key."
            new.errors["tenant"] = ValidationError(message)
        own = new.subscription
        key = _key(new)
        if key in seen and own.external_id:
            new.errors["external_id"] = ValidationError("An earlier row of this tenant has it too.")
        elif key in seen and not new.errors:
            message = "An earlier row would get the same requests. Remove one, or give each an id."
            new.errors["external_id"] = ValidationError(message)
        seen.add(key)
        if new.secrets and own.get_profile().secret_per_tenant:
            first = shared_secrets.setdefault((new.tenant.key, own.profile), new.secrets[0])
            if first != new.secrets[0]:
                message = "An earlier row of this tenant has another, and they must share one."
                new.errors["secret"] = ValidationError(message)


def _names_a_model(key: str) -> bool:
    label, colon, _ = key.partition(":")
    try:
        return bool(colon and apps.get_model(label.strip().lower()))
    except (LookupError, ValueError):
        return False


def find_stored(drafts: Sequence[Draft]) -> list[Subscription | None]:
    """The subscription that each row stands for, if it exists.

    For a row with no `external_id`, that is one of its tenant that would get the same requests.
    """
    by_key = _stored_by_key(list({new.tenant.digest for new in drafts}))
    found = [by_key.get(_key(new)) for new in drafts]
    named = {
        stored for new, stored in zip(drafts, found, strict=True) if new.subscription.external_id
    }
    for new, stored in zip(drafts, found, strict=True):
        if stored and stored in named and not new.subscription.external_id:
            message = "It is the subscription that another row names. Remove it, or give it an id."
            new.errors["external_id"] = ValidationError(message)
    return found


@sensitive_variables()
def create(drafts: Sequence[Draft], progress: Callable[[int], object]) -> list[Subscribed]:
    """Call it in a transaction."""
    # As within a batch, those that bring a secret go first.
    order = sorted(range(len(drafts)), key=lambda index: not drafts[index].secrets)
    results: dict[int, Subscribed] = {}
    for start in range(0, len(order), BATCH):
        batch = order[start : start + BATCH]
        results.update(zip(batch, creating.create([drafts[i] for i in batch]), strict=True))
        progress(len(results))
    return [results[index] for index in range(len(drafts))]


def _stored_by_key(tenant_digests: Sequence[str]) -> dict[str, Subscription]:
    live = Subscription.objects.live().select_related("tenant", "endpoint")
    by_key: dict[str, Subscription] = {}
    for start in range(0, len(tenant_digests), BATCH):
        for stored in live.filter(tenant__digest__in=tenant_digests[start : start + BATCH]):
            identity = _identity(stored.tenant, stored)
            if stored.external_digest:
                by_key[stored.external_digest] = stored
                by_key.setdefault(identity, stored)  # A twin that has no id is the better match.
            else:
                by_key[identity] = stored
    return by_key


def _key(new: Draft) -> str:
    return new.subscription.external_digest or _identity(new.tenant, new.subscription)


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
