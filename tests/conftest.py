from contextlib import ExitStack

import pytest
import trustme

from django_webhooks import EventType, registry
from django_webhooks import subscribe as subscribe_for_real
from tests.support.bindings import undone_afterwards
from tests.support.cluster import Cluster
from tests.support.receiver import Receiver


@pytest.fixture(scope="session")
def ca():
    return trustme.CA()


@pytest.fixture(scope="session")
def ca_path(ca, tmp_path_factory):
    path = tmp_path_factory.mktemp("ca") / "ca.pem"
    ca.cert_pem.write_to_path(path)
    return str(path)


@pytest.fixture
def configure(settings):
    """Changes keys of the WEBHOOKS setting for one test."""

    def configure(**keys):
        settings.WEBHOOKS = {**settings.WEBHOOKS, **keys}

    return configure


@pytest.fixture
def receiver(ca, ca_path, configure):
    """A real HTTPS receiver that deliveries trust."""
    configure(CA_BUNDLE=ca_path)
    with Receiver(ca) as receiver:
        yield receiver


@pytest.fixture
def declare():
    """`EventType`, whose declarations and bindings end with the test."""
    before = dict(registry.declarations)
    with undone_afterwards():
        yield EventType
    registry.declarations.clear()
    registry.declarations.update(before)


@pytest.fixture
def ping(declare):
    """An event type that takes any dict, on `standard` and `typedit`."""
    return declare("test.ping", "Ping")


@pytest.fixture
def subscribe(db, receiver):
    """`subscribe`, with the URL defaulting to a path on `receiver`."""

    def subscribe(path="/", **options):
        return subscribe_for_real(**{"url": receiver.url(path), **options})

    return subscribe


@pytest.fixture
def start_cluster(transactional_db, tmp_path_factory):
    """Starts a real `qcluster` on the test's database and current settings."""
    with ExitStack() as clusters:
        yield lambda **options: clusters.enter_context(
            Cluster(tmp_path_factory.mktemp("cluster"), **options)
        )
