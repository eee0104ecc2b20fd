"""One step replaces all that was handed over with a subscription."""

import pytest
from django.core.exceptions import ValidationError

from django_webhooks import subscribe, subscriptions
from django_webhooks.access import verbs
from django_webhooks.access.actors import SITE
from django_webhooks.models import Secret
from django_webhooks.profiles import OpenDelivery, Slack, Standard
from tests.access.conftest import URL

pytestmark = pytest.mark.django_db


def signing():
    return [secret.value for secret in Secret.objects.all()]


@pytest.mark.parametrize("profile", ["standard", "meupedido"])
def test_both_old_values_stop_working_at_once(profile):
    old = subscribe(url=URL, profile=profile)
    verbs.rotate_secret(SITE, old.subscription)
    new = verbs.replace_secrets(SITE, old.subscription)
    assert signing() == [new.secret]
    assert subscriptions.authenticate_client(old.client_id, old.client_secret) is None
    assert subscriptions.authenticate_client(old.client_id, new.client_secret)
    assert new.secret not in repr(new)


def test_a_profile_without_polling_gets_only_a_secret():
    new = verbs.replace_secrets(SITE, subscribe(url=URL, profile="typedit").subscription)
    assert ([new.secret], new.client_secret) == (signing(), None)


def test_a_subscription_that_only_polls_gets_only_credentials():
    new = verbs.replace_secrets(SITE, subscribe(mode="POLLING").subscription)
    assert (new.secret, signing()) == (None, [])
    assert subscriptions.authenticate_client(new.client_id, new.client_secret)


def test_where_the_two_are_one_value_it_is_replaced_once(configure):
    configure(PROFILES={"orders": OpenDelivery(app_id="6fac6f07-fc9c-4fee-8e9d-90d352ca5dac")})
    old = subscribe(url=URL)
    new = verbs.replace_secrets(SITE, old.subscription)
    assert [new.secret] == [new.client_secret] == signing() != [old.secret]
    assert subscriptions.authenticate_client(new.client_id, new.client_secret)


def test_a_profile_with_neither_is_refused(configure):
    configure(PROFILES={"standard": Standard(), "slack": Slack()})
    subscription = subscribe(url=URL, profile="slack").subscription
    with pytest.raises(ValidationError, match="no secret"):
        verbs.replace_secrets(SITE, subscription)
