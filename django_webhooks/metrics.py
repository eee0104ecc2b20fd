"""Prometheus metrics, for the `prometheus` extra. Any process reports on all the workers."""

from collections.abc import Iterator, Mapping
from datetime import timedelta

from django.contrib.auth.decorators import login_not_required
from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.utils.crypto import constant_time_compare
from django.utils.decorators import method_decorator
from django.views import View
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from django_webhooks.models import Attempt, clock
from django_webhooks.transport import Reason
from django_webhooks.worker import status

MINUTE = timedelta(minutes=1)


class WebhooksCollector(Collector):
    """Reads the database at each scrape."""

    def describe(self) -> list[Metric]:
        """Without this, registering would collect, and so query while Django starts."""
        return []

    def collect(self) -> Iterator[Metric]:
        report = status.report()
        backlog = report.backlog
        for name, text, value in (
            ("healthy", "1 if `webhooks status` finds no problem.", report.healthy),
            ("workers", "Workers that are delivering.", len(report.workers)),
            ("oldest_due_seconds", "Wait of the oldest due delivery.", backlog.oldest_due_seconds),
            ("unattended_subscriptions", "Queues that no worker takes up.", backlog.unattended),
            ("values_under_old_keys", "Values yet to re-encrypt.", report.values_under_old_keys),
        ):
            yield GaugeMetricFamily(f"webhooks_{name}", text, value)
        yield _gauges(
            "queued_deliveries",
            f"Deliveries on the push queue, each state counted up to {status.COUNT_LIMIT}.",
            "state",
            {"due": backlog.due, "waiting": backlog.waiting, "stopped": backlog.stopped},
        )
        yield _gauges("subscriptions", "Subscriptions by health.", "state", report.subscriptions)
        yield _gauges(
            "attempts_per_minute", "Attempts in the minute before last.", "reason", _attempts()
        )


@method_decorator(login_not_required, name="dispatch")
class MetricsView(View):
    """For a scraper that sends `token` as a bearer token, and for superusers."""

    token = ""

    def get(self, request: HttpRequest) -> HttpResponse:
        if not self._allows(request):
            return HttpResponse(status=401, headers={"WWW-Authenticate": "Bearer"})
        registry = CollectorRegistry()
        registry.register(WebhooksCollector())
        headers = {"Content-Type": CONTENT_TYPE_LATEST, "Cache-Control": "no-store"}
        return HttpResponse(generate_latest(registry), headers=headers)

    def _allows(self, request: HttpRequest) -> bool:
        scheme, _, sent = request.headers.get("Authorization", "").partition(" ")
        if (token := (self.token or "").strip()) and scheme.lower() == "bearer":
            return constant_time_compare(sent.strip(), token)
        return bool(getattr(getattr(request, "user", None), "is_superuser", False))


def _gauges(name: str, text: str, label: str, values: Mapping[str, int]) -> Metric:
    family = GaugeMetricFamily(f"webhooks_{name}", text, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family


def _attempts() -> dict[str, int]:
    # An attempt is dated by its start and stored at its end, so the last minute is incomplete.
    end = clock.database_now() - MINUTE
    window = Attempt.objects.all().since(end - MINUTE).before(end)
    found = dict(window.values_list("reason").annotate(total=Count("*")))
    return {reason: found.get(reason, 0) for reason in Reason.values if reason != Reason.OUR_FAULT}
