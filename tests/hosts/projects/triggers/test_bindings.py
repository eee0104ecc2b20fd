"""django-pghistory and django-pgtrigger write from triggers, and rewrite each statement."""

import pghistory
from django.db.models.signals import post_delete, post_save
from rest_framework.serializers import IntegerField

from tests.hosts.projects.triggers.models import Coupon, Order
from tests.support.scenarios import change, folded, showing, values

OrderSerializer = showing(Order, "status", versions=IntegerField(source="events.count"))


def test_an_event_shows_what_the_triggers_wrote(oracle):
    oracle.bind("order.saved", post_save, Order, OrderSerializer)
    events = oracle.run(lambda: change(Order.objects.create(), status="paid").pk)
    assert values(events, "status", "versions") == folded(oracle, [("new", 1), ("paid", 2)])


def test_a_context_may_rewrite_every_statement(oracle):
    @pghistory.context(user="Ana")
    def pay_and_delete():
        order = change(Order.objects.create(), status="paid")
        authors = list(order.events.values_list("pgh_context__metadata__user", flat=True))
        order.delete()
        return authors

    oracle.bind("order.moved", post_save, Order, OrderSerializer, fields=["status"])
    oracle.bind("order.deleted", post_delete, Order, OrderSerializer)
    assert values(oracle.run(pay_and_delete), "status") == ["new", "paid", "paid"]


def test_a_deletion_that_a_trigger_makes_soft_shows_the_row_that_stays(oracle):
    def a_coupon():
        # The trigger has kept the last run's row from the oracle.
        Coupon.objects.all().delete()
        Coupon.objects.create()

    oracle.bind("coupon.deleted", post_delete, Coupon, showing(Coupon, "is_active"))
    events = oracle.run(lambda: Coupon.objects.get().delete()[0], given=a_coupon)
    assert values(events, "is_active") == [False]
