import pytest
from django.core.exceptions import PermissionDenied

from django_webhooks import access, subscribe, subscriptions
from django_webhooks.access import verbs
from django_webhooks.access.leaving import known_to
from django_webhooks.access.members import contact_of
from django_webhooks.models import Secret, Subscription
from tests.access.conftest import LEAVING, URL, actor_of

STAYING = {"successor", "merchant"}


def staying(user):
    return ["store"] if user.username in STAYING else []


@pytest.fixture
def successor(django_user_model):
    viewer = django_user_model.objects.create_user("viewer", "viewer@example.com")
    access.grant(viewer, "store", "viewer")
    owner = django_user_model.objects.create_user("successor", "successor@example.com")
    access.grant(owner, "store", "owner")
    return owner


@pytest.fixture
def warned(user, successor):
    """Says who is warned about a subscription that `user` made."""
    access.grant(user, "store")
    made = verbs.subscribe(actor_of(user), url=URL, contact_email="Merchant@example.com")
    return lambda: contact_of(Subscription.objects.get(pk=made.subscription.pk))


@pytest.mark.parametrize("how", LEAVING)
def test_warnings_go_to_the_strongest_member_who_remains(user, warned, how):
    assert warned() == "Merchant@example.com"
    LEAVING[how](user)
    assert warned() == "successor@example.com"


def test_warnings_follow_what_the_host_says(user, warned, configure, monkeypatch):
    configure(TENANTS_FOR_USER=f"{__name__}.staying")
    user.webhook_tenants.clear()
    assert warned() == "Merchant@example.com"
    monkeypatch.setitem(globals(), "STAYING", {"successor"})
    assert warned() == "successor@example.com"


def test_when_nobody_remains_nobody_is_warned_until_someone_joins(user, warned, successor):
    user.webhook_tenants.get().members.clear()
    user.delete()
    assert warned() == ""
    access.grant(successor, "store")
    assert warned() == "successor@example.com"


def test_a_contact_who_never_had_access_is_warned(user, successor):
    for address in ("ops@example.com", user.email):
        made = subscribe(tenant="store", url=URL, contact_email=address)
        assert contact_of(made.subscription) == address


@pytest.mark.urls("tests.panel.urls")
def test_removing_a_member_can_replace_all_that_they_knew(user, admin_user, successor):
    tenant = access.grant(user, "store", "owner")
    both = subscribe(tenant=tenant, url=URL, mode="BOTH", contact_email=user.email)
    shared = [subscribe(tenant=tenant, url=URL, profile="typedit") for _ in range(2)]
    own = verbs.create_api_key(actor_of(user), tenant, "owner")
    derived = verbs.create_api_key(access.key_actor(own.secret), tenant)
    others = verbs.create_api_key(actor_of(successor), tenant)
    token = verbs.create_portal_link(actor_of(user), tenant).url.partition("#")[2]
    passed_on = verbs.create_portal_link(access.key_actor(own.secret), tenant)

    known = known_to(user, tenant)
    assert known.links == [passed_on.link]
    assert known.secrets == [both.subscription, shared[0].subscription]
    assert known.credentials == known.contacts == [both.subscription]
    assert (set(known.api_keys), known.successor) == ({own.key, derived.key}, successor.email)

    rotated = verbs.remove_member(actor_of(admin_user), user, tenant, rotate=True)
    signing = {secret.value for secret in Secret.objects.all()}
    assert signing == {secret for _, secret in rotated.secrets}
    assert not signing & {both.secret, shared[0].secret}
    assert subscriptions.authenticate_client(both.client_id, both.client_secret) is None
    assert subscriptions.authenticate_client(*rotated.credentials[0][1])
    assert [bool(access.key_actor(k.secret)) for k in (own, derived, others)] == [
        False,
        False,
        True,
    ]
    assert access.open_portal_link(token) is None
    assert access.open_portal_link(passed_on.url.partition("#")[2]) is None
    assert not actor_of(user).tenants().exists()


def test_a_viewer_knew_no_secret_and_a_plain_removal_rotates_none(user, subscription):
    tenant = access.grant(user, "store", "viewer")
    assert known_to(user, tenant).secrets == []
    before = Secret.objects.get().value
    access.grant(user, "store", "owner")
    access.revoke(user, "store")
    access.revoke(user, "store")
    assert Secret.objects.get().value == before


def test_only_a_superuser_manages_members(user, successor):
    owner = actor_of(successor)
    tenant = owner.tenants().get()
    for verb in (verbs.grant, verbs.remove_member):
        with pytest.raises(PermissionDenied):
            verb(owner, user, tenant)
    with pytest.raises(PermissionDenied):
        verbs.add_tenant(owner, "branch")
