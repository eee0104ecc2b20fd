import pytest

from django_webhooks import access, subscribe

URL = "https://127.0.0.1/hook/T0KEN?key=QUERY"


@pytest.fixture
def user(django_user_model):
    return django_user_model.objects.create_user("merchant", "merchant@example.com")


@pytest.fixture
def subscription(db):
    return subscribe(tenant="store", url=URL).subscription


def actor_of(user):
    """From a fresh read, as in a new request: Django caches permissions on the user."""
    return access.user_actor(type(user).objects.get(pk=user.pk))


def rights(user):
    """The user's Django permissions in each of their tenants."""
    actor = actor_of(user)
    return {
        tenant.key: {name for name in access.ROLES["owner"] if actor.can(name, tenant)}
        for tenant in actor.tenants()
    }


def deactivate(user):
    """With no signal, as a bulk action would."""
    type(user).objects.filter(pk=user.pk).update(is_active=False)


LEAVING = {
    "revoke": lambda user: access.revoke(user, "store"),
    "remove": lambda user: user.webhook_tenants.get().members.remove(user),
    "clear": lambda user: user.webhook_tenants.clear(),
    "delete": lambda user: user.delete(),
    "deactivate": deactivate,
}
