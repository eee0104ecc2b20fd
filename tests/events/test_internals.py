"""Each fails when Django changes something undocumented that the bindings rely on."""

import inspect
import re
from importlib import import_module
from pathlib import Path

import pytest
from django.core.management import call_command
from django.db import connection, transaction
from django.db.models import Model
from django.db.models.signals import post_migrate, post_save

from django_webhooks.events.bindings import internals
from tests.shop.models import Invoice, Line, Order, Store, Voucher


def test_the_table_write_has_the_signature_that_is_wrapped():
    expected = ["self", "raw", "cls", "force_insert", "force_update", "using", "update_fields"]
    assert list(inspect.signature(Model._save_table).parameters) == expected


def test_atomic_blocks_tell_a_test_from_a_transaction(either_mode):
    assert not internals.in_transaction(connection)
    with transaction.atomic(savepoint=False):
        assert internals.in_transaction(connection)


def test_a_models_receivers_can_be_listed(connect):
    def receiver(**kwargs):
        pass

    connect(post_save, Store)(receiver)
    assert receiver in internals.save_receivers(Store)
    assert receiver not in internals.save_receivers(Order)


def test_an_override_of_save_is_told_from_our_wrapper(db, bind_order):
    bind_order("saved", sender=[Invoice, Line])
    assert internals.overrides_save(Invoice)
    assert not internals.overrides_save(Line)


def test_the_collector_tells_which_models_it_deletes_unread():
    assert internals.deletes_without_reading(Voucher)
    assert not internals.deletes_without_reading(Order)


def test_a_queryset_tells_which_database_its_caller_chose():
    assert internals.chosen_database(Order.objects.all()) is None
    assert internals.chosen_database(Order.objects.using("other")) == "other"


def test_an_instance_has_only_the_known_caches_beside_its_columns(db):
    Store.objects.create()
    store = Store.objects.prefetch_related("product_set").get()
    assert vars(store).keys() - {"id", "name"} == set(internals.INSTANCE_CACHES)


@pytest.mark.parametrize("name", [*internals.FIXTURE_LOADERS, *internals.MIGRATORS])
def test_the_modules_that_load_fixtures_and_migrate_exist(name):
    assert import_module(name).__name__ == name


def test_migrate_is_seen_from_the_receivers_that_it_calls(transactional_db, connect):
    seen = set()
    connect(post_migrate, None)(lambda **_: seen.add(internals.is_migrating()))
    call_command("migrate", "sessions", verbosity=0)
    assert (seen, internals.is_migrating()) == ({True}, False)


def test_no_other_file_of_the_bindings_uses_a_private_name_of_djangos():
    private = re.compile(
        r"(?<!self)(?<!super\(\))\._(?!meta\b|state\b|base_manager\b|replace\b|asdict\b|_)\w+"
        r"|\.(?:in_atomic_block|atomic_blocks|savepoint_ids|needs_rollback|run_on_commit)\b(?!\()"
    )
    others = set(Path(internals.__file__).parent.glob("*.py")) - {Path(internals.__file__)}
    found = {path.name: private.findall(path.read_text()) for path in others}
    assert {name: uses for name, uses in found.items() if uses} == {}
