import json
from dataclasses import dataclass
from decimal import Decimal

import pytest
from django.contrib.auth.models import User
from django.core.management import call_command
from drf_spectacular.settings import patched_settings
from jsonschema import Draft202012Validator, FormatChecker
from rest_framework import serializers

from django_webhooks import registry
from django_webhooks.catalog.examples import example_of
from django_webhooks.catalog.fields import fields_of
from django_webhooks.catalog.page import render_page
from django_webhooks.catalog.schemas import (
    data_schema,
    envelope_schema,
    example_data,
    example_message,
)
from django_webhooks.profiles import MeuPedido, Standard, Typedit, envelope, order_events
from tests.catalog.contracts import Reshaping


class Line(serializers.Serializer):
    price = serializers.DecimalField(max_digits=6, decimal_places=2)
    share = serializers.DecimalField(max_digits=3, decimal_places=3)
    quantity = serializers.IntegerField(min_value=5, max_value=9)


class Order(serializers.Serializer):
    id = serializers.UUIDField(read_only=True)
    status = serializers.ChoiceField(["open", "paid"], allow_null=True)
    code = serializers.CharField(min_length=8, max_length=8, help_text="On the receipt.")
    paid_at = serializers.DateTimeField(allow_null=True)
    lines = Line(many=True)
    gift = Line(allow_null=True)
    card = serializers.CharField(write_only=True)
    untyped = serializers.SerializerMethodField()

    def get_untyped(self, order):
        return "x"


def validator(schema):
    Draft202012Validator.check_schema(schema)
    return Draft202012Validator(schema, format_checker=FormatChecker())


@pytest.mark.parametrize("version", ["3.0.3", "3.1.0"])
def test_a_serializer_becomes_an_inline_json_schema_that_its_example_meets(declare, version):
    type_ = declare("test.order", serializer=Order)
    with patched_settings({"OAS_VERSION": version}):
        schema, example = data_schema(type_), example_data(type_)
    assert "$ref" not in json.dumps(schema)
    assert example["lines"] == [{"price": "19.90", "share": "0.900", "quantity": 5}]
    assert validator(schema).is_valid(example)
    assert validator(schema).is_valid({**example, "gift": None, "paid_at": None, "status": None})
    assert not validator(schema).is_valid({**example, "lines": [{"price": 1}]})


def test_a_write_only_field_is_left_out(declare):
    assert "card" not in json.dumps(data_schema(declare("test.order", serializer=Order)))


def test_the_hosts_own_schema_is_not_failed_by_our_warnings(declare, settings, tmp_path):
    settings.ROOT_URLCONF = "django_webhooks.catalog.urls"
    data_schema(declare("test.order", serializer=Order))
    call_command("spectacular", "--fail-on-warn", file=tmp_path / "schema.yaml")
    assert "openapi" in (tmp_path / "schema.yaml").read_text()


def test_a_model_serializer_needs_no_database(declare):
    class Member(serializers.ModelSerializer):
        class Meta:
            model = User
            fields = ["id", "email", "groups"]

    example = example_data(declare("test.member", serializer=Member))
    assert example == {"id": 1, "email": "customer@example.com", "groups": [1]}


def test_a_serializer_that_contains_itself_ends(declare):
    class Node(serializers.Serializer):
        def get_fields(self):
            return {"children": Node(many=True)}

    assert example_data(declare("test.tree", serializer=Node)) == {"children": [{}]}


def test_serializers_of_the_same_name_stay_apart(declare):
    def item(field):
        return type("Item", (serializers.Serializer,), {field: serializers.BooleanField()})()

    both = type("Both", (serializers.Serializer,), {"a": item("x"), "b": item("y")})
    example = example_data(declare("test.both", serializer=both))
    assert example == {"a": {"x": True}, "b": {"y": True}}


def test_without_a_serializer_any_object_fits(ping):
    assert data_schema(ping) == {"type": "object"}
    assert example_data(ping) == {}


def test_a_declared_example_is_shown_as_it_is_sent(declare):
    type_ = declare("test.order", serializer=Order, example={"total": Decimal("19.90")})
    assert example_data(type_) == {"total": "19.90"}


