"""The undocumented parts of Django that `emit_on` needs. A test pins each of them."""

from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager
from functools import partial, wraps
from typing import Any, NamedTuple

from django.db import DEFAULT_DB_ALIAS
from django.db.models import Model, QuerySet
from django.db.models.deletion import Collector


class TableWrite(NamedTuple):
    """One step of a save: a multi-table child has one for each parent, and then its own."""

    instance: Model
    table: type[Model]
    using: str
    force_insert: bool
    force_update: bool
    update_fields: Collection[str] | None
    # Writes the row, and says whether it was there already.
    run: Callable[[], bool]


def wrap_saves(
    model: type[Model],
    around_write: Callable[[TableWrite], bool],
    around_save: Callable[[Model], AbstractContextManager[None]],
) -> None:
    """No signal fires between a save's `pre_save` receivers and its write, or before its commit."""
    patched: Any = model
    save_table, save_base = patched._save_table, patched.save_base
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
        write = TableWrite(self, cls, using, force_insert, force_update, update_fields, run)
        return write.run() if raw else around_write(write)

    @wraps(save_base)
    def _save_base(self: Model, *args: Any, **kwargs: Any) -> None:
        with around_save(self):
            save_base(self, *args, **kwargs)

    vars(_save_table)["emits"] = True
    patched._save_table, patched.save_base = _save_table, _save_base


def in_test(db: Any) -> bool:
    return any(block._from_testcase for block in db.atomic_blocks)


def in_transaction(db: Any) -> bool:
    """The blocks that `TestCase` opens do not count: they never commit."""
    if db.atomic_blocks:
        return not db.atomic_blocks[-1]._from_testcase
    # `get_autocommit` would open the connection.
    return not (db.autocommit if db.connection else db.settings_dict["AUTOCOMMIT"])


def deletes_without_reading(model: Any) -> bool:
    """Whether Django deletes its rows in one statement, as it does until a receiver listens."""
    return Collector(using=DEFAULT_DB_ALIAS).can_fast_delete(model)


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
        self._compiler = rows.query.get_compiler(connection=db)
        sql, self._params = self._compiler.as_sql()
        selected = [expression for expression, *_ in self._compiler.select]
        self._converters = self._compiler.get_converters(selected)
        self._db, self._key, quote = db, model._meta.pk_fields, db.ops.quote_name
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
