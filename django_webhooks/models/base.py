"""What the tables have in common."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, ClassVar, Self, TypeVar

from django.db import models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.db.backends.ddl_references import Statement

from django_webhooks.models import caches, clock, database

M = TypeVar("M", bound=models.Model)

# For the busy tables. A constraint would make `emit` lock the rows it points to, and a cascade
# would load every row; the purge deletes in the right order instead.
UNCHECKED: dict[str, Any] = {
    "on_delete": models.DO_NOTHING,
    "db_constraint": False,
    "db_index": False,
}


class PrimaryQuerySet(models.QuerySet[M]):
    """Reads from the database that takes the writes, and never from a cache."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        caches.bypass_cacheops(self)

    @property
    def db(self) -> str:
        return self._db or database.alias()  # type: ignore[attr-defined]


class TimelineQuerySet(PrimaryQuerySet[M]):
    """Rows whose UUID starts with the time they were made."""

    timeline: ClassVar[str] = "id"

    def newest_first(self) -> Self:
        return self.order_by(f"-{self.timeline}")

    def since(self, moment: datetime) -> Self:
        return self.filter(**{f"{self.timeline}__gte": clock.first_id_at(moment)})

    def before(self, moment: datetime) -> Self:
        return self.filter(**{f"{self.timeline}__lt": clock.first_id_at(moment)})


class SparseIndex(models.Index):
    """A partial index where the database has them, and a whole one elsewhere.

    Django's own `condition` would earn every MySQL user a warning at each `migrate`.
    """

    def __init__(self, *, fields: Sequence[str], name: str, only: models.Q) -> None:
        super().__init__(fields=fields, name=name)
        self.only = only

    def deconstruct(self) -> tuple[str, Sequence[Any], dict[str, Any]]:
        path, args, kwargs = super().deconstruct()
        return path, args, {**kwargs, "only": self.only}

    def create_sql(
        self,
        model: type[models.Model],
        schema_editor: BaseDatabaseSchemaEditor,
        using: str = "",
        **kwargs: Any,
    ) -> Statement:
        condition = (
            self.only if schema_editor.connection.features.supports_partial_indexes else None
        )
        index = models.Index(fields=self.fields, name=self.name, condition=condition)
        return index.create_sql(model, schema_editor, using, **kwargs)
