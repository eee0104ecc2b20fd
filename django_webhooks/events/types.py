"""`EventType`: what a host declares, and the verbs on it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from asgiref.sync import sync_to_async
from django.db.models import Model
from django.dispatch import Signal

from django_webhooks import tenants
from django_webhooks.encoding import InvalidEventData
from django_webhooks.events import bindings, connecting, emitting
from django_webhooks.models import Event
from django_webhooks.registry import Declaration
from django_webhooks.tenants import TenantLike


@dataclass(frozen=True, eq=False, kw_only=True)
class EventType(Declaration):
    """Declares an event. Do it in an app's `webhooks.py`, which is imported at start-up."""

    tenant: str | Callable[[Any], TenantLike | None] | None = None

    def emit(
        self, data: Any, *, tenant: TenantLike | None = None, idempotency_key: str | None = None
    ) -> Event:
        """Stores the event in the caller's transaction, if any subscription wants it.

        A repeated `idempotency_key` stores nothing and returns the first event.
        """
        draft = self._draft(data, tenant)
        if idempotency_key is None:
            return emitting.store(self, [draft])[0]
        return emitting.store_once(self, draft, str(idempotency_key))

    async def aemit(
        self, data: Any, *, tenant: TenantLike | None = None, idempotency_key: str | None = None
    ) -> Event:
        return await sync_to_async(self.emit)(data, tenant=tenant, idempotency_key=idempotency_key)

    def emit_many(self, items: Iterable[Any], *, tenant: TenantLike | None = None) -> list[Event]:
        """Emits one event per item, in order: all of them or, if one is invalid, none."""
        # Building a DRF serializer's fields costs far more than using them.
        serializer = self.serializer(context=_context()) if self.serializer else None
        drafts = []
        for index, item in enumerate(items):
            try:
                drafts.append(self._draft(item, tenant, serializer))
            except InvalidEventData as error:
                raise InvalidEventData(f"Item {index}: {error}") from error
        return emitting.store(self, drafts)

    def emit_on(
        self,
        signal: Signal,
        *,
        sender: Any,
        when: Callable[..., object] | None = None,
        fields: Sequence[str] | None = None,
    ) -> None:
        """Emits the signal's `instance`, or else its first model instance, or else its arguments.

        `when` gets the signal's arguments and decides. With `fields`, a save counts only if it
        changed one of them, and `when` also gets their `previous` values.
        """
        connecting.connect(bindings.Binding(self, self._draft, when, fields), signal, sender)

    def _draft(
        self, data: Any, tenant: TenantLike | None = None, serializer: Any = None
    ) -> emitting.Draft:
        if tenant is None and self.tenant is not None:
            tenant = self.tenant(data) if callable(self.tenant) else _follow(data, self.tenant)
            if tenant is None:
                raise emitting.MissingTenant(f"{self.name}: its tenant, {self.tenant!r}, is None.")
        if not isinstance(data, Mapping):
            if self.serializer is None:
                raise InvalidEventData(
                    f"{self.name} has no serializer, so its data must be a dict, "
                    f"not {type(data).__name__}."
                )
            serializer = serializer or self.serializer(data, context=_context())
            serializer.instance = data
            data = serializer.to_representation(data)
        return emitting.draft(self, tenants.key_of(tenant), data)


def _context() -> dict[str, None]:
    """With no request, DRF's hyperlinks are relative, rather than an error."""
    return {"request": None}


def _follow(data: Any, path: str) -> str | Model | None:
    for step in path.split("."):
        if data is not None:
            data = data.get(step) if isinstance(data, Mapping) else getattr(data, step)
    return data  # type: ignore[no-any-return]
