"""Where a change was made. Its event is made later, and must be made in the same place."""

import contextvars
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, NamedTuple, TypeVar

from django.db import Error, connections, router
from django.db.models import Model

from django_webhooks.events.bindings import internals
from django_webhooks.queue import rows

T = TypeVar("T")

_MULTITENANT = "django_multitenant.utils"

_reading_from_primary = contextvars.ContextVar("django_webhooks_primary", default=False)


class Context(NamedTuple):
    using: str
    variables: contextvars.Context
    # django-multitenant's current tenant, which it keeps in the thread.
    account: Any
    # PostgreSQL's search path, or django-tenants' schema. None means the connection's own.
    schema: str | None = None
    # django-tenants' current tenant, and whether the public schema is in its path.
    tenancy: tuple[Any, bool] | None = None

    def run(self, function: Callable[..., T], *args: Any) -> T:
        with ExitStack() as stack:
            if self.tenancy:
                stack.enter_context(_tenant(connections[self.using], self.tenancy))
            elif self.schema is not None:
                stack.enter_context(_search_path(connections[self.using], self.schema))
            return self.call(function, *args)

    def call(self, function: Callable[..., T], *args: Any) -> T:
        """`run`, for a caller that is in the right schema already."""

        def inside() -> T:
            with reading_from_primary(), _account(self.account):
                return function(*args)

        # A copy, since a context cannot be entered twice.
        return self.variables.copy().run(inside)

    def is_same(self, other: "Context") -> bool:
        # By identity, since the values are the host's, and their `==` may do anything.
        return (
            self.schema == other.schema
            and self.account is other.account
            and len(self.variables) == len(other.variables)
            and all(other.variables.get(name) is value for name, value in self.variables.items())
        )


def capture(db: Any, *, with_schema: bool = True) -> Context:
    context = Context(db.alias, contextvars.copy_context(), _current_account())
    if not with_schema or db.vendor != "postgresql":
        return context
    # django-tenants sets the search path anew for each cursor, so it has to be asked instead.
    if hasattr(db, "set_tenant"):
        return context._replace(schema=db.schema_name, tenancy=_tenancy_of(db))
    return context._replace(schema=_search_path_of(db))


def _tenancy_of(db: Any) -> tuple[Any, bool]:
    return db.tenant, db.include_public_schema


def _search_path_of(db: Any) -> str:
    return str(rows.select(db, "SHOW search_path")[0][0])


@contextmanager
def _tenant(db: Any, tenancy: tuple[Any, bool]) -> Iterator[None]:
    before = _tenancy_of(db)
    db.set_tenant(*tenancy)
    try:
        yield
    finally:
        db.set_tenant(*before)
        # Only a new cursor sets the path, and the host may have one that is about to execute.
        with suppress(Error):
            db.cursor().close()


def _current_account() -> Any:
    utils = sys.modules.get(_MULTITENANT)
    return utils and utils.get_current_tenant()


@contextmanager
def _account(account: Any) -> Iterator[None]:
    before = _current_account()
    if before is account:
        yield
        return
    sys.modules[_MULTITENANT].set_current_tenant(account)
    try:
        yield
    finally:
        sys.modules[_MULTITENANT].set_current_tenant(before)


@contextmanager
def _search_path(db: Any, path: str) -> Iterator[None]:
    before = _search_path_of(db)
    if before == path:
        yield
        return
    # In a transaction the setting is local to it, and so outlives no rollback.
    set_path = "SELECT set_config('search_path', %s, %s)"
    is_local = not db.get_autocommit()
    rows.execute(db, set_path, [path, is_local])
    try:
        yield
    finally:
        # After a database error, the transaction takes no more statements.
        with suppress(Error):
            rows.execute(db, set_path, [before, is_local])


@contextmanager
def reading_from_primary() -> Iterator[None]:
    """Sends this thread's reads to where its writes go. A replica has no uncommitted rows."""
    internals.put_router_first(_ROUTER)
    token = _reading_from_primary.set(True)
    try:
        yield
    finally:
        _reading_from_primary.reset(token)


class _PrimaryRouter:
    """Has no say, except inside `reading_from_primary`."""

    def db_for_read(self, model: type[Model], **hints: Any) -> str | None:
        if not _reading_from_primary.get():
            return None
        try:
            primary = router.db_for_write(model, **hints)
        except Exception:  # A router may raise, to keep a model read-only.
            return None
        # A legacy database may be only read from. Django's default then lacks the table.
        is_migrated_there = model._meta.managed and router.allow_migrate_model(primary, model)
        return primary if is_migrated_there or _routes_writes(model, hints) else None


def _routes_writes(model: type[Model], hints: dict[str, Any]) -> bool:
    """Whether a router names the database, and not just Django's default."""
    routers = (each for each in router.routers if hasattr(each, "db_for_write"))
    return any(each.db_for_write(model, **hints) for each in routers)


_ROUTER = _PrimaryRouter()
