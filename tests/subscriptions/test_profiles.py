import pytest
from django.core.exceptions import ValidationError

from django_webhooks import registry, subscriptions


def by_key(tenant):
    return ["meupedido", "standard", "removed"] if tenant.key.startswith("store") else []


@pytest.fixture(autouse=True)
def no_type_on_standard(declare):
    registry.declarations.clear()
    declare("article.published", profiles=["typedit"])
    declare("CREATED", profiles=["meupedido"])


def test_only_profiles_that_carry_a_type_are_offered(subscribe):
    assert subscriptions.profiles_for("store") == ["typedit", "meupedido"]
    assert subscribe(self_service=True).subscription.profile == "typedit"
    with pytest.raises(ValidationError, match="typedit, meupedido"):
        subscribe(self_service=True, profile="standard")


def test_the_host_chooses_among_them_for_each_tenant(subscribe, configure):
    configure(PROFILES_FOR_TENANT=f"{__name__}.by_key")

    assert subscriptions.profiles_for("store-1") == ["meupedido"]
    assert subscribe(tenant="store-1", self_service=True).subscription.profile == "meupedido"
    with pytest.raises(ValidationError, match="No profile has events"):
        subscribe(tenant="workspace", self_service=True)


def test_the_hosts_own_code_may_use_any_profile(subscribe, configure):
    configure(PROFILES_FOR_TENANT=f"{__name__}.by_key")

    assert subscribe(profile="typedit").subscription.profile == "typedit"
