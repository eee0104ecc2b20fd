"""From a host's data to drafts: serialised for each tenant, encoded and checked."""

import json
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from django.db.models import Model

from django_webhooks.conf import conf
from django_webhooks.encoding import InvalidEventData, encode
from django_webhooks.events import locating, search, serializing
from django_webhooks.events.locating import Owner
from django_webhooks.models.event import EVERY_VERSION, NO_VERSION
from django_webhooks.registry import Declaration


class Draft(NamedTuple):
    """An event that has passed every check, before anything is written."""

    type: Declaration
    tenant_key: str
    at: datetime
    payload: str
    size: int
    about: search.About
    # As `Event.version`. For an object of a type with versions, it is the newest.
    version: str
    # The payloads of that type's other versions, oldest first.
    older: Mapping[str, str] = {}


def drafts(
    type_: Declaration,
    data: Any,
    owners: Sequence[Owner],
    at: datetime,
    context: Mapping[str, Any] = {},
) -> list[Draft]:
    """One for each owner. `context` is for the serializer."""
    subject = locating.find(type_.subject, data) if type_.subject else None
    about = locating.find(type_.about, data) if type_.about else data
    row = about if isinstance(about, Model) else None
    made = []
    for owner in owners:
        *older, newest = _shapes(type_, data, {**context, "tenant": owner.tenant})
        new = draft(type_, owner.key, newest, at, search.describe(newest, subject, row))
        if type_.versions and not isinstance(data, Mapping):
            *older_names, newest_name = type_.versions
            payloads = [_encode(type_, shape) for shape in older]
            by_name = dict(zip(older_names, payloads, strict=True))
            new = new._replace(version=newest_name, older=by_name)
        made.append(new)
    return made


def draft(
    type_: Declaration,
    tenant_key: str,
    data: Mapping[str, Any],
    at: datetime,
    about: search.About | None = None,
) -> Draft:
    payload = _encode(type_, data)
    size = len(payload.encode())
    version = EVERY_VERSION if type_.versions else NO_VERSION
    return Draft(type_, tenant_key, at, payload, size, about or search.describe(data), version)


def _shapes(type_: Declaration, data: Any, context: Mapping[str, Any]) -> list[Any]:
    """The data of each version, oldest first. A dict is the same in all."""
    if isinstance(data, Mapping):
        return [data]
    if type_.serializer is None:
        raise InvalidEventData(
            f"{type_.name} has no serializer, so its data must be a dict, "
            f"not {type(data).__name__}."
        )
    serializers = type_.versions.values() or [type_.serializer]
    return [serializing.serialize(each, data, context) for each in serializers]


def _encode(type_: Declaration, data: Mapping[str, Any]) -> str:
    try:
        payload = encode(data)
        for name in type_.profiles or ():
            profile = conf.profiles.get(name)
            if profile and not profile.accepts_any_data:
                profile.check(type_.name, json.loads(payload))
    except InvalidEventData as error:
        raise InvalidEventData(f"{type_.name}: {error}") from error
    return payload
