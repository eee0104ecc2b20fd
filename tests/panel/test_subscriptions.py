from datetime import timedelta

from django_webhooks import deliveries, subscriptions
from django_webhooks.models import Worker, clock
from django_webhooks.templatetags.webhooks_panel import activity_chart, percent
from django_webhooks.worker import deliver_due
from tests.panel.support import url


def test_the_list_shows_health_rate_backlog_and_the_last_failure(owner, failed, ping):
    ping.emit({}, tenant="store")
    deliver_due()
    ping.emit_many([{}] * 3, tenant="store")
    page = owner.get(url("subscription_changelist")).text
    for shown in ('wh-good">Healthy', ">9%<", 'in the queue">3<', "The server had an error"):
        assert shown in page


def test_the_list_filters_by_health(owner, failed, subscribe):
    paused, healthy = (subscribe(tenant="store").subscription for _ in range(2))
    subscriptions.pause(paused)
    deliveries.send_test(healthy)
    deliver_due()
    expected = {"failing": [failed.subscription], "paused": [paused], "healthy": [healthy]}
    for health, rows in {**expected, "disabled": []}.items():
        page = owner.get(url("subscription_changelist"), {"health": health})
        assert page.context["rows"] == rows


def test_the_page_has_advice_a_chart_addresses_and_the_docs(owner, failed, configure):
    configure(SOURCE_IPS=["203.0.113.7"])
    page = owner.get(url("subscription_change", failed.subscription_id)).text
    for shown in ("look at its logs", "Failures: 10", "203.0.113.7", "Guide for developers"):
        assert shown in page
    assert " style=" not in page
    assert "<script>" not in page


def test_one_failure_among_thousands_can_be_seen(subscription):
    hour = int(clock.now().timestamp() // 3600)
    subscription.endpoint.tally = f'{{"{hour}": [9999, 1]}}'
    (bar,) = [bar for bar in activity_chart(subscription.endpoint)["bars"] if bar["good_height"]]
    assert bar["bad_height"] >= 3
    assert bar["bad_y"] >= 0
    assert percent(subscription.endpoint.success_rate) == "99%"


def test_the_panel_says_when_sending_is_switched_off(owner, configure):
    configure(SEND=False)
    page = owner.get(url("subscription_changelist")).text
    assert "Sending is switched off" in page
    assert "No worker is running" not in page


def test_only_those_who_may_change_a_url_see_its_path(log_in, subscribe):
    path = url("subscription_change", subscribe("/t0ken?key=k3y", tenant="store").subscription.pk)
    assert "/t0ken?key=k3y" in log_in("manager").get(path).text
    assert "t0ken" not in log_in("viewer").get(path).text


def test_an_empty_list_says_what_to_do(log_in):
    assert "Add your URL" in log_in("manager").get(url("subscription_changelist")).text
    assert "Ask a manager" in log_in("viewer").get(url("subscription_changelist")).text


def test_the_panel_says_when_no_worker_runs(owner, admin_client):
    path, now = url("subscription_changelist"), clock.database_now()
    Worker.objects.create(id="a", pid=1, started_at=now, seen_at=now - timedelta(hours=1))
    assert "No worker is running" in owner.get(path).text

    Worker.objects.update(seen_at=now + timedelta(hours=1), trouble="The proxy is down.")
    assert "No worker is running" not in owner.get(path).text
    assert "The proxy is down." not in owner.get(path).text
    assert "The proxy is down." in admin_client.get(path).text
