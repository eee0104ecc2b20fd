from django.urls import reverse

from django_webhooks import tenants
from django_webhooks.models import Subscription
from tests.admin.support import history_of, submit, url


def test_a_superuser_adds_and_removes_members(admin_client, subscription, django_user_model):
    user, tenant = django_user_model.objects.create_user("merchant"), subscription.tenant
    path = url("tenant_change", tenant.pk)
    assert "No user logs in" in submit(admin_client, path, user="nobody").text
    submit(admin_client, path, user=" merchant ", role="viewer")
    assert list(tenants.managed_by(user)) == [tenant]
    assert user.has_perm("django_webhooks.view_delivery")

    admin_client.post(path, {"remove": user.pk})
    assert not tenants.managed_by(user)
    assert [who for who, _ in history_of(tenant)] == ["admin", "admin"]


def test_deleting_a_member_leaves_the_subscriptions(admin_client, owner, failed):
    owner.post(url("delivery_resend", failed.uuid))
    admin_client.post(reverse("admin:auth_user_delete", args=[owner.user.pk]), {"post": "yes"})
    assert not type(owner.user).objects.filter(pk=owner.user.pk).exists()
    assert Subscription.objects.live().exists()
