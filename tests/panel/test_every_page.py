"""What must hold for every URL, filter and action, those added later included."""

import re
from html import unescape

import pytest
from django.apps import apps
from django.db import connection
from django.test.utils import CaptureQueriesContext

from django_webhooks import deliveries
from django_webhooks.models import AuditEntry, Delivery, SpentTicket, Subscription, Tenant
from django_webhooks.profiles import Typedit
from tests.panel.support import press, submit, url
from tests.support.clockwork import deliver_all
from tests.support.receiver import Response


def everything():
    ours = apps.get_app_config("django_webhooks").get_models(include_auto_created=True)
    return [
        list(model.objects.order_by("pk").values()) for model in ours if model is not SpentTicket
    ]


def try_everything(client, paths, failed):
    """Opens and posts to each path, and runs each action, on the store's rows."""
    form = {
        "url": failed.subscription.url,
        "mode": "WEBHOOK",
        "events": "*",
        "profile": "standard",
        "max_in_flight": 1,
        "tenant": "=store",
        "user": client.user.get_username(),
        "role": "owner",
        "name": "Key",
        "key": "another",
    }
    form |= {
        f"as_of-{failed.subscription_id}": "2999-01-01",
        f"at_most-{failed.subscription_id}": 9,
    }
    for path in paths:
        yield client.get(path, follow=True)
        yield press(client, path, **form)
    for name, action, key in (
        ("subscription_changelist", "clear_queue", failed.subscription_id),
        ("subscription_changelist", "delete_selected", failed.subscription_id),
        ("delivery_changelist", "resend", failed.uuid),
    ):
        yield press(client, url(name), action=action, _selected_action=key, post="yes", **form)


def test_another_tenant_and_a_viewer_change_nothing_anywhere(log_in, paths, failed, subscribe):
    stranger, viewer = log_in("owner", "rival"), log_in("viewer")
    subscribe("/own", tenant="rival")
    Tenant.objects.filter(pk=failed.tenant_id).update(name="Corner Bakery")
    before = everything()

    private = ["Corner Bakery", "Out of paper", ">Till", ">order-7"]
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
    said = " ".join(entry.message for entry in AuditEntry.objects.filter(actor_name="store-owner"))
    done = ["Created", "Changed", "Rotated the secret", "polling credentials", "Cleared", "Paused"]
    done += ["Resumed", "test event", "Resent deliveries", "API key", "Revoked"]
    assert [words for words in done if words not in said] == []


@pytest.mark.parametrize("role", ["viewer", "manager"])
def test_nobody_is_offered_a_link_that_is_refused(log_in, paths, role):
    client = log_in(role)
    pages = [page.text for path in paths if (page := client.get(path)).status_code == 200]
    ours = r'href="((?:/admin/django_webhooks|/portal)/[^"]*)"'
    links = set(re.findall(ours, "".join(pages)))
    assert len(links) > 5
    assert [link for link in links if client.get(unescape(link)).status_code != 200] == []


def test_visitors_are_sent_to_the_login_page(client, paths):
    assert all("/login/" in client.get(path)["Location"] for path in paths)


@pytest.mark.parametrize("query", ["event__payload__contains=nothing", "id__lt=0"])
def test_no_other_column_can_be_filtered(owner, failed, query):
    assert owner.get(f"{url('delivery_changelist')}?{query}").context["rows"] == [failed]


@pytest.mark.parametrize("key", ["nonsense", "9" * 30, "\0"])
def test_a_mangled_id_is_not_found(owner, key):
    for name in ("subscription_change", "delivery_change", "event_change", "tenant_keys"):
        assert owner.get(url(name, key)).status_code == 404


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
            # A recovery must count exactly. No other page may count a whole table.
            if not re.search("reactivate|resend-failed|clear-queue", path):
                assert all("LIMIT" in q["sql"] for q in queries if "COUNT(" in q["sql"])
        return found

    def grow(role):
        receiver.respond = lambda request: Response(500)
        for _ in range(2):
            subscribe(tenant="store", description="Till", profile="typedit")
        ping.emit_many([{"id": "order-7"}] * 2, tenant="store")
        deliveries.resend(Delivery.objects.all())
        deliver_all()
        ping.emit({}, tenant="store")
        press(log_in(role), url("subscription_test", Subscription.objects.earliest("pk").pk))

    grow("manager")
    counts()  # Fills Django's caches.
    few = counts()
    grow("viewer")
    assert counts() == few


def test_a_profile_missing_from_the_settings_breaks_no_page(owner, paths, failed, configure):
    configure(PROFILES={"typedit": Typedit()})
    page = owner.get(url("subscription_change", failed.subscription_id))
    assert "profile is missing" in page.text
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
    assert {admin_client.get(path, follow=True).status_code for path in paths} == {200}
    assert submit(admin_client, url("delivery_resend_failed")).context["job"].total == 1
