"""The lists, filters, searches and detail pages of the API and the panel, at a million."""

from functools import cache, partial
from typing import Any

from benchmarks.harness import history, visiting
from benchmarks.harness.bench import Bench
from benchmarks.harness.checks import require
from benchmarks.harness.visiting import Site, Visit
from django_webhooks.models import Delivery, Status, clock

NOTHING = "no-such-order"
ROOTS = {"API": "/webhooks/", "Panel": "/admin/django_webhooks/"}
PAGES = {
    "API": [
        "subscriptions/",
        "subscriptions/{subscription}/",
        "events/",
        "events/?tenant={store}",
        "events/?type=order.refunded",
        "events/?reference={reference}",
        "events/?until={midway}",
        "events/{event}/",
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
    ],
    "Panel": [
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
    ],
}


def pages(bench: Bench, entrance: str) -> None:
    with visiting.sites(bench) as both:
        for role in both[0].clients:
            for page in PAGES[entrance]:
                prepare = partial(_visit, role=role, page=ROOTS[entrance] + page)
                visiting.compare(bench, f"{entrance}, as {role}: {page}", both, prepare)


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
    if not url.startswith(ROOTS["API"]):
        rows = len((getattr(response, "context_data", None) or {}).get("rows", [response]))
    else:
        rows = len(response.json().get("results", [response]))
    require(bool(rows) != (NOTHING in url), f"{url} listed {rows} rows.")
    return rows
