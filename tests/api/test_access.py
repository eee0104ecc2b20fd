"""Every route, as each kind of caller. The routes are read from the URL configuration."""

import base64

import pytest

from django_webhooks import subscriptions, urls
from django_webhooks.models import (
    AuditEntry,
    BulkResend,
    Delivery,
    Endpoint,
    Event,
    Secret,
    Subscription,
)
from tests.api.conftest import EVERYTHING, URL, VIEW, Api

CHANGE = {"change_subscription"}
NEEDS = {
    "POST subscriptions/": {"add_subscription"},
    "PATCH subscriptions/{id}/": CHANGE,
    "DELETE subscriptions/{id}/": {"delete_subscription"},
    "POST subscriptions/{id}/pause/": CHANGE,
    "POST subscriptions/{id}/resume/": CHANGE,
    "POST subscriptions/{id}/reactivate/": CHANGE,
    "POST subscriptions/{id}/clear-queue/": CHANGE,
    "POST subscriptions/{id}/test/": CHANGE,
    "POST subscriptions/{id}/rotate-secret/": CHANGE,
    "POST subscriptions/{id}/rotate-credentials/": CHANGE,
    "POST subscriptions/{id}/replace-secrets/": CHANGE,
    "POST subscriptions/{id}/reveal-secret/": {"reveal_secret"},
    "POST subscriptions/{id}/reactivate-and-resend/": {*CHANGE, "resend_delivery"},
    "POST subscriptions/{id}/resend-failed/": {"resend_delivery"},
    "POST deliveries/{id}/resend/": {"resend_delivery"},
    "POST events/{id}/send/": {"view_event", "resend_delivery"},
    "GET events/{id}/subscriptions/": {"view_event", "view_subscription", "view_delivery"},
    "GET subscriptions": {"view_subscription"},
    "GET subscriptions/{id}/missing/": {"view_delivery"},
    "GET subscriptions/{id}/backlog/": {"view_delivery"},
    "GET subscriptions/{id}/past-events/": {"view_delivery"},
    "POST subscriptions/{id}/backfill/": {"resend_delivery"},
    "GET history": {"view_subscription"},
    "GET profiles": {"view_subscription"},
    "GET tenants": {"view_subscription"},
    "GET event-types": {"view_subscription"},
    "GET source-addresses": {"view_subscription"},
    "GET events": {"view_event"},
    "GET deliveries": {"view_delivery"},
    "GET resends": {"view_delivery"},
    "GET attempts": {"view_attempt"},
    "GET schema": set(),
}
BODIES = {
    "POST subscriptions/": {"tenant": "bakery", "url": URL},
    "PATCH subscriptions/{id}/": {"description": "Changed"},
    "POST subscriptions/{id}/resend-failed/": {"since": "2020-01-01"},
    "POST api-keys/": {"tenant": "bakery"},
    "POST portal-links/": {"tenant": "bakery"},
}
ROUTES = sorted(
    f"{method.upper()} {str(pattern.pattern).replace('(?P<id>[^/]+)', '{id}').strip('^$')}"
    for pattern in urls.urlpatterns
    for method in pattern.callback.actions
    if method != "head"
)
# No Django permission opens these: they come with the owner's role.
OWNERS_ONLY = ("api-keys", "portal-links")


def stored():
    tables = (Subscription, Endpoint, Secret, Event, Delivery, BulkResend, AuditEntry)
    return [list(table.objects.order_by("pk").values()) for table in tables]


@pytest.fixture
def visit(failure, route):
    """Calls the route on the bakery's objects, with a request that is valid for its owner."""
    own = failure(profile="typedit" if "reveal" in route else "standard")
    ids = {
        "subscriptions": own.subscription.pk,
        "events": own.event.pk,
        "event-types": own.event.type,
        "deliveries": own.delivery.uuid,
        "attempts": own.attempt.pk,
        "resends": own.resend.pk,
    }
    method, path = route.split()
    path = path.format(id=ids.get(path.split("/")[0]))
    body = BODIES.get(route, b"")
    if route == "POST events/{id}/send/":
        body = {"subscription": subscriptions.subscribe(tenant="bakery", url=URL).subscription.pk}
    return lambda caller: caller.call(method, path, body)


