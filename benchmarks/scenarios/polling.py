"""Polling and acknowledging, at a million."""

from functools import partial
from typing import Any

from django.test import Client
from django.urls import reverse

from benchmarks.harness import databases, visiting
from benchmarks.harness.bench import Bench
from benchmarks.harness.checks import require
from benchmarks.harness.visiting import Site, Visit
from benchmarks.harness.workload import Subscriber
from django_webhooks import subscriptions
from django_webhooks.models import Delivery, Offer, Subscription, clock
from django_webhooks.polling import tokens
from django_webhooks.queue import offers


def polling(bench: Bench) -> None:
    with visiting.sites(bench) as both:
        compare = partial(visiting.compare, bench, both=both)
        rows = [
            compare("Polling: a backlog", prepare=lambda site: _poll(site.stored.polling)),
            compare(
                "Polling: what was not pushed", prepare=lambda site: _poll(site.stored.webhook)
            ),
            compare("Polling: acknowledging a page", prepare=_acknowledge),
            compare("Polling: nothing on offer", prepare=_poll_caught_up),
        ]
        visiting.sum_up(bench, "Polling", both, rows)


def _client(subscriber: Subscriber) -> Client:
    subscription = Subscription.objects.get(pk=subscriber.id)
    subscriptions.rotate_credentials(subscription)
    client = Client(headers={"Authorization": f"Bearer {tokens.issue(subscription)}"})
    client.handler.load_middleware()
    return client


def _poll(subscriber: Subscriber) -> Visit:
    def count_rows(response: Any) -> int:
        require(response.status_code == 200, f"Polling answered {response.status_code}.")
        rows = len(response.json())
        require(rows == offers.PAGE_EVENTS, f"Polling gave {rows} events, not a full page.")
        return rows

    url = reverse("django_webhooks_polling:polling")
    return Visit(partial(_client(subscriber).get, url), count_rows)


def _acknowledge(site: Site) -> Visit:
    ids = [event["id"] for event in _poll(site.stored.polling).request().json()]

    def count_rows(response: Any) -> int:
        # Back on offer, since the small history has only two pages.
        acknowledged = Delivery.objects.filter(event__in=ids).reached()
        rows = acknowledged.update(offer=Offer.OPEN, acknowledged_at=None)
        require(rows == len(ids), f"{rows} of {len(ids)} events were acknowledged.")
        return rows

    url, client = reverse("django_webhooks_polling:acknowledgment"), _client(site.stored.polling)
    return Visit(partial(client.post, url, {"eventIds": ids}, "application/json"), count_rows)


def _poll_caught_up(site: Site) -> Visit:
    """The usual poll: a long history, all of it acknowledged."""
    own = Delivery.objects.filter(subscription=site.stored.polling.id)
    if own.exclude(offer=None).update(offer=None, acknowledged_at=clock.now()):
        databases.execute("VACUUM django_webhooks_delivery")

    def count_rows(response: Any) -> int:
        require(response.status_code == 204, f"Polling answered {response.status_code}.")
        return 0

    return _poll(site.stored.polling)._replace(count_rows=count_rows)
