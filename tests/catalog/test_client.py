"""A point of sale that knows only what the MeuPedido guide says, against the example restaurant."""

import re

import pytest
import requests

from django_webhooks.deliveries import send_test
from django_webhooks.worker import deliver_due
from example_project.restaurant.models import Order, Status, Store
from tests.catalog.pages import Page
from tests.support.receiver import Response


class PointOfSale:
    def __init__(self, guide, credentials):
        self.guide, self.credentials = guide.by_id, credentials
        self.handled, self.orders, self.queue, self.token = set(), {}, [], "expired"
        self.http = requests.Session()
        self.http.trust_env = False
        verifier = {}
        exec(self.guide["verifier-python"], verifier)
        self.verify = verifier["verify"]

    def url(self, step):
        return re.search(r'curl "(.+?)"', self.guide[step])[1]

    def call(self, step, method="GET", url=None, **options):
        name, value = re.search(r'-H "(.+?): (.*?\$TOKEN)"', self.guide[step]).groups()
        for _ in range(2):
            headers = {name: value.replace("$TOKEN", self.token)}
            response = self.http.request(method, url or self.url(step), headers=headers, **options)
            if response.status_code == 401:
                self.get_token()
                continue
            response.raise_for_status()
            return response
        raise AssertionError(f"{step} refuses a new token")

    def get_token(self):
        fields = re.findall(r'-d (\w+)="?\$?(\w+)', self.guide["polling-token"])
        form = {name: getattr(self.credentials, value.lower(), value) for name, value in fields}
        self.token = self.http.post(self.url("polling-token"), form).json()["access_token"]

    def receive(self, request):
        if not self.verify(request.body, request.headers, self.credentials.secret):
            return Response(401)
        self.queue.append(request.json())
        return Response(204)

    def poll(self):
        while (response := self.call("polling-poll")).status_code == 200:
            self.queue += response.json()
            ids = [{"id": event[self.guide["acknowledged-member"]]} for event in response.json()]
            self.call("polling-acknowledge", "POST", json=ids)

    def work(self):
        for event in self.queue:
            event_id = event[self.guide["id-member"]]
            if event_id not in self.handled and event["orderId"] != self.guide["test-order"]:
                order = self.call("order-fetch", url=event["orderURL"]).json()
                self.orders[order["id"]] = order["status"]
                self.handled.add(event_id)


@pytest.mark.parametrize("language", ["en", "pt-br"])
def test_it_gets_each_order_once(language, live_server, settings, subscribe, receiver):
    settings.SITE_URL = live_server.url
    store = Store.objects.create(name="Bakery")
    credentials = subscribe(tenant=store, profile="meupedido", mode="BOTH")
    till = PointOfSale(Page.of("meupedido", language, origin=live_server.url), credentials)
    receiver.respond = till.receive
    send_test(credentials.subscription)
    pushed = Order.objects.create(store=store, items="Coffee", total=5)
    pushed.move_to(Status.CONFIRMED)
    deliver_due()
    polled = Order.objects.create(store=store, items="Tea", total=4)

    till.poll()
    till.work()

    assert (len(till.queue), len(till.handled)) == (6, 3)
    assert till.orders == {str(pushed.pk): "CONFIRMED", str(polled.pk): "CREATED"}
    assert till.call("polling-poll").status_code == 204
