import logging
from copy import deepcopy
from datetime import timedelta
from uuid import uuid4

import pytest
import time_machine
from django.test import Client

from django_webhooks import subscriptions
from django_webhooks.models import AuditEntry, Secret, SpentTicket, Subscription
from django_webhooks.profiles import MeuPedido, OpenDelivery
from tests.panel.support import fields_of, history_of, shown_once, submit, url
from tests.support.threads import together

pytestmark = pytest.mark.usefixtures("ping")


def stored():
    return list(Secret.objects.values_list()), list(Subscription.objects.values_list())


@pytest.mark.parametrize(
    ("page", "profile"),
    [
        ("add", "meupedido"),
        ("url", "meupedido"),
        ("rotate_secret", "standard"),
        ("rotate_secret", "typedit"),
        ("reveal_secret", "typedit"),
        ("rotate_credentials", "meupedido"),
        ("replace_secrets", "typedit"),
    ],
)
def test_a_secret_is_in_one_response_and_nowhere_else(owner, subscribe, caplog, page, profile):
    caplog.set_level(logging.DEBUG)
    subscription = subscribe(tenant="store", profile=profile).subscription
    path = url(f"subscription_{page}", *([] if page == "add" else [subscription.pk]))
    data = {**fields_of(owner.get(path)), "url": subscription.url}
    response = owner.post(path, data)
    secrets = [value for name, value in shown_once(response).items() if "secret" in name]
    assert secrets
    assert all(secret in response.text for secret in secrets)
    assert "no-store" in response["Cache-Control"]
    assert response.cookies.keys() <= {"csrftoken"}

    before = stored()
    reloaded = owner.post(path, data, follow=True)
    assert "already sent" in reloaded.text
    assert "If you did not see the" in reloaded.text
    assert stored() == before

    entries = list(AuditEntry.objects.exclude(actor_name="").values())
    assert len(entries) == 1
    elsewhere = [
        reloaded.text,
        owner.get(path).text,
        owner.get(url("subscription_change", subscription.pk)).text,
        str(dict(owner.session)),
        str(entries),
        caplog.text,
    ]
    assert not [secret for secret in secrets for text in elsewhere if secret in text]


def test_rotating_a_shared_secret_names_and_records_all_it_affects(owner, subscribe):
    cms, bi = (
        subscribe(tenant="store", profile="typedit", description=name).subscription
        for name in ("Old CMS", "Dashboards")
    )
    subscribe(tenant="store", profile="standard", description="Unaffected")
    path = url("subscription_rotate_secret", cms.pk)
    page = owner.get(path).text
    assert "Dashboards" in page
    assert "Unaffected" not in page
    assert shown_once(submit(owner, path))["secret"] == subscriptions.reveal_secret(bi)
    assert history_of(cms) == history_of(bi) == [("store-owner", "Rotated the secret.")]


def test_the_old_secret_overlaps_unless_revoked(owner, subscription):
    path = url("subscription_rotate_secret", subscription.pk)
    submit(owner, path)
    assert Secret.objects.count() == 2
    submit(owner, path, revoke="on")
    assert Secret.objects.count() == 1


def test_a_manager_cannot_reveal(log_in, subscribe):
    manager, made = log_in("manager"), subscribe(tenant="store", profile="typedit").subscription
    path = url("subscription_reveal_secret", made.pk)
    assert path not in manager.get(url("subscription_change", made.pk)).text
    assert manager.get(path).status_code == manager.post(path).status_code == 403


def test_a_subscriptions_own_secret_is_never_revealed(owner, subscription):
    response = submit(owner, url("subscription_reveal_secret", subscription.pk))
    assert "shown only once" in response.text
    assert Secret.objects.get().value not in response.text


def test_a_second_typedit_subscription_does_not_show_the_shared_secret(log_in, subscribe):
    first = subscribe(tenant="store", profile="typedit")
    response = submit(log_in("manager"), url("subscription_add"), url=first.subscription.url)
    assert "ask an owner to reveal it, or rotate it" in response.text
    assert first.secret not in response.text


def test_a_lost_encryption_key_is_explained_and_rotating_still_works(owner, subscribe, configure):
    made = subscribe(tenant="store", profile="typedit", headers={"X-Key": "a"}).subscription
    configure(ENCRYPTION_KEYS=["another"])
    assert "cannot be decrypted" in submit(owner, url("subscription_reveal_secret", made.pk)).text
    assert "saved" in submit(owner, url("subscription_edit", made.pk), description="CMS").text
    assert shown_once(submit(owner, url("subscription_rotate_secret", made.pk)))["secret"]


def test_a_form_posted_twice_at_once_is_done_once(transactional_db, owner, receiver):
    path = url("subscription_add")
    data = {**fields_of(owner.get(path)), "url": receiver.url()}
    twin = Client()
    twin.cookies = deepcopy(owner.cookies)
    responses = together(lambda: owner.post(path, data), lambda: twin.post(path, data))
    assert sorted(response.status_code for response in responses) == [200, 302]
    assert Secret.objects.count() == Subscription.objects.count() == 1


def test_a_spent_ticket_is_forgotten_only_once_it_has_expired(owner, subscription):
    path = url("subscription_rotate_secret", subscription.pk)
    data = fields_of(owner.get(path))
    owner.post(path, data)
    with time_machine.travel(timedelta(days=8)):
        submit(owner, path)
        assert SpentTicket.objects.count() == 1
        before = stored()
        for ticket in (data["ticket"], "", "f" * 32):
            assert "has expired" in owner.post(path, {"ticket": ticket}, follow=True).text
        assert stored() == before


@pytest.mark.parametrize("page", ["rotate_secret", "rotate_credentials"])
@pytest.mark.parametrize("profile", ["meupedido", "open-delivery"])
def test_rotating_says_when_it_changes_both_secrets(owner, subscribe, configure, page, profile):
    configure(PROFILES={"meupedido": MeuPedido(), "open-delivery": OpenDelivery(app_id=uuid4())})
    subscription = subscribe(tenant="store", profile=profile).subscription
    path = url(f"subscription_{page}", subscription.pk)

    def both():
        return Secret.objects.get().value, Subscription.objects.get().client_secret_hash

    before, text = both(), owner.get(path).text
    submit(owner, path)

    assert ("both change" in text) == set(before).isdisjoint(both()) == (profile != "meupedido")
    assert not ("both change" in text and "stay as they are" in text)


def test_after_a_leak_both_secrets_are_replaced_in_one_step(owner, subscribe):
    old = subscribe(tenant="store")
    pk = old.subscription.pk
    path = url("subscription_replace_secrets", pk)
    for page in ("change", "rotate_secret", "rotate_credentials"):
        assert path in owner.get(url(f"subscription_{page}", pk)).text
    form = fields_of(owner.get(path))
    new = shown_once(owner.post(path, form))
    assert "already sent" in owner.post(path, form, follow=True).text
    assert [secret.value for secret in Secret.objects.all()] == [new["secret"]] != [old.secret]
    assert subscriptions.authenticate_client(new["client-id"], new["client-secret"])
    assert not subscriptions.authenticate_client(old.client_id, old.client_secret)