@pytest.mark.parametrize("route", [r for r in ROUTES if not r.split()[1].startswith(OWNERS_ONLY)])
def test_a_route_serves_only_its_tenant_with_its_permission(route, visit, member):
    reads = route.startswith("GET")
    needs = NEEDS[route if route in NEEDS else route.split("/")[0]]
    before = stored()

    assert visit(Api()).status_code == 403
    assert visit(member("bakery", permissions=VIEW)).status_code == (200 if reads else 403)
    for missing in needs:
        refusal = visit(member("bakery", permissions=set(EVERYTHING) - {missing}))
        assert refusal.status_code == 403
        assert missing in refusal.json()["detail"]

    stranger = visit(member("florist"))
    if "{id}" in route and "samples" not in route:
        assert stranger.status_code == 404
    elif not reads:
        assert stranger.json() == {"tenant": ["Name a tenant that you manage."]}
    elif "results" in stranger.json():
        only_their_own = [{"key": "florist", "name": ""}] if "tenants" in route else []
        assert stranger.json()["results"] == only_their_own
    assert b"bakery" not in stranger.content
    assert stored() == before

    owner = member("bakery", permissions=needs)
    response = visit(owner)
    assert 200 <= response.status_code < 300
    assert response["Cache-Control"] == "no-store"
    changes = 2 if "replace-secrets" in route else 1
    assert AuditEntry.objects.filter(actor_id=owner.user.pk).count() == (0 if reads else changes)
    if reads and "results" in response.json() and "history" not in route:
        assert len(response.json()["results"]) == 1


def test_a_deleted_subscription_takes_its_history_out_of_sight(api, failure):
    own = failure()
    subscriptions.delete(own.subscription)
    assert api.get(own.path).status_code == 404
    for path in ("subscriptions/", "deliveries/", "attempts/", "resends/"):
        assert api.ids(path) == []


def test_a_superuser_sees_every_tenant(root, failure):
    failure("bakery")
    failure("florist")
    assert len(root.ids("deliveries/")) == 2


def test_the_hosts_tenant_rule_applies(member, failure, configure):
    failure("bakery")
    florist = failure("florist")
    configure(TENANTS_FOR_USER=f"{__name__}.only_the_florist")
    assert member("bakery").ids("subscriptions/") == [florist.subscription.pk]


def test_a_tenant_that_the_host_names_can_have_its_first_subscription(member, configure):
    configure(TENANTS_FOR_USER=f"{__name__}.only_the_florist")
    assert member().post("subscriptions/", {"url": URL}).json()["tenant"] == "florist"


def only_the_florist(user):
    return ["florist"]


def test_a_session_needs_its_csrf_token(api):
    browser = Api(api.user, enforce_csrf_checks=True)
    assert browser.post("subscriptions/", {"url": URL}).status_code == 403
    browser.client.cookies["csrftoken"] = token = "a" * 32
    response = browser.post("subscriptions/", {"url": URL}, headers={"X-CSRFToken": token})
    assert response.status_code == 201


def test_the_hosts_other_authentication_classes_work(api):
    api.user.set_password("secret")
    api.user.save()
    basic = base64.b64encode(f"{api.user.username}:secret".encode()).decode()
    assert Api(headers={"Authorization": f"Basic {basic}"}).get("events/").status_code == 200


@pytest.mark.parametrize("method", ["PUT", "OPTIONS", "POST"])
def test_other_methods_are_not_allowed(api, failure, method):
    path = failure().path
    assert api.call(method, path, {"url": URL}).status_code == 405
    assert Api().call(method, path).status_code == 403
