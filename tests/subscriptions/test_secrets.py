from datetime import timedelta

import pytest
from django.core.exceptions import ValidationError

from django_webhooks import deliveries, subscriptions
from django_webhooks.models import Secret, clock
from django_webhooks.worker import deliver_due
from tests.support.threads import together
from tests.support.verifiers import verify_meupedido, verify_standard, verify_typedit

VERIFIERS = {"standard": verify_standard, "typedit": verify_typedit, "meupedido": verify_meupedido}


@pytest.fixture
def verifies(receiver):
    """Which of these secrets verify the subscription's next request."""

    def verifies(subscription, *secrets):
        deliveries.send_test(subscription)
        deliver_due()
        request, verify = receiver.requests[-1], VERIFIERS[subscription.profile]
        return [verify(secret, request.headers, request.body) for secret in secrets]

    return verifies


def test_a_typedit_tenant_has_one_secret_which_rotates_for_all_at_once(subscribe, verifies):
    first = subscribe(tenant="a", profile="typedit")
    second = subscribe(tenant="a", profile="typedit")
    stranger = subscribe(tenant="b", profile="typedit")
    assert second.secret is None
    assert verifies(second.subscription, first.secret, stranger.secret) == [True, False]
    new = subscriptions.rotate_secret(first.subscription)
    assert verifies(second.subscription, first.secret, new) == [False, True]
    assert verifies(stranger.subscription, stranger.secret) == [True]
    assert subscriptions.reveal_secret(second.subscription) == new


def test_concurrent_first_subscriptions_share_one_secret(transactional_db, subscribe):
    results = together(*[lambda: subscribe(tenant="a", profile="typedit")] * 4)
    assert [result.secret for result in results if result.secret] == [Secret.objects.get().value]


def test_saving_a_meupedido_url_rotates_at_once_and_nothing_else_does(subscribe, verifies):
    result = subscribe(profile="meupedido")
    subscription = result.subscription
    assert subscriptions.update(subscription, mode="BOTH").secret is None
    assert verifies(subscription, result.secret) == [True]
    new = subscriptions.update(subscription, url=subscription.editable_url).secret
    assert verifies(subscription, result.secret, new) == [False, True]


def test_both_standard_secrets_sign_for_a_day(subscribe, verifies):
    result = subscribe()
    new = subscriptions.rotate_secret(result.subscription)
    assert verifies(result.subscription, result.secret, new) == [True, True]
    old = Secret.objects.filter(expires_at__isnull=False)
    assert timedelta(hours=23.9) < old.get().expires_at - clock.now() <= timedelta(hours=24)
    old.update(expires_at=clock.now())
    assert verifies(result.subscription, result.secret, new) == [False, True]


def test_a_standard_secret_can_be_revoked_at_once(subscribe, verifies):
    result = subscribe()
    new = subscriptions.rotate_secret(result.subscription, revoke=True)
    assert verifies(result.subscription, result.secret, new) == [False, True]


@pytest.mark.parametrize("profile", ["standard", "meupedido"])
def test_a_subscriptions_own_secret_cannot_be_revealed(subscribe, profile):
    with pytest.raises(ValidationError, match="only once"):
        subscriptions.reveal_secret(subscribe(profile=profile).subscription)


def test_the_first_url_of_a_polling_subscription_brings_its_secret(subscribe, receiver, verifies):
    subscription = subscribe(url=None, mode="POLLING").subscription
    secret = subscriptions.update(subscription, url=receiver.url(), mode="BOTH").secret
    assert verifies(subscription, secret) == [True]


def test_rotating_credentials_ends_the_old_client_secret(subscribe):
    result = subscribe()
    new = subscriptions.rotate_credentials(result.subscription)
    assert subscriptions.authenticate_client(*new) == result.subscription
    assert subscriptions.authenticate_client(result.client_id, result.client_secret) is None
