"""`EventType`: what a host declares, and the verbs on it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from asgiref.sync import sync_to_async
from django.db import IntegrityError
from django.dispatch import Signal

from django_webhooks.encoding import InvalidEventData
from django_webhooks.events import bindings, drafting, emitting, locating, muting, serializing
from django_webhooks.events.drafting import Draft
from django_webhooks.models import Event, clock
from django_webhooks.models.tenant import digest
from django_webhooks.registry import Declaration
from django_webhooks.tenants import TenantLike


@dataclass(frozen=True, eq=False, kw_only=True)
class EventType(Declaration):
    """Declares an event. Do it in an app's `webhooks.py`, which is imported at start-up."""

    # A mapping is moved to `versions`, and leaves its newest class here.
    serializer: type[Any] | Mapping[str, type[Any]] | None = None  # type: ignore[assignment]

    def emit(
        self, data: Any, *, tenant: TenantLike | None = None, idempotency_key: str | None = None
    ) -> Event:
        """Stores the event in the caller's transaction, unless `KEEP_EVENTS` leaves it out.

        A repeated `idempotency_key` stores nothing and returns the first event.
        """
        with serializing.site_locale(), bindings.reading_from_primary():
            owner = locating.only_owner(self, data, tenant)
            [draft] = drafting.drafts(self, data, [owner], clock.now())
        if idempotency_key is None:
            return self._store([draft])[0]
        if not str(idempotency_key).strip():
            raise ValueError("An idempotency key cannot be blank: every event would be a repeat.")
        unique = digest(draft.tenant_key, self.name, str(idempotency_key))
        try:
            return self._store([draft], unique)[0]
        except IntegrityError:
            return Event.objects.get(idempotency_digest=unique)

    async def aemit(
        self, data: Any, *, tenant: TenantLike | None = None, idempotency_key: str | None = None
    ) -> Event:
        return await sync_to_async(self.emit)(data, tenant=tenant, idempotency_key=idempotency_key)

    def emit_many(self, items: Iterable[Any], *, tenant: TenantLike | None = None) -> list[Event]:
        """Emits one event per item and tenant, in order: all or, if one is invalid, none."""
        drafts = []
        now = clock.now()
        with serializing.site_locale(), bindings.reading_from_primary():
            for index, item in enumerate(items):
                try:
                    owners = locating.owners(self, item, tenant)
                    drafts += drafting.drafts(self, item, owners, now)
                except InvalidEventData as error:
                    raise InvalidEventData(f"Item {index}: {error}") from error
        return self._store(drafts)

    def emit_on(
        self,
        signal: Signal,
        *,
        sender: Any,
        when: Callable[..., object] | None = None,
        fields: Sequence[str] | None = None,
    ) -> None:
        """Emits the signal's object, as the database holds it when its transaction commits.

        `when` gets the signal's arguments and decides. With `fields`, a save counts only if it
        changed one of them, and `when` also gets their `previous` values.
        """
        bindings.connect(self, signal, sender, when, fields)

    def _store(self, drafts: Sequence[Draft], idempotency_digest: str | None = None) -> list[Event]:
        if muting.is_muted(self):
            return emitting.unsaved(drafts)
        return bindings.store_in_turn(drafts, idempotency_digest)
