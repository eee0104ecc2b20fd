"""The undocumented parts of Django that `emit_on` needs. A test pins each of them.

Django's documentation does use `_meta` and `_state`, so those appear in other files too.
"""

import sys
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager
from functools import partial, wraps
from types import FrameType
from typing import Any, NamedTuple

from django.db import DEFAULT_DB_ALIAS, router
from django.db.models import Model, QuerySet
from django.db.models.deletion import Collector
from django.db.models.signals import post_save

SAVE_METHODS = ("save", "save_base")
# `loaddata`, and the test runner's restoring of a database.
FIXTURE_LOADERS = ("django.core.management.commands.loaddata", "django.db.backends.base.creation")
MIGRATORS = ("django.core.management.commands.migrate", "django.db.migrations.executor")
# What Django itself keeps in an instance's `__dict__`, beside the columns.
INSTANCE_CACHES = ("_state", "_prefetched_objects_cache")


class TableWrite(NamedTuple):
    """One step of a save: a multi-table child has one for each parent, and then its own."""

    instance: Model
    table: type[Model]
    using: str
    raw: bool
    force_insert: bool
    force_update: bool
    update_fields: Collection[str] | None
    # Writes the row, and says whether it was there already.
    run: Callable[[], bool]


def wrap_writes(model: Any, around: Callable[[TableWrite], bool]) -> None:
    """No signal fires between a save's `pre_save` receivers and its write, or before its commit."""
    save_table = model._save_table
    if hasattr(save_table, "emits"):
        return

    @wraps(save_table)
    def _save_table(
        self: Model,
        raw: bool = False,
        cls: Any = None,
        force_insert: bool = False,
        force_update: bool = False,
        using: Any = None,
        update_fields: Collection[str] | None = None,
    ) -> bool:
        run = partial(save_table, self, raw, cls, force_insert, force_update, using, update_fields)
        write = TableWrite(self, cls, using, raw, force_insert, force_update, update_fields, run)
        return around(write)

    vars(_save_table)["emits"] = True
    model._save_table = _save_table


def wrap_saves(model: Any, around: Callable[[Model], AbstractContextManager[None]]) -> None:
    """No signal tells when an override of `save()` returns."""
    for name in SAVE_METHODS:
        if not _is_wrapper(vars(model).get(name)):
            _wrap_method(model, name, around)


def _wrap_method(
    model: Any, name: str, around: Callable[[Model], AbstractContextManager[None]]
) -> None:
    override = vars(model).get(name)

    @wraps(getattr(model, name))
    def method(self: Model, *args: Any, **kwargs: Any) -> Any:
        with around(self):
            if override:
                return override.__get__(self, model)(*args, **kwargs)
            return getattr(super(model, self), name)(*args, **kwargs)

    vars(method).update(wrapper=method, override=override)
    setattr(model, name, method)


def _is_wrapper(method: Any) -> bool:
    # `wraps` copies the attribute to whatever wraps ours, so it has to name its own function.
    return method is not None and getattr(method, "wrapper", None) is method


def overrides_save(model: type[Model]) -> bool:
    methods = [
        vars(base)[name]
        for base in model.__mro__
        for name in SAVE_METHODS
        if base is not Model and name in vars(base)
    ]
    return any(not _is_wrapper(method) or method.override for method in methods)


def save_receivers(model: type[Model]) -> list[Callable[..., Any]]:
    signal: Any = post_save
    synchronous, asynchronous = signal._live_receivers(model)
    return [*synchronous, *asynchronous]


def chosen_database(queryset: Any) -> str | None:
    """`db` would name the replica where the caller chose none."""
    return queryset._db  # type: ignore[no-any-return]


def target_of_relation(field: Any) -> str:
    """The field by which a many-to-many table refers to the model that declares the relation."""
    return str(field.m2m_target_field_name())


def is_loading_fixtures() -> bool:
    """A raw save does not tell: django-reversion reverts an object with the same call."""
    return _is_called_from(FIXTURE_LOADERS)


def is_migrating() -> bool:
    """Our tables may not exist yet."""
    return _is_called_from(MIGRATORS)


def _is_called_from(modules: Collection[str]) -> bool:
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals.get("__name__") not in modules:
        frame = frame.f_back
    return frame is not None


def deletes_without_reading(model: Any) -> bool:
    """Whether Django deletes its rows in one statement, as it does until a receiver listens."""
    return Collector(using=DEFAULT_DB_ALIAS).can_fast_delete(model)


def put_router_first(own: object) -> None:
    """Without a router of the host's, reads and writes go to the same database already."""
    if router.routers and router.routers[0] is not own:
        router.routers = [own, *(other for other in router.routers if other is not own)]


def in_test(db: Any) -> bool:
    return any(block._from_testcase for block in db.atomic_blocks)


def in_transaction(db: Any) -> bool:
    """The blocks that `TestCase` opens do not count: they never commit."""
    if db.atomic_blocks:
        return not db.atomic_blocks[-1]._from_testcase
    # `get_autocommit` would open the connection.
    return not (db.autocommit if db.connection else db.settings_dict["AUTOCOMMIT"])


def in_atomic_block(db: Any) -> bool:
    return bool(db.in_atomic_block)


def has_lost_its_transaction(db: Any) -> bool:
    """For after `close()`, which leaves SQLite open when its database is in memory."""
    return db.connection is None or bool(db.closed_in_transaction)


def mark_for_rollback(db: Any, needed: bool) -> None:
    """`set_rollback`, which works only inside a block."""
    db.needs_rollback = needed


def name_outermost_block(db: Any, savepoint_id: str) -> None:
    """Under `TestCase`, gives the host's outermost block this id if it has no savepoint.

    Django then reports that block's end, as it does for a savepoint.
    """
    for depth, block in enumerate(reversed(db.atomic_blocks)):
        if block._from_testcase:
            if depth and db.savepoint_ids[-depth] is None:
                db.savepoint_ids[-depth] = savepoint_id
            return


class Select:
    """Reads one row by its key. The SQL is compiled once, which is most of what the ORM costs."""

    def __init__(self, db: Any, model: type[Model], columns: Sequence[str], lock: bool) -> None:
        rows: Any = QuerySet(model, using=db.alias).order_by().values_list(*columns)
        self._db = db
        self._key = model._meta.pk_fields
        self._compiler = rows.query.get_compiler(connection=db)
        sql, self._params = self._compiler.as_sql()
        selected = [expression for expression, *_ in self._compiler.select]
        self._converters = self._compiler.get_converters(selected)
        quote = db.ops.quote_name
        table = quote(model._meta.db_table)
        where = " AND ".join(f"{table}.{quote(field.column)} = %s" for field in self._key)
        self._sql = f"{sql} WHERE {where}"
        if lock and db.features.has_select_for_update:
            no_key = db.features.has_select_for_no_key_update
            self._sql += f" {db.ops.for_update_sql(no_key=no_key)}"

    def __call__(self, pk: Any) -> Sequence[Any] | None:
        parts = zip(self._key, pk if len(self._key) > 1 else [pk], strict=True)
        key = [field.get_db_prep_value(value, self._db) for field, value in parts]
        with self._db.cursor() as cursor:
            cursor.execute(self._sql, [*self._params, *key])
            found = cursor.fetchall()
        return next(self._compiler.apply_converters(found, self._converters), None)
