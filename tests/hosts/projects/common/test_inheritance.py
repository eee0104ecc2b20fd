"""django-polymorphic reads a parent's row as its child, but not while Django deletes it."""

import pytest
from django.db.models.signals import post_delete, post_save
from rest_framework.serializers import CharField

from tests.hosts.projects.common.models import Card, Payment
from tests.support.scenarios import change, showing, values

PaymentSerializer = showing(Payment, "amount", last_digits=CharField(default=None))


def a_card():
    Card.objects.create(amount=5, last_digits="4242")


@pytest.mark.parametrize("sender", [Payment, Card])
@pytest.mark.parametrize(
    "delete",
    [lambda: Card.objects.get().delete(), lambda: Payment.objects.all().delete()],
    ids=["the child", "the parent's queryset"],
)
def test_a_deletion_has_the_childs_fields(oracle, sender, delete):
    oracle.bind("payment.deleted", post_delete, sender, PaymentSerializer)
    assert values(oracle.run(delete, given=a_card), "amount", "last_digits") == [(5, "4242")]


def test_saving_a_child_emits_once(oracle):
    oracle.bind("payment.saved", post_save, Payment, PaymentSerializer)
    assert values(oracle.run(a_card), "amount", "last_digits") == [(5, "4242")]


def test_saving_the_parent_alone_has_the_childs_fields(oracle):
    oracle.bind("payment.saved", post_save, Payment, PaymentSerializer)
    events = oracle.run(
        lambda: change(Payment.objects.non_polymorphic().get(), amount=6).amount, given=a_card
    )
    assert values(events, "amount", "last_digits") == [(6, "4242")]
