"""What must hold for every URL, filter and action, those added later included."""

import re
from datetime import timedelta
from html import unescape

import pytest
from django.apps import apps
from django.contrib import admin
from django.contrib.admin.models import LogEntry
from django.db import connection
from django.test.utils import CaptureQueriesContext

from django_webhooks import deliveries
from django_webhooks.models import Delivery, SpentTicket, Subscription, Tenant, clock
from django_webhooks.profiles import Typedit
from tests.admin.support import fields_of, submit, url
from tests.support.clockwork import deliver_all
from tests.support.receiver import Response

FILTERS = {
    Subscription: ["health=failing", "q=Till", "q=store"],
    Delivery: ["status=failed", "time=week", "type=test.ping", "q=order-7"],
}


@pytest.fixture
def paths(failed):
    """Every URL of the panel, pointing at the store's rows."""
    job = deliveries.resend_failed(failed.subscription, clock.now() - timedelta(days=1))
    keys = {Subscription: failed.subscription_id, Delivery: failed.uuid, Tenant: failed.tenant_id}
    found = []
    for model, key in keys.items():
        model_admin = admin.site.get_model_admin(model)
        for pattern in model_admin.urls:
            args = [
                {"object_id": key, "job_id": job.pk}[name] for name in pattern.pattern.converters
            ]
            found.append(url(pattern.name.removeprefix("django_webhooks_"), *args))
        queries = FILTERS.get(model, [])
        filtered = {query.partition("=")[0] for query in queries} | {"subscription"}
        assert {spec.parameter_name for spec in model_admin.list_filter} <= filtered
        found += [f"{model_admin.url('changelist')}?{query}" for query in queries]
    return [
        *found,
        f"{url('delivery_changelist')}?subscription={failed.subscription_id}",
        f"{url('delivery_changelist')}?q={failed.event_id}",
        f"{url('delivery_resent')}?ids={failed.uuid}",
        f"{url('delivery_resend_failed')}?subscription={failed.subscription_id}",
    ]


def everything():
    ours = apps.get_app_config("django_webhooks").get_models(include_auto_created=True)
    models = [model for model in [*ours, LogEntry] if model is not SpentTicket]
    return [list(model.objects.order_by("pk").values()) for model in models]


def try_everything(client, paths, failed):
    """Opens and posts to each path, and runs each action, on the store's rows."""
    form = {
        "post": "yes",
        "url": failed.subscription.url,
        "mode": "WEBHOOK",
        "events": "*",
        "max_in_flight": 1,
        "tenant": failed.tenant_id,
        "subscription": failed.subscription_id,
        "since": "2020-01-01T00:00",
        "user": client.user.get_username(),
        "role": "owner",
    }
    for path in paths:
        yield client.get(path, follow=True)
        yield client.post(path, {**form, "ticket": clock.new_id()}, follow=True)
    for model, key in {Subscription: failed.subscription_id, Delivery: failed.uuid}.items():
        model_admin = admin.site.get_model_admin(model)
        for action in [*model_admin.actions, "delete_selected"]:
            for extra in ({}, {"index": 0}):
                data = {"action": action, "_selected_action": key, "post": "yes", **extra}
                yield client.post(model_admin.url("changelist"), data, follow=True)


def test_another_tenant_and_a_viewer_change_nothing_anywhere(log_in, paths, failed, subscribe):
    stranger, viewer = log_in("owner", "rival"), log_in("viewer")
    subscribe("/own", tenant="rival")
    Tenant.objects.create(key="rival branch").members.add(stranger.user)
    Tenant.objects.filter(pk=failed.tenant_id).update(name="Corner Bakery")
    before = everything()

    private = [
        "Corner Bakery",
        "Out of paper",
        str(failed.uuid),
        url("subscription_change", failed.subscription_id),
        ">Till",
    ]
    for response in try_everything(stranger, paths, failed):
        assert response.status_code in (200, 403, 404, 405)
        if response.status_code == 200:
            assert [text for text in private if text in response.text] == []
    assert everything() == before

    seen = "".join(response.text for response in try_everything(viewer, paths, failed))
    assert all(text in seen for text in private)
    assert everything() == before


def test_the_same_requests_do_work_for_an_owner(owner, paths, failed):
    kept = [path for path in paths if "delete" not in path]
    assert all(response.status_code < 500 for response in try_everything(owner, kept, failed))
    said = " ".join(LogEntry.objects.values_list("change_message", flat=True))
    done = ["Created", "Changed", "Rotated the secret", "polling credentials", "Cleared", "Paused"]
    done += ["Resumed", "Reactivated", "test event", "Resent deliveries", "Resent what failed"]
    assert [words for words in done if words not in said] == []


