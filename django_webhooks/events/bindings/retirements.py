"""Sees a tenant's object go, or a new object take its key, and retires the tenant then."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from django.apps import apps
from django.db import connections
from django.db.models import AutoField, Model
from django.db.models.signals import post_delete, pre_save

from django_webhooks import tenants
from django_webhooks.events.bindings import committing, internals
from django_webhooks.events.bindings.journal import Table
from django_webhooks.events.bindings.ledger import BATCH, Ledger
from django_webhooks.models import Tenant
from django_webhooks.tenants import names, retiring

# Their models have keys that are never tenants', such as a session's.
_NO_TENANTS = ("django.contrib.sessions", "django_q", "django_webhooks")


def watch() -> None:
    """Any object can be a tenant, so this takes the declared ones and all whose key can recur."""
    declared = names.declared_models()
    for model in apps.get_models():
        root = tenants.root_model(model)
        if root not in declared and not _can_recur(root):
            continue
        pre_save.connect(_before_save, sender=model)
        # A receiver would make Django read the rows that it now deletes in one statement.
        if root in declared or not internals.deletes_without_reading(model):
            post_delete.connect(_after_deletion, sender=model)


def _can_recur(model: type[Model]) -> bool:
    key = model._meta.pk
    is_generated = isinstance(key, AutoField) or (key.has_default() and callable(key.default))
    return not (is_generated or model._meta.app_config.name in _NO_TENANTS)


def _before_save(sender: type[Model], instance: Model, raw: bool, using: str, **_: Any) -> None:
    """For a deletion that sent no signal, or whose transaction is still open."""
    model = tenants.root_model(sender)
    pk = getattr(instance, model._meta.pk.attname) or instance.pk
    if raw or pk is None or hasattr(pk, "resolve_expression") or internals.is_migrating():
        return
    if not (instance._state.adding or vars(instance._state).pop("webhooks_deleted", False)):
        return
    key = tenants.key_of_row(model, pk)
    tenant = Tenant.objects.with_keys(key).first()
    if tenant is None or not retiring.is_gone(model, pk, using):
        return
    ledger = committing.existing_ledger(connections[using])
    if tenant.name or (ledger and key in _deleted(ledger, model)):
        _retire(tenant, ledger)
    else:
        # It was made from a key alone, ahead of its object. The name marks it as this object's.
        Tenant.objects.filter(pk=tenant.pk).update(name=key)


def _after_deletion(sender: type[Model], instance: Model, **details: Any) -> None:
    if instance.pk is None or internals.is_migrating():
        return
    model = tenants.root_model(sender)
    db = connections[details.get("using") or instance._state.db or "default"]
    key = tenants.key_of_row(model, instance.pk)
    # Django does not mark it as new again, though a save would insert it.
    vars(instance._state)["webhooks_deleted"] = True
    if not internals.in_transaction(db):
        _retire_gone(model, {key: instance.pk}, db.alias, None)
        return
    # Not yet, so that the rest of the transaction can still tell the tenant of its deletion.
    ledger = committing.ledger_of(db)
    ledger.journal.put(_deleted(ledger, model), key, instance.pk)
    ledger.journal.put(ledger.last_steps, model, partial(_retire_deleted, ledger, model))


def _deleted(ledger: Ledger, model: type[Model]) -> Table:
    """The primary key of each object that the transaction has deleted, by its tenant's key."""
    by_model: dict[type[Model], Table] = vars(ledger.db).setdefault("webhooks_deleted", {})
    if model not in by_model:
        by_model[model] = ledger.journal.new_table()
        ledger.journal.before_write.append(partial(_before_write, ledger, model))
    return by_model[model]


def _before_write(ledger: Ledger, model: type[Model], statement: str) -> None:
    """`bulk_create` sends no signal."""
    table = ledger.db.ops.quote_name(model._meta.db_table).lower()
    if statement.startswith("insert") and table in statement:
        _retire_deleted(ledger, model)


def _retire_deleted(ledger: Ledger, model: type[Model]) -> None:
    deleted = _deleted(ledger, model)
    pks = dict(deleted)
    for key in pks:
        ledger.journal.put(deleted, key, None)
    _retire_gone(model, pks, ledger.db.alias, ledger)


def _retire_gone(
    model: type[Model], pks: Mapping[str, Any], using: str, ledger: Ledger | None
) -> None:
    """Packages send `post_delete` by hand, for a row that stays."""
    all_keys = list(pks)
    for start in range(0, len(all_keys), BATCH):
        for tenant in Tenant.objects.with_keys(*all_keys[start : start + BATCH]).order_by("pk"):
            if retiring.is_gone(model, pks[tenant.key], using):
                _retire(tenant, ledger)


def _retire(tenant: Tenant, ledger: Ledger | None) -> None:
    new_key = retiring.retire(tenant)
    if new_key and ledger and ledger.events:
        earlier = ledger.retired.get(tenant.key, ())
        ledger.journal.put(ledger.retired, tenant.key, (*earlier, (ledger.now(), new_key)))
