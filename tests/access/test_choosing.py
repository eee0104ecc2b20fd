import pytest
from django.core.exceptions import ValidationError
from rest_framework.serializers import ModelSerializer

from django_webhooks import access, tenants
from django_webhooks.access import verbs
from django_webhooks.access.choosing import find_tenant, tenant_choices
from django_webhooks.models import Tenant
from tests.access.conftest import URL, actor_of
from tests.shop.models import Product, Store


class ProductSerializer(ModelSerializer):
    class Meta:
        model = Product
        fields = ["id"]


def choices(user, search=""):
    return [str(tenant) for tenant in tenant_choices(actor_of(user), search=search)]


def names():
    return [str(row) for row in tenants.with_current_names(Tenant.objects.order_by("pk"))]


def test_a_superuser_can_choose_a_store_that_has_no_row_yet(admin_user, declare):
    declare("product.saved", serializer=ProductSerializer, tenant="store")
    centre, _ = (Store.objects.create(name=name) for name in ("Centro", "Praia"))
    assert choices(admin_user) == ["Default", "Centro", "Praia"]
    for search in (" cen ", str(centre.pk), tenants.key_of(centre)):
        assert choices(admin_user, search) == ["Centro"]
    assert not Tenant.objects.exists()
    made = verbs.subscribe(actor_of(admin_user), tenants.key_of(centre), url=URL)
    assert made.subscription.tenant.name == "Centro"


def test_a_model_that_is_a_tenant_already_offers_its_other_objects(admin_user, user):
    access.grant(user, Store.objects.create(name="Centro"))
    beach = Store.objects.create(name="Praia")
    assert choices(admin_user) == ["Default", "Centro", "Praia"]
    assert choices(user) == ["Centro"]
    with pytest.raises(ValidationError, match="that you manage"):
        find_tenant(actor_of(user), tenants.key_of(beach))
    assert verbs.add_tenant(actor_of(admin_user), tenants.key_of(beach)).name == "Praia"


def test_names_are_todays_and_namesakes_are_told_apart(user, django_assert_num_queries):
    first, second, third = (Store.objects.create(name=name) for name in "ABC")
    for store in (first, second, third, "shop.store:x", "shop.store:99999999999999999999"):
        access.grant(user, store)
    Store.objects.filter(pk__in=[first.pk, second.pk]).update(name="Centro")
    third.delete()
    assert names() == [
        f"Centro (shop.store:{first.pk})",
        f"Centro (shop.store:{second.pk})",
        "C (deleted)",
        "shop.store:x",
        "shop.store:99999999999999999999",
    ]
    with django_assert_num_queries(2):
        names()
