"""What only the admin has: other sites, overrides, Django's permissions, links from host pages."""

import re
from html import unescape

import pytest
from django.contrib import admin
from django.contrib.auth.models import Permission
from django.urls import path, reverse

from django_webhooks.admin import DeliveriesLinkMixin, DeliveryAdmin, SubscriptionAdmin, register
from django_webhooks.models import Subscription
from example_project.restaurant.models import Store
from tests.panel.support import press, submit, url


def test_the_released_urls_are_kept(paths, failed):
    one = f"subscription/{failed.subscription_id}"
    pages = "change edit url delete history rotate-secret reveal-secret rotate-credentials"
    pages += " clear-queue reactivate pause resume test"
    released = [
        *(f"{one}/{page}/" for page in pages.split()),
        *("subscription/", "subscription/add/", "delivery/", "delivery/resent/", "tenant/"),
        *("delivery/resend-failed/", f"delivery/{failed.uuid}/change/"),
        *(f"tenant/{failed.tenant_id}/{page}/" for page in ("change", "history")),
    ]
    assert {f"/admin/django_webhooks/{each}" for each in released} <= set(paths)


def test_the_panel_works_on_another_site(owner, paths, settings):
    settings.ROOT_URLCONF = "tests.admin.other_site"
    pages = [owner.get(each.replace("/admin/", "/partners/"), follow=True) for each in paths]
    assert {page.status_code for page in pages} == {200, 403}
    assert not [page for page in pages if 'href="/admin/' in page.text or "site_wide" in page.text]
    assert (
        submit(owner, url("delivery_resend_failed")).request["PATH_INFO"].startswith("/partners/")
    )


@pytest.mark.parametrize(
    ("model_admin", "verb", "page"),
    [
        (SubscriptionAdmin, "view", "subscription_history"),
        (SubscriptionAdmin, "change", "subscription_edit"),
        (SubscriptionAdmin, "delete", "subscription_delete"),
        (SubscriptionAdmin, "reveal", "subscription_reveal_secret"),
        (SubscriptionAdmin, "resend", "subscription_reactivate"),
        (DeliveryAdmin, "resend", "subscription_reactivate"),
    ],
)
def test_an_override_withholds_a_page_and_its_button(
    owner, subscribe, ping, monkeypatch, model_admin, verb, page
):
    made = subscribe(tenant="store", profile="typedit").subscription
    ping.emit({}, tenant="store")
    overview, withheld = url("subscription_change", made.pk), url(page, made.pk)
    assert withheld in owner.get(overview).text
    monkeypatch.setattr(model_admin, f"has_{verb}_permission", lambda *args: False)
    assert withheld not in owner.get(overview).text
    assert owner.get(withheld).status_code == press(owner, withheld).status_code == 403


def test_a_permission_of_the_users_own_holds_on_top_of_the_role(log_in, subscription):
    viewer = log_in("viewer")
    viewer.user.user_permissions.add(Permission.objects.get(codename="change_subscription"))
    assert viewer.get(url("subscription_delete", subscription.pk)).status_code == 403
    assert viewer.get(url("subscription_edit", subscription.pk)).status_code == 200


def test_only_owners_and_superusers_see_tenants_in_the_index(log_in):
    for role, sees in {"manager": False, "owner": True}.items():
        index = log_in(role).get("/admin/").text
        assert url("subscription_changelist") in index
        assert (url("tenant_changelist") in index) == sees


def test_deleting_a_user_leaves_the_subscriptions(admin_client, owner, failed):
    press(owner, url("delivery_resend", failed.uuid))
    admin_client.post(reverse("admin:auth_user_delete", args=[owner.user.pk]), {"post": "yes"})
    assert not type(owner.user).objects.filter(pk=owner.user.pk).exists()
    assert Subscription.objects.live().exists()


def test_an_objects_page_links_to_its_deliveries(admin_client, subscription, declare, settings):
    class StoreAdmin(DeliveriesLinkMixin, admin.ModelAdmin):
        readonly_fields = ["webhook_deliveries"]

    site = admin.AdminSite()
    site.register(Store, StoreAdmin)
    register(site)
    settings.ROOT_URLCONF = (path("admin/", site.urls),)
    stores = [Store.objects.create(name=name) for name in "AB"]
    opened = declare("test.opened", about=lambda data: stores[data["index"]])
    first, _second = opened.emit_many([{"index": 0}, {"index": 1}], tenant="store")

    page = admin_client.get(f"/admin/restaurant/store/{stores[0].pk}/change/").text
    link = unescape(re.search(r'href="([^"]*)">See its deliveries', page)[1])
    assert [row.event_id for row in admin_client.get(link).context["rows"]] == [first.pk]
    assert "See its deliveries" not in admin_client.get("/admin/restaurant/store/add/").text


def test_an_override_that_the_pages_would_ignore_fails_the_checks():
    class Narrowed(SubscriptionAdmin):
        def get_queryset(self, request):
            return super().get_queryset(request).none()

    assert SubscriptionAdmin(Subscription, admin.site).check() == []
    [error] = Narrowed(Subscription, admin.site).check()
    assert error.id == "django_webhooks.E061"
