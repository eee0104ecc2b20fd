import threading

import pytest
from django.apps import apps
from django.db import connection, transaction

from django_webhooks import access, subscriptions
from django_webhooks.access import verbs
from django_webhooks.models import (
    Attempt,
    AuditEntry,
    BulkResend,
    Delivery,
    Event,
    Notice,
    Tenant,
    clock,
)
from django_webhooks.retention import erase_tenant, purge
from django_webhooks.worker import deliver_due
from tests.support.later import later
from tests.support.receiver import Response
from tests.support.waiting import eventually

pytestmark = pytest.mark.urls("tests.panel.urls")


def everything():
    models = apps.get_app_config("django_webhooks").get_models(include_auto_created=True)
    return {
        model.__name__: set(model.objects.values_list("pk", flat=True))
        for model in models
        if model.__name__ not in {"PeriodicJob", "Erasure", "Worker"}
    }


@pytest.fixture
def populate(subscribe, ping, admin_user):
    def populate(tenant):
        for profile in ("standard", "typedit"):
            subscription = subscribe(tenant=tenant, profile=profile).subscription
            Notice.objects.create(subscription=subscription, kind="failing")
            BulkResend.objects.create(
                subscription=subscription, since=clock.now(), until=clock.now()
            )
            verbs.resume(access.user_actor(admin_user), subscription)
        access.grant(admin_user, tenant)
        access.create_api_key(tenant)
        access.portal_url(tenant)
        ping.emit_many([{}] * 4, tenant=tenant)
        deliver_due()
        return subscription

    return populate


def test_erasing_leaves_nothing_of_the_tenant_and_all_of_the_others(populate):
    populate("stays")
    before = everything()
    populate("goes")

    erased = erase_tenant("goes")

    assert everything() == before
    assert str(erased) == "events: 4, deliveries: 8, attempts: 8, subscriptions: 2"


def test_the_log_of_a_purged_subscription_lasts_until_its_tenant_is_erased(populate):
    subscriptions.delete(populate("goes"))
    with later(hours=2):
        assert purge().subscriptions == 1
    assert AuditEntry.objects.filter(action="resumed").count() == 2

    erase_tenant("goes")

    assert not any(everything().values())


def test_the_purge_finishes_an_interrupted_erasure(populate):
    populate("goes")

    def interrupt(purged):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        erase_tenant("goes", progress=interrupt)
    assert Event.objects.exists()
    with later(hours=2):
        purge()

    assert not any(everything().values())
    assert not apps.get_model("django_webhooks.Erasure").objects.exists()


def test_a_tenant_that_comes_back_keeps_its_new_history(populate):
    populate("returns")
    erase_tenant("returns")
    populate("returns")

    purge()

    assert Event.objects.count() == 4


def test_an_unknown_tenant_is_an_error(db):
    with pytest.raises(Tenant.DoesNotExist):
        erase_tenant("nobody")


@pytest.mark.skipif(connection.vendor != "postgresql", reason="Others make the eraser wait")
def test_an_emit_that_commits_after_the_erasure_is_not_sent_and_is_purged(
    transactional_db, subscribe, ping, receiver
):
    subscribe(tenant="goes")

    def erase():
        erase_tenant("goes")
        connection.close()

    with transaction.atomic():
        ping.emit({}, tenant="goes")
        thread = threading.Thread(target=erase)
        thread.start()
        thread.join(30)
    assert Delivery.objects.exists()

    assert deliver_due() == 0
    purge()
    assert not any(everything().values())


def test_a_request_in_flight_records_nothing_after_the_erasure(
    start_cluster, subscribe, ping, receiver
):
    erased = threading.Event()
    receiver.respond = lambda request: erased.wait(60) and Response()
    subscribe(tenant="goes")
    stays = subscribe(tenant="stays").subscription
    cluster = start_cluster()
    ping.emit({}, tenant="goes")
    receiver.wait_for(1, timeout=30)

    erase_tenant("goes")
    erased.set()
    ping.emit({}, tenant="stays")
    eventually(Attempt.objects.exists)
    cluster.stop()

    assert Attempt.objects.get().subscription == stays
    assert "Traceback" not in cluster.log
