"""Index changes that let writes go on meanwhile. Their migration needs `atomic = False`.

MariaDB and MySQL build indexes that way by themselves, and SQLite cannot.
"""

from typing import Any

from django.db import migrations


class _Concurrently:
    """A schema editor for PostgreSQL whose index statements do not lock the table."""

    def __init__(self, editor: Any) -> None:
        self._editor = editor
        self.connection = editor.connection

    def add_index(self, model: Any, index: Any) -> None:
        self.remove_index(model, index)  # An interrupted build leaves an invalid index behind.
        self._editor.add_index(model, index, concurrently=True)

    def remove_index(self, model: Any, index: Any) -> None:
        self._editor.remove_index(model, index, concurrently=True)


def _online(editor: Any) -> Any:
    return _Concurrently(editor) if editor.connection.vendor == "postgresql" else editor


class AddIndexOnline(migrations.AddIndex):
    def database_forwards(self, app_label: str, schema_editor: Any, *states: Any) -> None:
        super().database_forwards(app_label, _online(schema_editor), *states)


class RemoveIndexOnline(migrations.RemoveIndex):
    def database_forwards(self, app_label: str, schema_editor: Any, *states: Any) -> None:
        super().database_forwards(app_label, _online(schema_editor), *states)
