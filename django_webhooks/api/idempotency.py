"""A POST that is repeated with the same `Idempotency-Key` gets the first response again."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.db import IntegrityError
from django.db.models import QuerySet
from django.utils.translation import gettext as _
from rest_framework.response import Response

from django_webhooks.access import Actor
from django_webhooks.api.errors import Refusal
from django_webhooks.api.wire import Renderer
from django_webhooks.encryption import decrypt, encrypt
from django_webhooks.models import IdempotentRequest, database
from django_webhooks.models.tenant import digest

HEADER = "Idempotency-Key"
MAX_KEY_LENGTH = 255


def key_in(request: Any) -> str:
    # The IETF draft puts the key in quotes, and most clients do not.
    key = str(request.headers.get(HEADER, "")).strip().strip('"')
    if len(key) > MAX_KEY_LENGTH:
        message = _("The Idempotency-Key is longer than %d characters.") % MAX_KEY_LENGTH
        raise Refusal(400, message, "idempotency_key_too_long")
    return key


@contextmanager
def claim(actor: Actor, key: str, request: Any) -> Iterator[IdempotentRequest]:
    """The key's row, which has a response if this is a repeat. An error frees the key.

    The claim commits first, so that a repeat during the first request does not act too.
    """
    row = IdempotentRequest(
        id=digest(str(actor.kind), actor.id, key),
        fingerprint=digest(key, request.path, json.dumps(request.data, sort_keys=True)),
    )
    try:
        with database.atomic():
            expired = IdempotentRequest.objects.expired().filter(pk=row.pk)
            # Locking a row that does not exist can deadlock on MariaDB, so it is looked for first.
            if expired.exists() and (old := expired.select_for_update().first()):
                old.delete()
            row.save(force_insert=True)
    except IntegrityError:
        yield _answered(row)
        return
    try:
        yield row
    except Exception:
        _unanswered(row).delete()
        raise


def store(row: IdempotentRequest, tenant_id: int | None, status: int, body: object) -> None:
    """Call it in the transaction that did the work, which it undoes if a repeat took the key."""
    # It may hold a secret, which a client that lost the first response still needs.
    response = encrypt(Renderer().render([status, body]).decode())
    if not _unanswered(row).update(encrypted_response=response, tenant_id=tenant_id):
        raise _in_use()


def stored_response(row: IdempotentRequest) -> Response:
    status, body = json.loads(decrypt(row.encrypted_response))
    return Response(body, status, headers={"Idempotent-Replayed": "true"})


def _answered(repeat: IdempotentRequest) -> IdempotentRequest:
    first = IdempotentRequest.objects.filter(pk=repeat.pk).first()
    if first and first.fingerprint != repeat.fingerprint:
        message = _("This Idempotency-Key was used for a different request.")
        raise Refusal(422, message, "idempotency_key_reused")
    if not first or not first.encrypted_response:
        raise _in_use()
    return first


def _unanswered(row: IdempotentRequest) -> QuerySet[IdempotentRequest]:
    """Empty once the work has committed, or if a very slow request lost its key to a repeat."""
    claimed = IdempotentRequest.objects.filter(pk=row.pk, created_at=row.created_at)
    return claimed.filter(encrypted_response="")


def _in_use() -> Refusal:
    message = _("The first request with this Idempotency-Key has not finished.")
    return Refusal(409, message, "idempotency_key_in_use")
