"""Payload versions. A subscription is pinned type by type, so no later release can move it."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from django.apps import AppConfig
from django.core.exceptions import ValidationError
from django.db import DatabaseError
from django.db.models.signals import post_migrate
from django.dispatch import receiver
from django.utils.translation import gettext as _

from django_webhooks import registry
from django_webhooks.models import Subscription, database
from django_webhooks.registry import Declaration

Pins = Mapping[str, str]

BATCH = 500


def names() -> list[str]:
    """The versions of all types, oldest first."""
    merged: list[str] = []
    for type_ in registry.declarations.values():
        own = list(type_.versions)
        for index, name in enumerate(own):
            if name not in merged:
                # It goes between its own neighbours, and there by the numbers in its name.
                low = merged.index(own[index - 1]) + 1 if index else 0
                high = next((merged.index(n) for n in own[index:] if n in merged), len(merged))
                merged.insert(low + sum(_order(n) < _order(name) for n in merged[low:high]), name)
    return merged


def pin(version: str | None = None) -> tuple[str, dict[str, str] | None]:
    """A subscription's `version` and `pinned_versions`. With no version given, the newest."""
    known = names()
    wanted = "" if version is None else str(version).strip()
    if not wanted and not known:
        return "", None
    if not known:
        raise ValidationError(_("No event type has versions."), code="unknown_version")
    if not wanted:
        wanted = known[-1]
    if wanted not in known:
        message = _("There is no such version. Use one of: %s.") % ", ".join(known)
        raise ValidationError(message, code="unknown_version")
    # A type that lacks this version gives the one that it had at the time, or else its first.
    until = known[: known.index(wanted) + 1]
    return wanted, {
        type_.name: [name for i, name in enumerate(type_.versions) if not i or name in until][-1]
        for type_ in registry.declarations.values()
        if type_.versions
    }


def repair(version: str, pins: Pins | None) -> dict[str, str] | None:
    """Moves to `version` only the types whose pinned version was removed."""
    if not pins or version not in names():
        return dict(pins) if pins else None
    fresh = pin(version)[1] or {}
    return {
        name: own if own in registry.declarations[name].versions else fresh[name]
        for name, own in pins.items()
        if name in fresh
    }


@receiver(post_migrate)
def _on_migrate(sender: AppConfig, using: str, **kwargs: Any) -> None:
    if sender.name == "django_webhooks" and using == database.alias() and names():
        # After migrating backwards, the table may lack the column.
        with suppress(DatabaseError), database.atomic():
            _pin_new_types()


def _pin_new_types() -> None:
    """Records that older subscriptions take a type's oldest version, so its removal is noticed."""
    oldest = {name: first for name, t in registry.declarations.items() if (first := taken(t, None))}
    live, groups = Subscription.objects.live(), defaultdict(list)
    for pk, version, pins in live.values_list("pk", "version", "pinned_versions"):
        if (complete := {**oldest, **(pins or {})}) != pins:
            groups[version, tuple(complete.items())].append(pk)
    for (version, complete_pins), pks in groups.items():
        for start in range(0, len(pks), BATCH):
            # One that was moved to another version meanwhile has its own pins.
            unmoved = live.filter(pk__in=pks[start : start + BATCH], version=version)
            unmoved.update(pinned_versions=dict(complete_pins))


def taken(type_: Declaration, pins: Pins | None) -> str | None:
    """The oldest, if the type gained its versions later or has lost the pinned one."""
    pinned = pins.get(type_.name) if pins else None
    return pinned if pinned in type_.versions else next(iter(type_.versions), None)


def problems() -> Iterator[str]:
    """Versions that were removed while subscriptions still take them."""
    users: dict[tuple[str, str], list[int]] = {}
    pinned = Subscription.objects.live().filter(pinned_versions__isnull=False).order_by("pk")
    for pk, patterns, pins in pinned.values_list("pk", "events", "pinned_versions"):
        for name, version in (pins or {}).items():
            type_ = registry.declarations.get(name)
            if type_ and version not in type_.versions and registry.matches(name, patterns):
                users.setdefault((name, version), []).append(pk)
    for (name, version), pks in users.items():
        yield (
            f"Version {version!r} of {name} is no longer declared, but subscriptions are pinned "
            f"to it: {', '.join(map(str, pks[:10]))}{' and more' * (len(pks) > 10)}."
        )


def _order(name: str) -> list[str]:
    return [part.zfill(40) for part in re.findall(r"\d+|\D+", name)]
