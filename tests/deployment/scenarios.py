"""What the tests run inside a project with other settings."""

from datetime import timedelta

from django.conf import settings
from django.contrib.auth import get_user_model
from django.contrib.auth.models import Permission
from django.core import mail
from django.core.management import call_command
from django.db import transaction
from django.db.migrations.loader import MigrationLoader
from django.test import Client
from django.test.utils import setup_test_environment

from django_webhooks import EventType, access, deliveries, retention, subscribe, tasks
from django_webhooks.models import Attempt, AuditEntry, Delivery, Event, Notice, Tenant, database
from django_webhooks.panel import tickets
from django_webhooks.worker import status
from django_webhooks.worker.qcluster import schedule

ping = EventType("test.ping")


def migrate(*aliases):
    for alias in aliases:
        call_command("migrate", database=alias, verbosity=0)


def upgrade_a_member_of_an_edited_group(*aliases):
    """From the tables of 0.2.0, one database after the other."""
    for alias in aliases:
        call_command("migrate", "auth", database=alias, verbosity=0)
        call_command("migrate", "django_webhooks", "0011", database=alias, verbosity=0)
    released = MigrationLoader(None).project_state(("django_webhooks", "0011_history")).apps
    user = get_user_model().objects.create(username="merchant")
    group = user.groups.create(name="Webhooks manager")
    group.permissions.set(Permission.objects.filter(codename="view_subscription"))
    tenant = released.get_model("django_webhooks", "Tenant").objects.create(key="acme")
    released.get_model("django_webhooks", "Membership").objects.create(
        tenant=tenant, user_id=user.pk, role="manager", through_group=True
    )
    migrate(*aliases)
    assert access.user_actor(user).rights == {tenant.pk: ("manager", {"view_subscription"})}
    assert not user.groups.exists()


def emit_one_and_roll_one_back():
    with transaction.atomic(database.alias()):
        ping.emit({"committed": False}, tenant="acme")
        transaction.set_rollback(True, database.alias())
    with transaction.atomic(database.alias()):
        ping.emit({"committed": True}, tenant="acme")


def whole_life(url, *aliases):
    """From `migrate` to erasing, by way of every entrance. Two requests reach `url`."""
    migrate(*aliases)
    setup_test_environment()
    made = subscribe(tenant="acme", url=url, mode="BOTH", contact_email="merchant@example.com")
    emit_one_and_roll_one_back()
    assert tasks.deliver_due() == 1
    deliveries.resend(Delivery.objects.all())
    assert tasks.deliver_due() == 1
    assert Delivery.objects.get().attempts.count() == 2
    _poll(made)
    user = _use_panel_and_api(made.subscription)

    Notice.objects.create(subscription=made.subscription, kind="recovered")
    tasks.send_notices()
    assert len(mail.outbox) == 1
    schedule.install()
    settings.WEBHOOKS["RETENTION"] = timedelta(0)
    tasks.maintain()
    assert not Event.objects.exists()
    assert status.report(min_workers=0).healthy

    assert AuditEntry.objects.exists()
    retention.erase_tenant("acme")
    assert not any(model.objects.exists() for model in (Tenant, Attempt, AuditEntry))
    user.delete()


def _poll(made):
    client = Client()
    form = {
        "grant_type": "client_credentials",
        "client_id": made.client_id,
        "client_secret": made.client_secret,
    }
    token = client.post("/open-delivery/oauth/token", form).json()["access_token"]
    headers = {"Authorization": f"Bearer {token}"}
    [event] = client.get("/open-delivery/v1/events:polling", headers=headers).json()
    client.post(
        "/open-delivery/v1/events/acknowledgment",
        [{"id": event["id"]}],
        "application/json",
        headers=headers,
    )
    assert Delivery.objects.get().acknowledged_at


def _use_panel_and_api(subscription):
    model = get_user_model()
    user = model.objects.create(**{model.USERNAME_FIELD: "merchant@example.com"}, is_staff=True)
    user.user_permissions.set(Permission.objects.filter(content_type__app_label="django_webhooks"))
    client = Client()
    client.force_login(user)
    own = f"/webhooks/subscriptions/{subscription.pk}/"
    assert client.get(own).status_code == 404

    subscription.tenant.members.add(user)
    assert client.patch(own, {"description": "Till"}, "application/json").status_code == 200
    for path in (
        "/webhooks/deliveries/",
        "/admin/django_webhooks/subscription/",
        f"/admin/django_webhooks/subscription/{subscription.pk}/change/",
        "/admin/django_webhooks/delivery/",
    ):
        assert client.get(path).status_code == 200, path

    user.is_superuser = True
    user.save()
    tenant = f"/admin/django_webhooks/tenant/{subscription.tenant_id}"
    members = client.get(f"{tenant}/change/").context["members"]
    assert [member.user for member in members] == [user]
    client.post(f"{tenant}/members/{user.pk}/remove/", {"ticket": tickets.issue()})
    assert not Tenant.objects.filter(members=user.pk).exists()
    subscription.tenant.members.add(user)
    return user
