"""Who may see which tenant."""

from typing import Any

from django.contrib.auth import get_user_model
from django.db.models import QuerySet
from django.utils.module_loading import import_string

from django_webhooks.conf import conf
from django_webhooks.models import Attempt, Delivery, Event, Subscription, Tenant, database
from django_webhooks.models.base import TimelineQuerySet
from django_webhooks.models.delivery import DeliveryQuerySet
from django_webhooks.models.subscription import SubscriptionQuerySet
from django_webhooks.models.tenant import TenantQuerySet
from django_webhooks.tenants.keys import TenantLike, key_of, lock


def managed_by(user: Any) -> TenantQuerySet:
    """The one rule behind the panel and the API. A superuser manages every tenant."""
    if not user.is_active:
        return Tenant.objects.none()
    if getattr(user, "is_superuser", False):
        return Tenant.objects.all()
    if conf.tenants_for_user is None:
        return Tenant.objects.filter(members=user.pk)
    return Tenant.objects.with_keys(*map(key_of, _chosen_by_host(user)))


def choices_for(user: Any) -> TenantQuerySet:
    """Where a user may subscribe: `managed_by`, with the tenants that have no row yet made."""
    wanted: list[TenantLike | None] = []
    if user.is_active and getattr(user, "is_superuser", False):
        wanted = [None]
    elif user.is_active:
        wanted = list(_chosen_by_host(user))
    known = set(Tenant.objects.with_keys(*map(key_of, wanted)).values_list("key", flat=True))
    for tenant in wanted:
        if key_of(tenant) not in known:
            with database.atomic():
                lock(tenant)
    return managed_by(user)


def _chosen_by_host(user: Any) -> list[TenantLike]:
    chosen = conf.tenants_for_user and import_string(conf.tenants_for_user)(user)
    if chosen and isinstance(chosen, TenantLike):
        return [chosen]
    # A None here is a user without a store, and must not open the default tenant.
    return [tenant for tenant in chosen or () if tenant is not None]


class Scope:
    """The rows that one user may see. Make one per request: it reads who they are just once."""

    def __init__(self, user: Any) -> None:
        self.tenants = managed_by(user)
        # Literal ids let the database walk one tenant's index in order; a subquery would not.
        self._own: dict[str, Any] = (
            {}
            if user.is_active and getattr(user, "is_superuser", False)
            else {"tenant__in": list(self.tenants.values_list("pk", flat=True))}
        )

    def subscriptions(self) -> SubscriptionQuerySet:
        return Subscription.objects.live().filter(**self._own)

    def events(self) -> TimelineQuerySet[Event]:
        return Event.objects.filter(**self._own)

    def deliveries(self) -> DeliveryQuerySet:
        return Delivery.objects.filter(subscription__deleted_at=None, **self._own)

    def attempts(self) -> TimelineQuerySet[Attempt]:
        return Attempt.objects.filter(subscription__deleted_at=None, **self._own)


def members_of(tenant: Tenant) -> QuerySet[Any]:
    ids = Tenant.objects.filter(pk=tenant.pk, members__isnull=False).values_list("members")
    return get_user_model()._default_manager.filter(pk__in=[id_ for (id_,) in ids])
