from django_webhooks import access, subscriptions
from django_webhooks.worker import deliver_due
from tests.access.conftest import actor_of


def test_a_member_sees_their_tenants_live_rows_and_no_others(ping, subscribe, user):
    own = subscribe(tenant="own").subscription
    deleted = subscribe(tenant="own").subscription
    subscribe(tenant="other")
    access.grant(user, "own", "viewer")
    event = ping.emit({}, tenant="own")
    ping.emit({}, tenant="other")
    deliver_due()
    subscriptions.delete(deleted)
    actor = actor_of(user)
    assert (list(actor.subscriptions()), list(actor.events())) == ([own], [event])
    assert actor.deliveries().get().subscription == actor.attempts().get().subscription == own


def test_a_manager_costs_one_query_beyond_djangos_own(user, django_assert_num_queries):
    tenant = access.grant(user, "store")
    user.get_all_permissions()
    with django_assert_num_queries(1):
        assert access.user_actor(user).can("change_subscription", tenant)


def test_reading_a_users_rights_takes_the_same_queries_for_any_number_of_tenants(
    user, django_assert_max_num_queries
):
    for number in range(30):
        access.grant(user, f"store {number}", list(access.ROLES)[number % 3], staff=number % 2 == 0)
    with django_assert_max_num_queries(7):
        assert len(actor_of(user).rights) == 30
