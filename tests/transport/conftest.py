import socket
from ipaddress import ip_network

import pytest

from django_webhooks.transport import Target
from tests.support.receiver import Receiver, Server
from tests.support.sender import BlockingSender

LOOPBACK = [ip_network("127.0.0.0/8")]
NAMES = ("127.0.0.1", "shop.example", "*.shops.example")
# Far longer than any test should take, so only a fault runs into it.
PATIENT = 60


class Dns(dict):
    """Maps a name to its addresses, to an error, or to a function that returns either."""

    def __init__(self):
        self.lookups = []

    def getaddrinfo(self, host, port, *args, **kwargs):
        if host == "127.0.0.1":
            return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", (host, port))]
        self.lookups.append(host)
        answer = self.get(host, socket.gaierror(socket.EAI_NONAME, "Unknown name"))
        if callable(answer):
            answer = answer()
        if isinstance(answer, Exception):
            raise answer
        return [(0, socket.SOCK_STREAM, 6, "", (address, port)) for address in answer]


class Plain(Server):
    """Misbehaves below TLS."""

    def __init__(self, behaviour):
        super().__init__()
        self.behaviour = behaviour
        self.url = f"https://127.0.0.1:{self.port}/"

    def _serve(self, sock, number):
        self.behaviour(sock, self._stopping)


@pytest.fixture(autouse=True)
def dns(monkeypatch):
    dns = Dns()
    dns["shop.example"] = ["127.0.0.1"]
    monkeypatch.setattr(socket, "getaddrinfo", dns.getaddrinfo)
    return dns


@pytest.fixture
def receiver(ca, ca_path, configure):
    configure(CA_BUNDLE=ca_path)
    with Receiver(ca, names=NAMES) as receiver:
        yield receiver


@pytest.fixture
def make_client(ca):
    clients = []
    with ca.cert_pem.tempfile() as path:

        def make(**options):
            clients.append(
                BlockingSender(**{"allowed_networks": LOOPBACK, "ca_bundle": path, **options})
            )
            return clients[-1]

        yield make
    for client in clients:
        client.close()


@pytest.fixture
def sender(make_client):
    return make_client()


@pytest.fixture
def closed_port():
    """A port of ours on which nothing listens."""
    with socket.socket() as sock:
        sock.bind(("127.0.0.1", 0))
        yield sock.getsockname()[1]


def post(client, url, *, headers=None, body=b"{}", timeout=PATIENT, extra=None):
    """The outcome, without its phase: that depends on the machine's load unless a step hangs."""
    return client.post(Target(url, extra or {}), headers or {}, body, timeout)._replace(phase="")


def finish(client):
    """The outcomes of all requests in flight, by tag."""
    outcomes = {}
    while client.in_flight:
        outcomes.update(client.wait(PATIENT))
    return outcomes
