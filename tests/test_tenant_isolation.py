"""Two tenants do everything, in a random order, and neither can read a mark of the other's."""

import re
from collections import defaultdict
from contextlib import suppress
from html import unescape
from random import Random
from types import SimpleNamespace
from urllib.parse import urljoin, urlsplit

import pytest
from django.contrib.auth.models import User
from django.db.models.signals import post_save
from django.test import Client
from rest_framework import serializers

from django_webhooks import access, tenants
from django_webhooks.testing import Sandbox
from django_webhooks.transport import Target
from django_webhooks.urls import router
from django_webhooks.worker import deliver_due
from tests.shop.models import Product, Store
from tests.support.stock_server import answer, read_body, stock_server

MARKS = ("mark-of-ana", "mark-of-bia")
STEPS = 30


class Basket(serializers.Serializer):
    """Shows each store its own lines, and keeps them as hosts' serializers do."""

    lines = serializers.SerializerMethodField()

    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        self.found = []

    def get_lines(self, basket):
        self.found += basket.lines[self.context["tenant"].pk]
        return self.found


class Named(serializers.Serializer):
    name = serializers.CharField()


class Host:
    """One receiver for both tenants. It mixes up the requests of a connection in many ways."""

    def __init__(self, random):
        self.random = random
        self.ways = ["ok", "confuse", "confuse", "refuse", "twice", "hang up"]
        self.received = defaultdict(list)  # By the mark in the URL.

    def handle(self, handler):
        is_read = self.random.random() > 0.15
        body = read_body(handler) if is_read else b""
        request = f"{handler.requestline}\n{handler.headers}".encode() + body
        self.received[handler.path.split("/")[1]].append(request.decode())
        earlier = getattr(handler, "earlier", b"")
        handler.earlier = request
        match self.random.choice(self.ways):
            case "ok":
                answer(handler, 200)
            case "confuse":
                answer(handler, 200, earlier)
            case "refuse":
                answer(handler, self.random.choice([401, 500]), request)
            case "twice":
                answer(handler, 200)
                with suppress(OSError):
                    handler.rfile.peek(1)  # It waits for the next request, if there is one.
                answer(handler, 200, request)
            case "hang up":
                handler.close_connection = True


class Customer:
    """A tenant's owner, who keeps all that they are shown in `seen`, by where it came from."""

    def __init__(self, mark, address):
        self.mark = mark
        self.store = Store.objects.create(name=f"Store {mark}")
        self.seen = defaultdict(list)
        self.known = {"api": set(), "portal": set()}
        user = User.objects.create(username=f"user-{mark}")
        access.grant(user, self.store, "owner", staff=False)
        key = access.create_api_key(self.store, "owner", name=f"Key {mark}").secret
        self.api = Client(headers={"Authorization": f"Bearer {key}"})
        self.portal = Client()
        self.portal.force_login(user)
        self.subscriptions = [self.subscribe(address, mode) for mode in ("BOTH", "WEBHOOK")]

    def subscribe(self, address, mode):
        options = {
            "url": f"{address}/{self.mark}/{mode}",
            "mode": mode,
            "description": f"Till {self.mark}",
            "headers": {"X-Shop": f"header-{self.mark}"},
            "metadata": {"note": self.mark},
            "max_in_flight": 1 if mode == "BOTH" else 3,
        }
        # Both tenants send the same key.
        response = self.post("subscriptions/", options, headers={"Idempotency-Key": mode})
        assert response.status_code == 201
        return response.json()

    def post(self, path, body, **options):
        response = self.api.post(f"/webhooks/{path}", body, "application/json", **options)
        self.seen["api"].append(response.text)
        return response

    def poll(self, random):
        own = random.choice(self.subscriptions)
        grant = {name: own[name] for name in ("client_id", "client_secret")}
        grant["grant_type"] = "client_credentials"
        token = Client().post("/open-delivery/oauth/token", grant).json()["access_token"]
        poller = Client(headers={"Authorization": f"Bearer {token}"})
        query = random.choice([{}, {"eventType": "basket.paid"}])
        response = poller.get("/open-delivery/v1/events:polling", query)
        assert response.status_code in (200, 204)
        self.seen["polling"].append(response.text)
        if response.status_code == 200:
            done = response.json()[:2]
            poller.post("/open-delivery/v1/events/acknowledgment", done, "application/json")

    def read_api(self):
        for prefix, view, _ in router.registry:
            page = self.get("api", f"/webhooks/{prefix}/").json()
            if hasattr(view, "retrieve") and "results" in page:
                for row in page["results"]:
                    assert self.get("api", f"/webhooks/{prefix}/{row['id']}/").status_code == 200

    def read_portal(self):
        """Follows every link that leads to another page."""
        paths = ["/portal/"]
        for path in paths:
            for link in re.findall(r'href="([^"#]*)"', self.get("portal", path).text):
                found = urlsplit(urljoin(path, unescape(link))).path
                if found.startswith("/portal/") and found not in paths and "events" not in found:
                    paths.append(found)

    def get(self, place, path):
        response = getattr(self, place).get(path, follow=True)
        self.seen[place].append(response.text)
        self.known[place].add(path)
        return response

    def pry(self, other, random):
        """Asks for what the other was shown, by its address."""
        for place, paths in other.known.items():
            foreign = sorted(paths - self.known[place])
            for path in random.sample(foreign, min(len(foreign), 25)):
                self.get(place, path)
        for prefix in ("subscriptions", "events", "deliveries", "attempts", "history"):
            self.get("api", f"/webhooks/{prefix}/?tenant={tenants.key_of(other.store)}")


