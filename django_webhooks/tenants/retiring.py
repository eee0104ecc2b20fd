"""A tenant whose object was deleted gives up its key, so that a new object starts with nothing.

Its row stays, with its subscriptions, members and keys, and they get what they were owed.
"""

from django.db import connections, router
from django.db.models import Model, QuerySet

from django_webhooks.models import Event, Tenant, database
from django_webhooks.models.tenant import digest, retired_key


def retire(tenant: Tenant) -> str | None:
    """Returns its new key, or None if someone else has retired it meanwhile."""
    key = retired_key(tenant.key)
    with database.atomic(savepoint=False):
        row = Tenant.objects.filter(pk=tenant.pk, digest=tenant.digest)
        if not row.update(key=key, digest=digest(key)):
            return None
        # They were made from the old key, and would pass the next holder's events off as repeats.
        with_keys = Event.objects.filter(tenant=tenant, idempotency_digest__isnull=False)
        with_keys.update(idempotency_digest=None)
    return key


def is_gone(model: type[Model], pk: object, using: str) -> bool:
    """A copy in another database, such as an archive, may come and go while the object stays."""
    if _exists(model, pk, using):
        return False
    home = router.db_for_write(model)
    if home == using or model._meta.db_table not in connections[home].introspection.table_names():
        return True
    return not _exists(model, pk, home)


def _exists(model: type[Model], pk: object, using: str) -> bool:
    # Not by a manager, which may hide rows that are only marked as deleted.
    return QuerySet(model, using=using).filter(pk=pk).exists()
