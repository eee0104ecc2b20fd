"""The two rules of `emit_on`, as a test that any scenario can be put through.

A binding is invisible to its host, and an object's last event is what a fresh request would
serialise afterwards. Import the `oracle` fixture in a conftest.py. Its tests run under autocommit,
in `atomic()`, and in the sandbox under `TestCase`.

    def test_paying(oracle):
        def pay():
            order = Order.objects.get()
            order.status = "paid"
            order.save()
            return order.status

        oracle.bind("order.saved", post_save, Order, OrderSerializer)
        events = oracle.run(pay, given=Order.objects.create)
        assert [event.data["status"] for event in events] == ["paid"]

The host's tables are emptied before each run, so make all starting data in `given`. Keys start
from 1 each time. A scenario returns plain values, and a serializer shows the key as `id`.
"""

import json
from collections import Counter
from concurrent.futures import Future
from contextlib import nullcontext
from datetime import datetime
from typing import Any, NamedTuple
from uuid import UUID

import pytest
from django.apps import apps
from django.core.cache import cache
from django.core.management.color import no_style
from django.db import connection, transaction
from django.db.models import QuerySet
from django.db.models.signals import post_delete, post_save, pre_delete
from django.test import TestCase
from rest_framework.renderers import JSONRenderer

from django_webhooks import subscribe
from django_webhooks.testing import Sandbox

AUTOCOMMIT = "autocommit"
ATOMIC = "atomic"
TEST_CASE = "TestCase"

NOT_THE_HOSTS = ("django_webhooks.", "django_q.", "contenttypes.", "auth.Permission")


@pytest.fixture(params=[AUTOCOMMIT, ATOMIC, TEST_CASE])
def oracle(request, transactional_db, declare):
    return Oracle(request.param, declare)


class Event(NamedTuple):
    type: str
    data: Any
    # The place that it was sent for, or None if the oracle has one place.
    tenant: str | None


class Binding(NamedTuple):
    name: str
    signal: Any
    model: Any
    serializer: Any
    declared: dict
    options: dict

    @property
    def is_deletion(self):
        return self.signal in (pre_delete, post_delete)

    @property
    def always_fires(self):
        return not self.options.keys() & {"when", "fields"}


class Run(NamedTuple):
    result: Any
    error: Exception | None
    rows: dict
    before: dict
    after: dict
    events: list[Event]