@pytest.fixture
def play(transactional_db, declare, ping, ca, ca_path, configure):
    """Returns, for each tenant, the places in which it found each mark."""
    configure(CA_BUNDLE=ca_path)
    basket_paid = declare("basket.paid", serializer=Basket, tenant="stores")
    declare("product.saved", serializer=Named, tenant="store").emit_on(post_save, sender=Product)

    def step(random, customers):
        one = random.choice(customers)
        subscription = random.choice(random.choice(customers).subscriptions)["id"]
        match random.choice(["emit", "share", "save", "deliver", "deliver", "poll", "act"]):
            case "emit":
                ping.emit({"text": one.mark}, tenant=one.store, idempotency_key=random.randrange(9))
            case "share":
                share(random, customers)
            case "save":
                Product.objects.create(store=one.store, name=one.mark)
            case "deliver":
                Sandbox.skip_waits()
                deliver_due()
            case "poll":
                one.poll(random)
            case "act":  # Half the time on the other's subscription.
                verb = random.choice(["test", "reactivate-and-resend", "rotate-secret"])
                one.post(f"subscriptions/{subscription}/{verb}/", {})

    def share(random, customers):
        lines = {each.store.pk: [f"Line {each.mark}"] for each in customers}
        stores = [each.store for each in random.sample(customers, 2)]
        basket_paid.emit_many([SimpleNamespace(stores=stores, lines=lines)] * 2)

    def play(seed):
        random = Random(seed)
        host = Host(Random(seed))
        with stock_server(ca, host.handle) as address:
            customers = [Customer(mark, address) for mark in MARKS]
            for _ in range(STEPS):
                step(random, customers)
            # Which request gets which connection is up to timing, so mix-ups get many chances.
            host.ways = ["confuse"]
            for busier in customers * 2:
                share(random, customers)
                ping.emit_many([{"text": busier.mark}] * 4, tenant=busier.store)
                Sandbox.skip_waits()
                deliver_due()
        for one in customers:
            one.seen["receiver"] = host.received[one.mark]
            for _ in range(4):
                one.poll(random)
            one.read_api()
            one.read_portal()
        for one, other in (customers, reversed(customers)):
            one.pry(other, random)
        return {
            (one.mark, mark): {place for place, texts in one.seen.items() if mark in "".join(texts)}
            for one in customers
            for mark in MARKS
        }

    return play


@pytest.mark.parametrize("seed", range(3))
def test_each_tenant_finds_its_own_marks_everywhere_and_the_others_nowhere(play, seed):
    for (reader, mark), places in play(seed).items():
        assert places == ({"receiver", "polling", "api", "portal"} if reader == mark else set())


def test_the_marks_would_show_if_tenants_shared_connections(play, monkeypatch):
    def without_tenant(url, headers, certificate, auth, tenant):
        return Target(url, headers, certificate, auth)

    monkeypatch.setattr("django_webhooks.worker.job.Target", without_tenant)
    found = play(0)
    assert found[MARKS] | found[MARKS[::-1]] >= {"api", "portal"}
