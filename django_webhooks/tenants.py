"""Who owns what, and who may see it."""

from typing import Any

from django.db.models import Model
from django.utils.module_loading import import_string

from django_webhooks.conf import conf
from django_webhooks.models import Attempt, Delivery, Event, Subscription, Tenant, database
from django_webhooks.models.base import TimelineQuerySet
from django_webhooks.models.delivery import DeliveryQuerySet
from django_webhooks.models.subscription import SubscriptionQuerySet
from django_webhooks.models.tenant import DEFAULT_KEY, MAX_KEY_LENGTH, TenantQuerySet, digest

TenantLike = str | Model


def key_of(tenant: TenantLike | None) -> str:
    """The key of a string or a saved model instance. None means the default tenant."""
    if tenant is None:
        return DEFAULT_KEY
    if isinstance(tenant, Tenant):
        return tenant.key
    if isinstance(tenant, Model):
        if tenant.pk is None:
            raise ValueError(f"This {tenant._meta.label} must be saved before it can be a tenant.")
        model = root_model(type(tenant))
        tenant = f"{model._meta.label_lower}:{model._meta.pk.to_python(tenant.pk)}"
    if not isinstance(tenant, str):
        raise TypeError(
            f"A tenant is a string or a saved model instance, not {type(tenant).__name__}."
        )
    if not 0 < len(tenant) <= MAX_KEY_LENGTH or not tenant.isprintable():
        raise ValueError(f"A tenant's key must be 1 to {MAX_KEY_LENGTH} printable characters.")
    return tenant


def root_model(model: type[Model]) -> type[Model]:
    """A row has one identity, whether it is read as a proxy, as a child or as their parent."""
    link = model._meta.pk.remote_field
    if link and link.parent_link:
        return root_model(link.model)
    return model._meta.concrete_model or model


def lock(tenant: TenantLike | None) -> Tenant:
    """The tenant's row, made if need be, and locked until the transaction ends."""
    key = key_of(tenant)
    row = Tenant.objects.with_keys(key).select_for_update()
    if not row.exists():
        name = str(tenant)[:255] if isinstance(tenant, Model) else ""
        # An upsert: on InnoDB, those who lose a race of plain inserts deadlock with each other.
        named_target = database.connection().features.supports_update_conflicts_with_target
        Tenant.objects.bulk_create(
            [Tenant(key=key, digest=digest(key), name=name)],
            update_conflicts=True,
            update_fields=["key"],
            unique_fields=["digest"] if named_target else None,
        )
    return row.get()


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
