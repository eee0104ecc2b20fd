"""Moves encrypted values to the newest key, so that the old one can be dropped."""

import logging
from collections.abc import Callable, Iterator, Sequence
from math import inf
from time import monotonic
from typing import Any

from django.db.models import QuerySet

from django_webhooks.encryption import MISSING_KEY, MissingKey, decrypt, encrypt, key_ids
from django_webhooks.models import Secret, Subscription, Worker

logger = logging.getLogger("django_webhooks")

BATCH = 200
COLUMNS = (
    (Secret, "encrypted_value"),
    (Subscription, "encrypted_url"),
    (Subscription, "encrypted_headers"),
    (Subscription, "encrypted_oauth2"),
    (Subscription, "encrypted_client_certificate"),
)


def count_unreadable() -> int:
    """Values whose key is not configured."""
    return sum(rows.count() for rows, _ in _not_under(key_ids()))


def count_outdated() -> int:
    """Values that need a key other than the newest, configured or not."""
    return sum(rows.count() for rows, _ in _not_under(key_ids()[:1]))


def lagging_workers() -> QuerySet[Worker]:
    """Live workers that encrypt with another key, and may not read what this process writes."""
    return Worker.objects.live().exclude(key_id=key_ids()[0])


def rekey(*, seconds: float = inf, progress: Callable[[int], object] | None = None) -> bool:
    """Re-encrypts all that a configured key opens. Returns True if the time ran out first."""
    deadline = monotonic() + seconds
    done = 0
    for changed in _reencrypt():
        done += changed
        if changed and progress:
            progress(done)
        if changed and monotonic() >= deadline:
            return True
    return False


def rekey_when_safe(seconds: float = inf) -> bool:
    """As `rekey`, but it waits for the end of a rolling deploy, and logs a missing key."""
    if not count_outdated():
        return False
    if unreadable := count_unreadable():
        logger.error("%s Values affected: %d.", MISSING_KEY, unreadable)
    return not lagging_workers().exists() and rekey(seconds=seconds)


def _not_under(ids: Sequence[str]) -> Iterator[tuple[QuerySet[Any], str]]:
    for model, column in COLUMNS:
        rows = model.objects.exclude(**{column: ""})
        for id_ in ids:
            rows = rows.exclude(**{f"{column}__startswith": f"{id_}:"})
        yield rows, column


def _reencrypt() -> Iterator[bool]:
    newest, *older = key_ids()
    for model, column in COLUMNS:
        for id_ in set(older) - {newest}:
            rows = model.objects.filter(**{f"{column}__startswith": f"{id_}:"}).order_by("pk")
            last = 0
            while batch := list(rows.filter(pk__gt=last).values_list("pk", column)[:BATCH]):
                last = batch[-1][0]
                for pk, stored in batch:
                    yield _swap(model.objects.filter(pk=pk), column, stored)


def _swap(row: QuerySet[Any], column: str, stored: str) -> bool:
    """Re-encrypts the value unless it has changed since it was read, as by a rotation."""
    try:
        return bool(row.filter(**{column: stored}).update(**{column: encrypt(decrypt(stored))}))
    except MissingKey:  # It names a key that we have, but is damaged.
        return False