def test_a_viewer_is_offered_no_link_that_is_refused(log_in, paths):
    viewer = log_in("viewer")
    pages = [page.text for path in paths if (page := viewer.get(path)).status_code == 200]
    links = set(re.findall(r'(?:href|action)="(/admin/django_webhooks/[^"]*)"', "".join(pages)))
    assert len(links) > 5
    assert {viewer.get(unescape(link)).status_code for link in links} == {200}


def test_staff_without_permissions_and_visitors_see_nothing(owner, client, paths):
    owner.user.groups.clear()
    for response in map(owner.get, paths):
        assert response.status_code == 403 or response["Location"] == "/admin/"
    assert all("/login/" in client.get(path)["Location"] for path in paths)


@pytest.mark.parametrize(
    "query",
    [
        "subscription/?client_secret_hash__startswith=a",
        "subscription/?tenant__members__password__startswith=a",
        "delivery/?event__payload__contains=a",
        "delivery/?id__gt=1",
    ],
)
def test_no_other_column_can_be_filtered(owner, query):
    assert owner.get(f"/admin/django_webhooks/{query}").status_code == 400


@pytest.mark.parametrize("key", ["nonsense", "9" * 30, "%00"])
def test_a_mangled_id_is_not_found(owner, key):
    for model in ("subscription", "delivery"):
        assert owner.get(f"/admin/django_webhooks/{model}/{key}/change/").status_code == 404


@pytest.mark.parametrize("as_superuser", [False, True])
def test_every_page_takes_a_constant_number_of_queries(
    owner, admin_client, paths, subscribe, ping, receiver, log_in, as_superuser
):
    client = admin_client if as_superuser else owner
    Tenant.objects.create(key="branch").members.add(owner.user)

    def counts():
        found = {}
        for path in paths:
            with CaptureQueriesContext(connection) as queries:
                client.get(path)
            found[path] = len(queries)
            for sql in (query["sql"] for query in queries):
                assert "COUNT(" not in sql or "LIMIT" in sql or "django_admin_log" in sql
        return found

    def grow(role):
        receiver.respond = lambda request: Response(500)
        for _ in range(2):
            subscribe(tenant="store", description="Till", profile="typedit")
        ping.emit_many([{"id": "order-7"}] * 2, tenant="store")
        deliveries.resend(Delivery.objects.all())
        deliver_all()
        ping.emit({}, tenant="store")
        log_in(role).post(url("subscription_test", Subscription.objects.earliest("pk").pk))

    grow("manager")
    counts()  # Fills Django's caches, and makes the default tenant.
    few = counts()
    grow("viewer")
    assert counts() == few


def test_a_profile_missing_from_the_settings_breaks_no_page(owner, paths, failed, configure):
    configure(PROFILES={"typedit": Typedit()})
    assert (
        "profile is missing" in owner.get(url("subscription_change", failed.subscription_id)).text
    )
    kept = [path for path in paths if "delete" not in path]
    assert all(response.status_code < 500 for response in try_everything(owner, kept, failed))


@pytest.mark.parametrize(
    "changes",
    [{"USE_TZ": False}, {"USE_THOUSAND_SEPARATOR": True, "LANGUAGE_CODE": "pt-br"}],
    ids=["naive", "localised"],
)
def test_every_page_opens_under_other_settings(admin_client, paths, settings, changes):
    for name, value in changes.items():
        setattr(settings, name, value)
    assert {admin_client.get(path, follow=True).status_code for path in paths} == {200, 405}
    assert submit(admin_client, url("delivery_resend_failed")).context["job"].total == 1


def test_the_panel_works_on_another_site(owner, paths, failed, settings):
    settings.ROOT_URLCONF = "tests.admin.other_site"
    moved = [path.replace("/admin/", "/partners/") for path in paths if "/tenant/" not in path]
    pages = [owner.get(path, follow=True) for path in moved]
    assert {page.status_code for page in pages} == {200, 405}
    assert not [page for page in pages if 'href="/admin/' in page.text or "site_wide" in page.text]
    form = fields_of(owner.get(url("delivery_resend_failed")))
    assert owner.post(url("delivery_resend_failed"), form)["Location"].startswith("/partners/")