@pytest.mark.parametrize(("profile", "type_member"), [(Standard(), "type"), (Typedit(), "event")])
def test_the_envelope_nests_the_data_schema(declare, profile, type_member):
    type_ = declare("test.order", serializer=Order)
    schema = envelope_schema(profile, type_)
    body = json.loads(profile.body(example_message(type_.name, example_data(type_)), 0))
    assert schema["properties"]["data"] == data_schema(type_)
    assert schema["required"] == list(body)
    assert validator(schema).is_valid(body)
    assert not validator(schema).is_valid({**body, type_member: "other"})


@pytest.mark.parametrize("name", order_events.EVENT_TYPES)
def test_every_open_delivery_example_passes_the_check_and_the_envelope(name, declare):
    registry.declarations.clear()
    profile, type_ = MeuPedido(), declare(name, profiles=["meupedido"])
    data = example_data(type_)
    profile.check(name, data)
    body = json.loads(profile.body(example_message(name, data), 0))
    schema = envelope_schema(profile, type_)
    assert validator(schema).is_valid(body)
    assert schema["required"] == list(body)
    assert schema["properties"]["orderURL"]["format"] == "uri"
    assert "virtualBrand" in schema["properties"]
    fullest = example_message(name, example_of(profile.data_schema(name)))
    assert list(json.loads(profile.body(fullest, 0))) == list(schema["properties"])


def test_an_undeclared_body_is_promised_only_what_is_known_of_it(declare):
    type_ = declare("test.order", serializer=Order)
    schema = envelope_schema(Reshaping(), type_)

    assert [(f.parent + f.name, f.type, f.required) for f in fields_of(schema)] == [
        ("meta", "object", True),
        ("meta.id", "string (uuid)", True),
        ("meta.topic", "string", True),
        ("meta.at", "integer (unix-time)", True),
        ("version", "JSON", False),
        ("order", "object", False),
        ("order.orderCode", "JSON", False),
        ("order.shouted", "JSON", False),
        ("order.items", "JSON", False),
    ]
    real = {"code": None, "status": "paid", "lines": [], "note": "No onions."}
    body = json.loads(Reshaping().body(example_message(type_.name, real), 0))
    assert validator(schema).is_valid(body)


def test_a_contract_declares_its_body_from_the_schema_of_the_data(declare):
    class Brief(Standard):
        def body(self, message, now):
            order = json.loads(message.data)
            return json.dumps({"id": message.event_id, "order": order["code"]}).encode()

        def body_schema(self, event_type, data):
            return envelope.object_of(id=envelope.event_id(), order=data["properties"]["code"])

    schema = envelope_schema(Brief(), declare("test.order", serializer=Order))
    assert [(f.name, f.type, f.required) for f in fields_of(schema)] == [
        ("id", "string (uuid)", True),
        ("order", "string", True),
    ]
    assert schema["properties"]["order"]["description"] == "On the receipt."


def test_a_body_from_a_mixin_is_not_given_the_schema_of_the_one_it_replaces(declare):
    class Wrapping:
        def body(self, message, now):
            return b'{"object":%s}' % message.data

    class Wrapped(Wrapping, Standard):
        pass

    type_ = declare("test.order", serializer=Order)
    assert envelope_schema(Wrapped(), type_) == envelope.object_of(object=data_schema(type_))


def test_a_contract_that_sends_the_bare_data_has_its_schema(declare):
    @dataclass(frozen=True, kw_only=True)
    class Bare(Typedit):
        def body(self, message, now):
            return message.data

    type_ = declare("test.order", serializer=Order)
    assert envelope_schema(Bare(), type_) == data_schema(type_)


def test_a_serializer_may_choose_its_fields_by_its_context(declare):
    class ByTenant(serializers.Serializer):
        name = serializers.CharField()

        def get_fields(self):
            return {} if self.context["tenant"] == "guest" else super().get_fields()

    assert example_data(declare("test.cut", serializer=ByTenant)) == {"name": "text"}


def test_a_serializer_that_needs_a_real_tenant_is_shown_as_any_object(declare):
    class ByPlan(serializers.Serializer):
        def get_fields(self):
            return {name: serializers.CharField() for name in self.context["tenant"].columns}

    type_ = declare("test.cut", serializer=ByPlan)
    assert data_schema(type_) == {"type": "object"}
    assert "test.cut" in render_page("standard", "en")
