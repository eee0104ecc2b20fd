"""`EventType`: what a host declares, and the verbs on it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from asgiref.sync import sync_to_async
from django.db import IntegrityError
from django.db.models import Model
from django.dispatch import Signal

from django_webhooks.encoding import InvalidEventData
from django_webhooks.events import bindings, emitting, locating, muting, search, serializing
from django_webhooks.events.bindings import pending
from django_webhooks.events.emitting import Draft, Drafted
from django_webhooks.events.locating import Locator, Owner
from django_webhooks.models import Event, clock
from django_webhooks.models.tenant import digest
from django_webhooks.registry import Declaration
from django_webhooks.tenants import TenantLike


@dataclass(frozen=True, eq=False, kw_only=True)
class EventType(Declaration):
    """Declares an event. Do it in an app's `webhooks.py`, which is imported at start-up."""

    # A mapping is moved to `versions`, and leaves its newest class here.
    serializer: type[Any] | Mapping[str, type[Any]] | None = None  # type: ignore[assignment]
    tenant: Locator | None = None
    subject: Locator | None = None
    about: Locator | None = None

    def emit(
        self, data: Any, *, tenant: TenantLike | None = None, idempotency_key: str | None = None
    ) -> Event:
        """Stores the event in the caller's transaction, if any subscription wants it.

        A repeated `idempotency_key` stores nothing and returns the first event.
        """
        with serializing.site_locale():
            [draft] = self._drafts(data, [locating.only_owner(self, data, tenant)], {}, {})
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
        with serializing.site_locale():
            for index, item in enumerate(items):
                try:
                    drafts += self._drafts(item, locating.owners(self, item, tenant), {}, {})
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

    def draft(
        self, data: Any, *, previous: Mapping[str, Any], signal: Mapping[str, Any]
    ) -> list[Draft]:
        """For bindings: the events of one change, one for each of its tenants."""
        with serializing.site_locale():
            return self._drafts(data, locating.owners(self, data, None), previous, signal)

    def _drafts(
        self,
        data: Any,
        owners: Sequence[Owner],
        previous: Mapping[str, Any],
        signal: Mapping[str, Any],
    ) -> list[Draft]:
        subject = locating.find(self.subject, data) if self.subject else None
        about = locating.find(self.about, data) if self.about else data
        row = about if isinstance(about, Model) else None
        drafts = []
        for owner in owners:
            context = {"tenant": owner.tenant, "previous": previous, "signal": signal}
            *older, newest = shapes = self._shapes(data, context)
            draft = emitting.draft(self, owner.key, newest, search.describe(newest, subject, row))
            if older:
                payloads = [emitting.draft(self, owner.key, shape).payload for shape in shapes]
                draft = draft._replace(versions=dict(zip(self.versions, payloads, strict=True)))
            drafts.append(draft)
        return drafts

    def _shapes(self, data: Any, context: Mapping[str, Any]) -> list[Any]:
        """The data of each version, oldest first. A dict is the same in all."""
        if isinstance(data, Mapping):
            return [data]
        if self.serializer is None:
            raise InvalidEventData(
                f"{self.name} has no serializer, so its data must be a dict, "
                f"not {type(data).__name__}."
            )
        serializers: Any = self.versions.values() or [self.serializer]
        return [serializing.serialize(each, data, context) for each in serializers]

    def _store(self, drafts: Sequence[Draft], idempotency_digest: str | None = None) -> list[Event]:
        drafted = Drafted(self, drafts, clock.now())
        if muting.is_muted(self):
            return emitting.unsaved(drafted)
        return [item.event for item in pending.store_now(drafted, idempotency_digest)]
