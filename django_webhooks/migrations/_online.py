"""Schema changes that let `emit` go on meanwhile, for migrations with `atomic = False`."""

from typing import Any

from django.db import migrations


class AddIndex(migrations.AddIndex):
    """Builds the index concurrently on PostgreSQL. MariaDB does that unasked, and SQLite cannot."""

    def database_forwards(
        self, app_label: str, schema_editor: Any, from_state: Any, to_state: Any
    ) -> None:
        db, model = schema_editor.connection, to_state.apps.get_model(app_label, self.model_name)
        if db.vendor != "postgresql" or db.in_atomic_block:
            super().database_forwards(app_label, schema_editor, from_state, to_state)
        elif self.allow_migrate_model(db.alias, model):
            # An interrupted build leaves an invalid index behind.
            schema_editor.remove_index(model, self.index, concurrently=True)
            schema_editor.add_index(model, self.index, concurrently=True)
