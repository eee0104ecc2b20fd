"""A tenant's key, and its row."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from django.apps import apps
from django.core.exceptions import ValidationError
from django.db.models import Model

from django_webhooks.models import Tenant, database
from django_webhooks.models.tenant import DEFAULT_KEY, MAX_KEY_LENGTH, MAX_NAME_LENGTH, digest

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
        tenant = key_of_row(type(tenant), tenant.pk)
    if not isinstance(tenant, str):
        raise TypeError(
            f"A tenant is a string or a saved model instance, not {type(tenant).__name__}."
        )
    if not 0 < len(tenant) <= MAX_KEY_LENGTH or not tenant.isprintable():
        raise ValueError(f"A tenant's key must be 1 to {MAX_KEY_LENGTH} printable characters.")
    return tenant


def key_of_row(model: type[Model], pk: object) -> str:
    root = root_model(model)
    return f"{root._meta.label_lower}:{root._meta.pk.to_python(pk)}"


def root_model(model: type[Model]) -> type[Model]:
    """A row has one identity, whether it is read as a proxy, as a child or as their parent."""
    link = model._meta.pk.remote_field
    if link and link.parent_link:
        return root_model(link.model)
    return model._meta.concrete_model or model


def parse_key(key: str) -> tuple[type[Model], object] | None:
    """The model and primary key that a key was made from, or None for any other string."""
    label, _, pk = key.partition(":")
    try:
        model = apps.get_model(label)
        value = model._meta.pk.to_python(pk)
        model._meta.pk.run_validators(value)
    except (LookupError, ValueError, ValidationError):
        return None
    return (model, value) if key == key_of_row(model, value) else None


def host_objects(keys: Iterable[str]) -> dict[str, Model | None]:
    """The object behind each key that names one. None if it does not exist."""
    wanted: dict[type[Model], dict[Any, str]] = defaultdict(dict)
    for key in keys:
        if parsed := parse_key(key):
            wanted[parsed[0]][parsed[1]] = key
    objects: dict[str, Model | None] = {}
    for model, key_by_pk in wanted.items():
        found = model._base_manager.in_bulk(key_by_pk)
        objects |= {key: found.get(pk) for pk, key in key_by_pk.items()}
    return objects


def unsaved(tenant: TenantLike | None) -> Tenant:
    """The row that this tenant would get."""
    key = key_of(tenant)
    if isinstance(tenant, Tenant):
        name = tenant.name
    else:
        # Never blank for an object, since a name is what shows that the tenant had one.
        name = (str(tenant) or key)[:MAX_NAME_LENGTH] if isinstance(tenant, Model) else ""
    return Tenant(key=key, digest=digest(key), name=name)


def create(tenants: Iterable[TenantLike | None]) -> None:
    """Makes the rows that do not exist yet."""
    rows = sorted(map(unsaved, tenants), key=lambda row: row.digest)
    # The name shows later that the tenant had an object, should that be deleted unseen.
    objects = host_objects(row.key for row in rows if not row.name)
    for row in rows:
        if found := objects.get(row.key):
            row.name = unsaved(found).name
    # An upsert: on InnoDB, those who lose a race of plain inserts deadlock with each other.
    named_target = database.connection().features.supports_update_conflicts_with_target
    Tenant.objects.bulk_create(
        rows,
        update_conflicts=True,
        update_fields=["key"],
        unique_fields=["digest"] if named_target else None,
    )


def lock(tenant: TenantLike | None) -> Tenant:
    """The tenant's row, made if need be, and locked until the transaction ends."""
    row = Tenant.objects.with_keys(key_of(tenant)).select_for_update()
    if not row.exists():
        create([tenant])
    return row.get()
