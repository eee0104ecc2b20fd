import pytest
from django.db import connections
from django.db.backends.sqlite3.base import DatabaseWrapper
from django.db.models.signals import post_save
from rest_framework import serializers

from django_webhooks import subscribe
from tests.shop.models import Kiosk, Order, Sale, Tag
from tests.support.oracle import oracle  # noqa: F401


def pytest_generate_tests(metafunc):
    if "either_mode" in metafunc.fixturenames:
        modes = [
            pytest.param("transactional_db", marks=pytest.mark.django_db(transaction=True)),
            pytest.param("db", marks=pytest.mark.django_db),
        ]
        metafunc.parametrize("either_mode", modes, indirect=True)


@pytest.fixture
def either_mode(request):
    """Runs a test with real commits, and again inside a `TestCase`'s transaction."""
    request.getfixturevalue(request.param)


class OrderSerializer(serializers.ModelSerializer):
    lines = serializers.SlugRelatedField("name", many=True, read_only=True)

    class Meta:
        model = Order
        fields = "__all__"


@pytest.fixture
def bind_order(declare):
    """Binds a new type to `Order`. With a status, it fires when an order reaches that one."""

    def bind(name, status=None, *, signal=post_save, sender=Order, declared=None, **options):
        if not bind.subscribed:
            bind.subscribed = subscribe(url="https://127.0.0.1:1/")
        if status:
            options.update(fields=["status"], when=lambda instance, **_: instance.status == status)
        type_ = declare(name, **{"serializer": OrderSerializer, **(declared or {})})
        type_.emit_on(signal, sender=sender, **options)
        return type_

    bind.subscribed = None
    return bind


@pytest.fixture
def connect():
    """Connects a host's receiver until the test ends."""
    connected = []

    def connect(signal, sender):
        def decorate(receiver):
            signal.connect(receiver, sender=sender)
            connected.append((signal, sender, receiver))

        return decorate

    yield connect
    for signal, sender, receiver in connected:
        signal.disconnect(receiver, sender=sender)


@pytest.fixture
def other_database(tmp_path):
    settings = {"ENGINE": "django.db.backends.sqlite3", "NAME": tmp_path / "other.sqlite3"}
    settings = connections.configure_settings({"default": settings})["default"]
    other = connections["other"] = DatabaseWrapper(settings, "other")
    with other.schema_editor() as editor:
        editor.create_model(Tag)
        editor.create_model(Kiosk)
        editor.create_model(Sale)
    yield "other"
    other.close()
    del connections["other"]
