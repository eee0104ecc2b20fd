"""Subscriptions, and the events for them."""

from collections.abc import Iterator, Sequence
from itertools import cycle, islice
from random import Random
from typing import Any, NamedTuple
from urllib.parse import urljoin
from uuid import uuid4

from benchmarks.receiver.remote import Receiver
from benchmarks.shop.webhooks import order_paid
from django_webhooks import subscriptions
from django_webhooks.conf import conf
from django_webhooks.encoding import encode
from django_webhooks.encryption import encrypt
from django_webhooks.models import Endpoint, Secret, Subscription, Tenant
from django_webhooks.models.endpoint import UNLEASED
from django_webhooks.models.tenant import digest
from django_webhooks.transport.urls import origin

KB = 1000
BYTES_PER_EMIT = 5_000_000

# In bytes. Between two bounds, each doubling of the size is as likely as any other.
Size = int | tuple[int, int]


class Load(NamedTuple):
    """A backlog, as every sender gets it."""

    deliveries: int
    endpoints: int = 50
    hosts: int = 1
    behaviour: str = "ok"
    size: Size = KB


class Subscriber(NamedTuple):
    id: int
    tenant_id: int
    store: str
    url: str
    path: str
    secret: str


def subscribe(
    receiver: Receiver, count: int, behaviour: str = "ok", *, hosts: int = 1, tenants: int = 0
) -> list[Subscriber]:
    """What `django_webhooks.subscribe` stores, in bulk. By default each has its own tenant."""
    batch, profile = uuid4().hex[:8], conf.default_profile
    keys = [f"store-{batch}-{number}" for number in range(tenants or count)]
    owners = Tenant.objects.bulk_create(Tenant(key=key, digest=digest(key)) for key in keys)
    paths = [f"/{behaviour}/{batch}/{number}" for number in range(count)]
    urls = [base + path for base, path in zip(cycle(receiver.origins(hosts)), paths)]
    secrets = [conf.profiles[profile].new_secret() for _ in range(count)]
    stored = Subscription.objects.bulk_create(
        Subscription(
            tenant=tenant,
            profile=profile,
            events=["*"],
            encrypted_url=encrypt(url),
            masked_url=origin(url),
        )
        for tenant, url in zip(cycle(owners), urls)
    )
    Endpoint.objects.bulk_create(Endpoint(subscription=s, leased_until=UNLEASED) for s in stored)
    Secret.objects.bulk_create(
        Secret(tenant=s.tenant, profile=profile, subscription=s, encrypted_value=encrypt(secret))
        for s, secret in zip(stored, secrets, strict=True)
    )
    return [
        Subscriber(s.pk, s.tenant_id, s.tenant.key, url, path, secret)
        for s, url, path, secret in zip(stored, urls, paths, secrets, strict=True)
    ]


def subscribe_each(receiver: Receiver, tenants: int) -> list[Subscriber]:
    """One subscription for each tenant, made as a host makes it."""
    [base] = receiver.origins(1)
    subscribers = []
    for number in range(tenants):
        store = f"store-{number}"
        path = f"/ok/each/{number}"
        made = subscriptions.subscribe(tenant=store, url=base + path)
        assert made.secret
        row = made.subscription
        subscribers.append(Subscriber(row.pk, row.tenant_id, store, base + path, path, made.secret))
    return subscribers


def add_oauth2(subscribers: Sequence[Subscriber]) -> None:
    """Each gets a client of its own."""
    for each in subscribers:
        client = {"client_id": each.store, "client_secret": "secret"}
        oauth2 = {"token_url": urljoin(each.url, "/token"), **client}
        subscriptions.update(Subscription.objects.get(pk=each.id), oauth2=oauth2)


def secrets_of(subscribers: Sequence[Subscriber]) -> dict[str, str]:
    return {subscriber.path: subscriber.secret for subscriber in subscribers}


def orders(
    subscribers: Sequence[Subscriber], count: int, size: Size = KB
) -> Iterator[dict[str, Any]]:
    """For each subscriber in turn: `size` bytes of JSON, which the database cannot compress."""
    random = Random(0)
    least, most = (size, size) if isinstance(size, int) else size
    for number, subscriber in zip(range(count), cycle(subscribers)):
        order = {"id": number, "store": subscriber.store, "notes": ""}
        room = round(least * (most / least) ** random.random()) - len(encode(order))
        yield {**order, "notes": random.randbytes(room // 2 + 1).hex()[:room]}


def emit_backlog(subscribers: Sequence[Subscriber], count: int, size: Size = KB) -> None:
    remaining = orders(subscribers, count, size)
    largest = size if isinstance(size, int) else size[1]
    while batch := list(islice(remaining, BYTES_PER_EMIT // largest)):
        order_paid.emit_many(batch)
