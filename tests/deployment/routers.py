class OwnDatabase:
    """Ours in `webhooks`. Every table is made in both, as docs/deployment.md asks."""

    def db_for_write(self, model, **hints):
        return "webhooks" if model._meta.app_label == "django_webhooks" else "default"

    db_for_read = db_for_write

    def allow_relation(self, first, second, **hints):
        return True


class EmptyReplica:
    """A replica so far behind that it has no tables: any read of ours from it is an error."""

    def db_for_read(self, model, **hints):
        return "replica" if model._meta.app_label in ("django_webhooks", "django_q") else "default"

    def db_for_write(self, model, **hints):
        return "default"

    def allow_relation(self, first, second, **hints):
        return True
