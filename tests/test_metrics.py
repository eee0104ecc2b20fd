import pytest
from django.contrib.auth.models import AnonymousUser
from prometheus_client import CollectorRegistry
from prometheus_client.parser import text_string_to_metric_families

from django_webhooks.metrics import MetricsView, WebhooksCollector
from django_webhooks.models import Attempt, clock
from django_webhooks.worker import deliver_due


def test_the_collector_reads_the_database_at_each_scrape(subscribe, ping):
    registry = CollectorRegistry()
    registry.register(WebhooksCollector())
    subscribe()
    ping.emit({})
    assert registry.get_sample_value("webhooks_queued_deliveries", {"state": "due"}) == 1

    deliver_due()
    Attempt.objects.update(id=clock.new_ids(clock.now().timestamp() - 61, 1)[0])

    assert registry.get_sample_value("webhooks_queued_deliveries", {"state": "due"}) == 0
    assert registry.get_sample_value("webhooks_attempts_per_minute", {"reason": "ok"}) == 1
    assert registry.get_sample_value("webhooks_subscriptions", {"state": "healthy"}) == 1
    assert registry.get_sample_value("webhooks_healthy") == 0


def test_registering_needs_no_database():
    registry = CollectorRegistry(auto_describe=True)
    collector = WebhooksCollector()
    registry.register(collector)
    assert collector.describe() == []


def test_the_view_serves_a_scraper_and_a_superuser(rf, admin_user):
    scraper = rf.get("/", headers={"Authorization": "bearer sesame"})
    person = rf.get("/")
    person.user = admin_user

    for request in (scraper, person):
        text = MetricsView.as_view(token="sesame\n")(request).content.decode()
        samples = {family.name: family.samples for family in text_string_to_metric_families(text)}
        assert samples["webhooks_workers"][0].value == 0


@pytest.mark.parametrize(
    ("token", "header"),
    [("sesame", "Bearer wrong"), ("sesame", ""), ("", "Bearer "), (None, "Bearer None")],
)
def test_the_view_refuses_anyone_else(rf, token, header):
    request = rf.get("/", headers={"Authorization": header})
    request.user = AnonymousUser()

    assert MetricsView.as_view(token=token)(request).status_code == 401
