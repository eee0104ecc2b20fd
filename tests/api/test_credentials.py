from datetime import timedelta

import pytest
from rest_framework.authentication import BaseAuthentication

from django_webhooks import access
from django_webhooks.api.base import Endpoints
from django_webhooks.models import AuditEntry
from tests.api.conftest import URL, Api
from tests.shop.models import Store
from tests.support.later import later


def bearer(secret, scheme="Bearer"):
    return Api(headers={"Authorization": f"{scheme} {secret}"})


def test_an_integrator_with_no_account_subscribes_with_a_key(keyed):
    erp = keyed(name="ERP")
    made = erp.post("subscriptions/", {"url": URL})
    assert (made.status_code, made.json()["tenant"]) == (201, "bakery")
    assert not made.wsgi_request.user.is_authenticated
    [entry] = erp.get("history/").json()["results"]
    assert (entry["actor_kind"], entry["actor_name"], entry["action"]) == (
        "api_key",
        "ERP",
        "created",
    )


def test_an_owner_makes_lists_and_revokes_keys(keyed):
    owner = keyed(role="owner")
    made = owner.post("api-keys/", {"name": "BI", "role": "viewer", "expires_at": "2100-01-01"})
    secret, path = made.json()["secret"], f"api-keys/{made.json()['id']}/"
    assert bearer(f" {secret}", "bearer").get("events/").status_code == 200
    listed = owner.get("api-keys/")
    assert secret not in listed.text
    assert listed.json()["results"][0]["last_used_at"]
    assert owner.call("DELETE", path).status_code == 204
    refusal = bearer(secret).get("events/")
    assert (refusal.status_code, refusal["WWW-Authenticate"]) == (
        401,
        'Bearer error="invalid_token"',
    )


def test_an_expired_or_made_up_key_is_refused_even_beside_a_login(keyed, api):
    short = keyed(expires=timedelta(minutes=1))
    with later(minutes=2):
        assert "expired" in short.get("events/").json()["detail"]
    assert api.call("GET", "events/", headers={"Authorization": "Bearer whk_é"}).status_code == 401


def test_another_bearer_token_is_left_to_the_host(api):
    assert api.call("GET", "events/", headers={"Authorization": "Bearer abc"}).status_code == 200


def test_bad_values_of_a_key_are_named(keyed):
    refusal = keyed(role="owner").post("api-keys/", {"role": "root", "expires_at": "2001-01-01"})
    assert refusal.json().keys() == {"role", "expires_at"}


@pytest.mark.parametrize("path", ["api-keys/", "portal-links/"])
def test_a_bad_type_and_a_bad_value_are_named_at_once_and_nothing_is_made(keyed, path):
    owner = keyed(role="owner")
    before = owner.ids(path), owner.ids("history/")
    refusal = owner.post(path, {"role": "root", "expires_at": 5})
    assert refusal.json().keys() == {"role", "expires_at"}
    assert owner.post(path, {"expires": "2030-01-01"}).json().keys() == {"expires"}
    assert (owner.ids(path), owner.ids("history/")) == before


def test_an_owner_makes_a_portal_link_and_ends_its_session(keyed):
    owner = keyed(role="owner")
    made = owner.post("portal-links/", {"name": "Ana"}).json()
    page, _, token = made["url"].partition("#")
    assert page == "http://testserver/portal/enter/"
    session = access.open_portal_link(token)
    assert owner.call("DELETE", f"portal-links/{made['id']}/").status_code == 204
    assert access.session_actor(session.secret) is None


def test_only_those_who_may_change_a_subscription_see_its_path_and_query(keyed):
    url = "https://shop.example/hook/T0KEN?key=QUERY"
    path = f"subscriptions/{keyed().post('subscriptions/', {'url': url}).json()['id']}/"
    assert keyed().get(path).json()["url"] == url
    assert keyed(role="viewer").get(path).json()["url"] == "https://shop.example"
    assert "T0KEN" not in str(list(AuditEntry.objects.values()))


class Application(BaseAuthentication):
    """As a host's own token scheme may do, it makes an object that is no user the caller."""

    def authenticate(self, request):
        caller = Store.objects.get()
        caller.is_authenticated = True
        return caller, None


def its_own(caller):
    return {caller: "manager"}


@pytest.mark.parametrize("pk_is_a_users", [True, False])
def test_a_caller_who_is_no_user_acts_under_its_own_name(
    api, monkeypatch, configure, pk_is_a_users
):
    store = Store.objects.create(pk=api.user.pk + (not pk_is_a_users))
    monkeypatch.setattr(Endpoints, "authentication_classes", (Application,))
    configure(TENANTS_FOR_USER=f"{__name__}.its_own")
    assert Api().post("subscriptions/", {"url": URL}).status_code == 201
    assert AuditEntry.objects.get().actor_id == f"Store {store.pk}"


def test_a_key_names_the_key_that_made_it_and_is_revoked_with_it(keyed):
    owner = keyed(role="owner")
    agency = owner.post("api-keys/", {"name": "Agency", "role": "owner"}).json()
    made = bearer(agency["secret"]).post("api-keys/", {"name": "Spare"}).json()
    assert (made["created_by"], made["maker_kind"]) == ("Agency", "api_key")
    assert made["maker_id"] == agency["id"]
    owner.call("DELETE", f"api-keys/{agency['id']}/")
    assert bearer(made["secret"]).get("events/").status_code == 401