class Oracle:
    def __init__(self, mode, declare):
        self.mode = mode
        # With several schemas: for each tenant's name, a function that gives its context manager.
        self.places = {None: nullcontext}
        self.models = [
            model
            for model in apps.get_models(include_auto_created=True)
            if model._meta.managed
            and not model._meta.proxy
            and not model._meta.label.startswith(NOT_THE_HOSTS)
        ]
        self._declare = declare
        self._bindings = {}
        self._is_bound = False

    def bind(self, name, signal, model, serializer, *, declared=None, **options):
        """Notes a binding for the bound run. `options` go to `emit_on`, and `declared` to the type.

        `model` is what the events are about. It is also the sender, unless `sender=` is given.
        """
        self._bindings[name] = Binding(name, signal, model, serializer, declared or {}, options)

    def run(self, scenario, *, given=None, raises=None, current=True):
        """Asserts both rules, and returns the events in the order in which they are sent.

        `raises` is the error that the scenario ends with. Pass `current=False` only if it ends
        with a change that no binding is meant to see: the second rule is then left to the test.
        """
        self._start(given)
        unbound = self._run(scenario)
        if unbound.error and not isinstance(unbound.error, raises or ()):
            raise AssertionError("The scenario fails with nothing bound.") from unbound.error
        assert bool(unbound.error) == bool(raises), "The scenario was expected to fail."
        last_stood = {**unbound.before, **self._watch_deletions(scenario, given)}

        self._start(given)
        self._connect()
        bound = self._run(scenario)
        if repr(bound.error) != repr(unbound.error):
            message = f"Bound: {bound.error!r}. Unbound: {unbound.error!r}."
            raise AssertionError(message) from bound.error
        _same(bound.result, unbound.result, "The host's result")
        for table, rows in unbound.rows.items():
            _same(bound.rows.get(table), rows, f"The rows of {table}")
        if current:
            self._check_last_events(bound, last_stood)
            self._check_none_is_lost(bound)
        return bound.events

    def _start(self, given):
        tables = [model._meta.db_table for model in self.models]
        sequences = [
            {"table": model._meta.db_table, "column": model._meta.auto_field.column}
            for model in self.models
            if model._meta.auto_field
        ]
        for place in self.places.values():
            with place(), connection.cursor() as cursor:
                with connection.constraint_checks_disabled(), transaction.atomic():
                    for table in tables:
                        cursor.execute(f"DELETE FROM {connection.ops.quote_name(table)}")
                for sql in connection.ops.sequence_reset_by_name_sql(no_style(), sequences):
                    cursor.execute(sql)
        cache.clear()
        if given:
            given()

    def _connect(self):
        self._is_bound = True
        for each in self._bindings.values():
            type_ = self._declare(each.name, serializer=each.serializer, **each.declared)
            type_.emit_on(each.signal, **{"sender": each.model, **each.options})
        for tenant in self.places:
            subscribe(tenant=tenant, url=f"https://127.0.0.1:1/{tenant or ''}", ordered=True)

    def _run(self, scenario):
        before = self._serialised()
        if self.mode == TEST_CASE:
            return _under_test_case(lambda: self._run_in_sandbox(scenario, before))
        if self.mode == ATOMIC:
            scenario = transaction.atomic(scenario)
        result, error = _outcome(scenario)
        events = _delivered() if self._is_bound else []
        return Run(result, error, self._rows(), before, self._serialised(), events)

    def _run_in_sandbox(self, scenario, before):
        with Sandbox() as sandbox:
            result, error = _outcome(scenario)
            if transaction.get_rollback():
                # An error has broken the test's transaction, so nothing of it can be read.
                return Run(result, error, {}, before, before, [])
            emitted = sandbox.emitted() if self._is_bound else []
            events = [
                Event(each.type, each.data, each.tenant_key if len(self.places) > 1 else None)
                for each in emitted
            ]
            return Run(result, error, self._rows(), before, self._serialised(), events)

    def _watch_deletions(self, scenario, given):
        """How each object stood as it went. A run of its own, since a receiver changes Django."""
        deletions = [each for each in self._bindings.values() if each.is_deletion]
        stood = {}

        def look(instance, **kwargs):
            stood.update(self._serialised(only=instance))

        if deletions:
            self._start(given)
            pre_delete.connect(look)
            try:
                self._run(scenario)
            finally:
                pre_delete.disconnect(look)
        return stood

    def _rows(self):
        found = {}
        for tenant, place in self.places.items():
            for model in self.models:
                columns = [field.attname for field in model._meta.local_concrete_fields]
                stored = QuerySet(model).using(connection.alias).values_list(*columns)
                with place():
                    # django-cacheops does not cache an iterator.
                    rows = list(stored.iterator())
                found[tenant, model._meta.label] = Counter(repr(_steady(row)) for row in rows)
        return found

    def _serialised(self, only=None):
        """What a fresh request would show of every object, by type, tenant and id."""
        found = {}
        for tenant, place in self.places.items():
            for each in self._bindings.values():
                objects = each.model._base_manager.using(connection.alias)
                if only is not None:
                    if not (each.is_deletion and isinstance(only, each.model)):
                        continue
                    objects = objects.filter(pk=only.pk)
                with place():
                    for instance in objects.iterator():
                        data = json.loads(JSONRenderer().render(each.serializer(instance).data))
                        found[each.name, tenant, data["id"]] = data
        return found

    def _check_last_events(self, run, last_stood):
        last = {
            (self._bindings[event.type].model, event.tenant, event.data["id"]): event
            for event in run.events
        }
        for (model, tenant, id_), event in last.items():
            key = (event.type, tenant, id_)
            what = f"The last event of {model.__name__} {id_}, {event.type}"
            if key in run.after:
                _same(_state(event.data), _state(run.after[key]), what)
            elif self._bindings[event.type].is_deletion:
                assert key in last_stood, f"{what}, is of an object that was never deleted."
                _same(_state(event.data), _state(last_stood[key]), what)
            else:
                assert not any(
                    each.model is model and each.is_deletion and each.always_fires
                    for each in self._bindings.values()
                ), f"{what}, is not its deletion."

    def _check_none_is_lost(self, run):
        for key in run.before.keys() | run.after.keys():
            name, tenant, id_ = key
            binding = self._bindings[name]
            if key in run.after:
                is_owed = binding.signal is post_save and run.after[key] != run.before.get(key)
            else:
                is_owed = binding.is_deletion
            told = [
                self._bindings[event.type]
                for event in run.events
                if (event.tenant, event.data["id"]) == (tenant, id_)
            ]
            # A deletion that keeps the row may stand for the save that marked it.
            is_told = any(
                each is binding or (each.is_deletion and each.model is binding.model)
                for each in told
            )
            if is_owed and binding.always_fires:
                assert is_told, f"No event for {key}. Sent: {run.events}"


def _outcome(scenario):
    try:
        return scenario(), None
    except Exception as error:
        return None, error


def _under_test_case(function):
    outcome = Future()

    class Case(TestCase):
        def runTest(self):
            try:
                outcome.set_result(function())
            except BaseException as error:  # Or `debug` would leave the transaction open.
                outcome.set_exception(error)

    Case.setUpClass()
    try:
        Case().debug()
    finally:
        Case.tearDownClass()
        Case.doClassCleanups()
    return outcome.result()


def _delivered():
    """What the receivers get now. An event that is still held back is not among it."""
    with Sandbox() as sandbox:
        while sandbox.deliver():
            pass
    return [
        Event(request.json()["type"], request.json()["data"], request.url.split("/")[-1] or None)
        for request in sandbox.requests
    ]


def _steady(row):
    """Without the times and UUIDs, which differ from one run to the next."""
    return [type(value) if isinstance(value, datetime | UUID) else value for value in row]


def _state(data):
    """A `ChangesField` tells of the event, and a fresh request has none."""
    return {name: value for name, value in data.items() if name != "changes"}


def _same(got, expected, what):
    assert got == expected, f"{what}:\n     got {got!r}\nexpected {expected!r}"
