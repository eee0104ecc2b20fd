"""The lists, filters, searches and detail pages of the API, admin and portal, at a million."""

from functools import cache, partial
from itertools import product
from typing import Any, NamedTuple

from benchmarks.harness import history, visiting
from benchmarks.harness.bench import Bench
from benchmarks.harness.checks import require
from benchmarks.harness.visiting import Site, Visit
from django_webhooks.models import Delivery, Status, clock

NOTHING = "no-such-order"
API = [
    "subscriptions/",
    "subscriptions/{subscription}/",
    "events/",
    "events/?tenant={store}",
    "events/?type=order.refunded",
    "events/?reference={reference}",
    "events/?until={midway}",
    "events/?search={reference}",
    "events/?expand=data",
    "events/?expand=data&page_size=200&until={midway}",
    "events/{event}/",
    "events/{event}/subscriptions/",
    "deliveries/",
    "deliveries/?status=failed",
    "deliveries/?status=pending",
    "deliveries/?subscription={subscription}",
    "deliveries/?subscription={subscription}&status=failed",
    "deliveries/?type=order.refunded",
    f"deliveries/?type={NOTHING}",
    "deliveries/?event={event}",
    "deliveries/?reference={reference}",
    "deliveries/?since={midway}",
    "deliveries/?until={midway}",
    "deliveries/{delivery}/",
    "attempts/",
    "attempts/?status=failed",
    "attempts/?subscription={subscription}",
    "attempts/?type=order.refunded",
    "attempts/?delivery={delivery}",
    "attempts/?event={event}",
    "attempts/?until={midway}",
    "attempts/{attempt}/",
]
PANEL = [
    "subscription/",
    "subscription/?health=healthy",
    "subscription/?q={store}",
    "subscription/{subscription}/change/",
    "delivery/",
    "delivery/?status=failed",
    "delivery/?status=pending",
    "delivery/?subscription={subscription}",
    "delivery/?subscription={subscription}&status=failed",
    "delivery/?type=order.refunded",
    f"delivery/?type={NOTHING}",
    "delivery/?time=week",
    "delivery/?time={midway}",
    "delivery/?q={reference}",
    "delivery/?q={event}",
    f"delivery/?q={NOTHING}",
    "delivery/?before={delivery}",
    "delivery/{delivery}/change/",
    "event/",
    "event/?type=order.refunded",
    f"event/?type={NOTHING}",
    "event/?time=week",
    "event/?time={midway}",
    "event/?q={reference}",
    "event/?q={event}",
    f"event/?q={NOTHING}",
    "event/?before={event}",
    "event/{event}/change/",
]
PORTAL = [
    page.replace("subscription/", "subscriptions/")
    .replace("delivery/", "deliveries/")
    .replace("event/", "log/")
    .removesuffix("change/")
    for page in PANEL
]


class Entrance(NamedTuple):
    root: str
    pages: list[str]
    roles: list[str]


ENTRANCES = {
    "API": Entrance("/webhooks/", API, ["tenant", "superuser"]),
    "Admin": Entrance("/admin/django_webhooks/", PANEL, ["tenant", "superuser"]),
    "Portal": Entrance("/portal/", PORTAL, ["tenant"]),
}


def pages(bench: Bench) -> None:
    with visiting.sites(bench) as both:
        for name, entrance in ENTRANCES.items():
            rows = [
                visiting.compare(
                    bench,
                    f"{name}, as {role}: {page}",
                    both,
                    partial(_visit, role=role, page=entrance.root + page),
                )
                for role, page in product(entrance.roles, entrance.pages)
            ]
            visiting.sum_up(bench, name, both, rows)


def _visit(site: Site, role: str, page: str) -> Visit:
    url = page.format(**_examples(site.stored))
    return Visit(partial(site.clients[role].get, url), partial(_count_rows, url))


@cache
def _examples(stored: history.History) -> dict[str, object]:
    """From the middle of the history, where neither end of an index is near."""
    midway = clock.now() - history.SPAN / 2
    failed = Delivery.objects.filter(subscription=stored.webhook.id, status=Status.FAILED)
    delivery = failed.before(midway).newest_first()[0]
    return {
        "store": stored.webhook.store,
        "subscription": stored.webhook.id,
        "midway": midway.date(),
        "delivery": delivery.uuid,
        "event": delivery.event_id,
        "reference": delivery.event.reference,
        "attempt": delivery.attempts.newest_first()[0].pk,
    }


def _count_rows(url: str, response: Any) -> int:
    require(response.status_code == 200, f"{url} answered {response.status_code}.")
    if not url.startswith(ENTRANCES["API"].root):
        rows = len((getattr(response, "context_data", None) or {}).get("rows", [response]))
    else:
        rows = len(response.json().get("results", [response]))
    require(bool(rows) != (NOTHING in url), f"{url} listed {rows} rows.")
    return rows
