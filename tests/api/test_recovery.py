from django_webhooks import tasks
from django_webhooks.models import Delivery, Endpoint, Status, clock
from django_webhooks.worker import deliver_due


def test_what_is_counted_is_sent_and_followed_until_it_has_arrived(api, subscribe, ping, receiver):
    path = f"subscriptions/{subscribe(tenant='bakery').subscription.pk}/"
    ping.emit_many([{}] * 8, tenant="bakery")
    assert api.post(f"{path}clear-queue/").json() == {"count": 8}
    Endpoint.objects.update(disabled_at=clock.now(), disabled_reason="failures")
    ping.emit_many([{}] * 3, tenant="bakery")

    missing = api.get(f"{path}missing/", reactivate="true").json()
    assert (missing["total"], missing["waiting"], missing["dismissed"]) == (3, 3, 8)
    assert api.get(f"{path}missing/", dismissed="true", since="").json()["total"] == 11
    started = api.post(f"{path}reactivate-and-resend/").json()
    job = f"resends/{started['resend']}/"
    assert (started["count"], api.get(job).json()["progress"]["waiting"]) == (3, 3)
    assert len(api.ids("deliveries/", resend=started["resend"])) == 3

    deliver_due()
    progress = api.get(job).json()["progress"]
    assert (progress["arrived"], progress["done"], len(receiver.requests)) == (3, True, 3)

    dismissed = api.post(f"{path}resend-failed/", {"dismissed": True}).json()
    tasks.continue_resend(dismissed["id"])
    assert dismissed["total"] == Delivery.objects.filter(status=Status.PENDING).count() == 8


def test_reactivating_on_the_way_needs_the_permission_to_change(member, failure):
    resender, path = member("bakery", permissions=["resend_delivery"]), failure().path
    assert resender.post(f"{path}resend-failed/", {"reactivate": True}).status_code == 403
    assert resender.post(f"{path}resend-failed/").status_code == 202


def test_a_bad_query_is_refused_by_name(api, failure):
    refusal = api.get(f"{failure().path}missing/", since="01/02/2027", dismised="true")
    assert refusal.json().keys() == {"since", "dismised"}


def test_another_tenants_resend_finds_nothing(member, failure):
    job = failure().resend
    assert member("florist").ids("deliveries/", resend=job.pk) == []


def test_clearing_is_held_to_its_count(api, subscribe, ping):
    path = f"subscriptions/{subscribe(tenant='bakery').subscription.pk}/"
    ping.emit_many([{}] * 3, tenant="bakery")
    counted = api.get(f"{path}backlog/").json()
    ping.emit({}, tenant="bakery")

    assert api.post(f"{path}clear-queue/", {"at_most": counted["total"]}).status_code == 409
    confirmed = {"as_of": counted["as_of"], "at_most": counted["total"]}
    assert api.post(f"{path}clear-queue/", confirmed).json() == {"count": 3}
    assert deliver_due() == 1


def test_past_events_are_counted_sent_and_followed(api, subscribe, ping):
    subscribe(tenant="bakery", filter={"n": -1})
    ping.emit_many([{"n": 1}] * 3, tenant="bakery")
    path = f"subscriptions/{subscribe(tenant='bakery').subscription.pk}/"

    past = api.get(f"{path}past-events/", since="2020-01-01").json()
    assert (past["total"], past["is_complete"], past["lacking"]) == (3, True, [])
    started = api.post(f"{path}backfill/", {"as_of": past["as_of"], "at_most": 3})
    assert (started.status_code, started.json()["is_backfill"]) == (202, True)
    assert api.post(f"{path}backfill/").json()["total"] == 0

    assert deliver_due() == 3
    progress = api.get(f"resends/{started.json()['id']}/").json()["progress"]
    assert (progress["arrived"], progress["done"]) == (3, True)
