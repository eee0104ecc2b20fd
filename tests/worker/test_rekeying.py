import pytest
from django.core.exceptions import ImproperlyConfigured

from django_webhooks import encryption, subscriptions
from django_webhooks.models import Attempt, Secret, Subscription, Worker, clock
from django_webhooks.worker import deliver_due, rekeying
from tests.support.waiting import eventually


@pytest.fixture
def subscribed(settings, subscribe):
    """Made under the key "old", just before a change to "new"."""
    settings.SECRET_KEY = "old"
    made = subscribe(headers={"X-Key": "value"})
    settings.SECRET_KEY, settings.SECRET_KEY_FALLBACKS = "new", ["old"]
    return made


def test_the_old_key_can_be_dropped_once_a_worker_has_started(
    start_cluster, subscribed, settings, receiver
):
    assert rekeying.count_outdated() == 3
    start_cluster(overrides={"SECRET_KEY_FALLBACKS": ["old"]})
    eventually(lambda: not rekeying.count_outdated())

    settings.SECRET_KEY_FALLBACKS = []
    subscription = Subscription.objects.get()
    assert (subscription.url, subscription.headers) == (receiver.url(), {"X-Key": "value"})
    assert Secret.objects.get().value == subscribed.secret


def test_it_waits_for_workers_that_have_only_the_old_key(subscribed):
    now, old = clock.database_now(), encryption.key_ids()[1]
    worker = Worker.objects.create(pk="w", pid=1, started_at=now, seen_at=now, key_id=old)

    assert rekeying.rekey_when_safe() is False
    assert rekeying.count_outdated() == 3

    worker.delete()
    rekeying.rekey_when_safe()
    assert rekeying.count_outdated() == 0


def test_a_change_made_meanwhile_is_not_overwritten(subscribed, receiver, monkeypatch):
    def change_the_url_first(text):
        if text == receiver.url():
            subscriptions.update(subscribed.subscription, url=receiver.url("/moved"))
        return encryption.encrypt(text)

    monkeypatch.setattr(rekeying, "encrypt", change_the_url_first)
    rekeying.rekey()

    assert Subscription.objects.get().url == receiver.url("/moved")


def test_short_runs_get_there(subscribed):
    assert [rekeying.rekey(seconds=0) for _ in range(4)] == [True, True, True, False]
    assert rekeying.count_outdated() == 0


def test_with_nothing_to_do_it_reads_no_value(subscribe, django_assert_num_queries):
    subscribe()
    with django_assert_num_queries(len(rekeying.COLUMNS)) as queries:
        rekeying.rekey_when_safe()
    assert all("COUNT(*)" in query["sql"] for query in queries)


def test_a_missing_key_is_logged_and_loses_nothing(subscribed, settings, ping, caplog):
    settings.SECRET_KEY_FALLBACKS = []
    ping.emit({})

    assert rekeying.rekey_when_safe() is False
    assert "Values affected: 3" in caplog.text
    assert deliver_due() == 0

    settings.SECRET_KEY_FALLBACKS = ["old"]
    eventually(deliver_due)
    assert Attempt.objects.get().succeeded


def test_a_key_lost_for_good_is_cured_by_entering_everything_again(
    subscribed, settings, ping, receiver
):
    settings.SECRET_KEY_FALLBACKS = []
    ping.emit({})

    subscriptions.update(subscribed.subscription, url=receiver.url(), headers={"X-Key": "value"})
    subscriptions.rotate_secret(subscribed.subscription, revoke=True)

    assert rekeying.count_unreadable() == 0
    assert deliver_due() == 1


def test_a_damaged_value_does_not_stop_the_rest(subscribed):
    Secret.objects.update(encrypted_value=Secret.objects.get().encrypted_value[:-9])

    assert rekeying.rekey(seconds=60) is False

    assert rekeying.count_outdated() == 1


def test_a_bare_string_is_not_taken_for_a_list_of_one_letter_keys(configure):
    configure(ENCRYPTION_KEYS="a-long-key")
    with pytest.raises(ImproperlyConfigured, match="list of keys"):
        encryption.encrypt("text")
