"""Erasing a tenant with all its data."""

from django_webhooks import tenants
from django_webhooks.models import (
    Attempt,
    Delivery,
    Endpoint,
    Erasure,
    Event,
    Subscription,
    Tenant,
    WordBlock,
    clock,
    database,
)
from django_webhooks.retention import batches
from django_webhooks.retention.batches import Progress, Purged, Steps


def erase_tenant(tenant: tenants.TenantLike | None, *, progress: Progress | None = None) -> Purged:
    """Raises `Tenant.DoesNotExist` if there is no such tenant.

    The subscriptions are deleted first, so that no new events or attempts are stored. If this is
    interrupted, or an open transaction commits an event later, the next purge deletes the rest.
    """
    purged = Purged()
    with database.atomic():
        row = Tenant.objects.with_keys(tenants.key_of(tenant)).select_for_update().get()
        subscriptions = Subscription.objects.filter(tenant=row)
        ids = list(subscriptions.values_list("pk", flat=True))
        Endpoint.objects.lock(ids)
        erasure = Erasure.objects.create(tenant_id=row.pk)
        subscriptions.delete()
        row.delete()
    purged.subscriptions = len(ids)
    return batches.pace(_history(erasure, purged), purged, progress)


def finish_erasures(purged: Purged) -> Steps:
    for erasure in Erasure.objects.all():
        settled = erasure.created_at < clock.now() - batches.GRACE
        yield from _history(erasure, purged)
        if settled:
            erasure.delete()


def _history(erasure: Erasure, purged: Purged) -> Steps:
    # At once, which spares making each block again as its events go.
    while batches.delete_batch(WordBlock.objects.filter(tenant=erasure.pk)):
        yield
    for name, table in (
        ("attempts", Attempt.objects.all()),
        ("deliveries", Delivery.objects.all()),
        ("events", Event.objects.all()),
    ):
        while count := batches.delete_batch(table.filter(tenant=erasure.pk).newest_first()):
            vars(purged)[name] += count
            yield
