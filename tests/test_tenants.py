import pytest
from django.contrib.auth.models import AnonymousUser

from django_webhooks import subscriptions
from django_webhooks.dispatch import deliver_due
from django_webhooks.tenants import Scope, choices_for, managed_by
from tests.shop.models import Store


def chosen(user):
    return user.chosen


@pytest.fixture
def user(django_user_model):
    return django_user_model.objects.create_user("editor")


def test_a_member_sees_their_tenants_live_rows_and_no_others(ping, subscribe, user):
    own = subscribe(tenant="own").subscription
    deleted = subscribe(tenant="own").subscription
    subscribe(tenant="other")
    own.tenant.members.add(user)
    event = ping.emit({}, tenant="own")
    ping.emit({}, tenant="other")
    deliver_due()
    subscriptions.delete(deleted)
    scope = Scope(user)
    assert (list(scope.subscriptions()), list(scope.events())) == ([own], [event])
    assert scope.deliveries().get().subscription == scope.attempts().get().subscription == own


def test_nobody_and_inactive_users_see_nothing(subscribe, admin_user):
    subscribe()
    assert Scope(admin_user).subscriptions().exists()
    admin_user.is_active = False
    assert not Scope(admin_user).subscriptions().exists()
    assert not Scope(AnonymousUser()).subscriptions().exists()


def test_the_host_can_say_which_tenants_a_user_manages(subscribe, configure, user):
    configure(TENANTS_FOR_USER="tests.test_tenants.chosen")
    store = Store.objects.create()
    tenant = subscribe(tenant=store).subscription.tenant
    subscribe()
    for user.chosen in (store, [store, None], Store.objects.all(), [tenant.key]):
        assert list(managed_by(user)) == [tenant]
    for user.chosen in (None, [None], []):
        assert not managed_by(user).exists()


def test_a_store_with_no_subscription_yet_is_among_its_users_choices(db, configure, user):
    configure(TENANTS_FOR_USER="tests.test_tenants.chosen")
    user.chosen = Store.objects.create(name="Centro")
    assert [str(tenant) for tenant in choices_for(user)] == ["Centro"]
