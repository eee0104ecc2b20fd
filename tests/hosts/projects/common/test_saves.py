"""Packages that change what a save writes, or track what it changed, or wrap its cursor."""

import pytest
from concurrency.exceptions import RecordModifiedError
from django.db import transaction
from django.db.models import F
from django.db.models.signals import post_save
from djmoney.money import Money

from django_webhooks import ChangesField
from tests.hosts.projects.common.models import Contact, Invoice, Memo, Offer, Post, Seat, Ticket
from tests.support.scenarios import change, folded, showing, values


def repriced(oracle, edit):
    serializer = showing(Offer, "price", "price_currency", changes=ChangesField())
    oracle.bind("offer.repriced", post_save, Offer, serializer, fields=["price"])
    return oracle.run(
        lambda: edit(Offer.objects.get()).pk,
        given=lambda: Offer.objects.create(price=Money(5, "EUR")),
    )


def test_money_emits_when_only_the_currency_changes(oracle):
    events = repriced(oracle, lambda offer: change(offer, price=Money(5, "USD")))
    assert values(events, "changes") == [{"price_currency": {"old": "EUR", "new": "USD"}}]


def test_money_emits_the_amount_that_the_database_computed(oracle):
    events = repriced(oracle, lambda offer: change(offer, price=F("price") + Money(1, "EUR")))
    assert values(events, "changes") == [{"price": {"old": "5.00", "new": "6.00"}}]


def test_money_ignores_a_save_of_the_same_price(oracle):
    assert repriced(oracle, lambda offer: change(offer, name="Tea")) == []


def test_model_utils_tracker_shows_a_receiver_the_same_changes(oracle):
    def close():
        seen = []

        def note(instance, **kwargs):
            seen.append(instance.tracker.changed())

        post_save.connect(note, sender=Ticket)
        ticket = change(Ticket.available_objects.get(), status="closed")
        post_save.disconnect(note, sender=Ticket)
        return seen, ticket.tracker.changed()

    serializer = showing(Ticket, "status", "modified", changes=ChangesField())
    oracle.bind("ticket.moved", post_save, Ticket, serializer, fields=["status"])
    events = oracle.run(close, given=Ticket.available_objects.create)
    assert values(events, "changes") == [{"status": {"old": "open", "new": "closed"}}]


def test_lifecycle_hooks_have_run_by_the_event(oracle):
    def issue_and_pay():
        Invoice.objects.create()
        change(Invoice.objects.get(), status="paid")

    oracle.bind("invoice.saved", post_save, Invoice, showing(Invoice, "number", "receipts"))
    events = oracle.run(issue_and_pay)
    assert values(events, "number", "receipts") == folded(oracle, [("INV-1", 0), ("INV-1", 1)])


def test_dirtyfields_saves_one_field_and_the_event_has_the_stored_others(oracle):
    def rename():
        contact = Contact.objects.get()
        Contact.objects.update(city="Porto")
        contact.name = "Bia"
        dirty = contact.get_dirty_fields()
        contact.save_dirty_fields()
        return dirty, contact.is_dirty(), contact.city

    serializer = showing(Contact, "name", "city")
    oracle.bind("contact.renamed", post_save, Contact, serializer, fields=["name"])
    events = oracle.run(rename, given=lambda: Contact.objects.create(name="Ana", city="Braga"))
    assert values(events, "name", "city") == [("Bia", "Porto")]


def test_extensions_fields_are_filled_in_once(oracle):
    oracle.bind("post.saved", post_save, Post, showing(Post, "slug", "activate_date"))
    events = oracle.run(lambda: [Post.objects.create(title="Hello").slug for _ in range(2)])
    assert values(events, "slug") == ["hello", "hello-2"]


def test_concurrency_refuses_a_stale_save_which_emits_nothing(oracle):
    def book_twice():
        stale = Seat.objects.get()
        change(Seat.objects.get(), holder="Ana")
        with pytest.raises(RecordModifiedError), transaction.atomic():
            change(stale, holder="Bia")
        return stale.version

    serializer = showing(Seat, "holder", "version")
    oracle.bind("seat.booked", post_save, Seat, serializer, fields=["holder"])
    events = oracle.run(book_twice, given=Seat.objects.create)
    assert values(events, "holder", "version") == [("Ana", 2)]


def test_debug_toolbar_may_wrap_the_cursor(oracle, client):
    def request():
        response = client.get("/write/")
        assert "SQLPanel_sql_time" in response["Server-Timing"]
        return response.content

    oracle.bind("memo.edited", post_save, Memo, showing(Memo, "text"), fields=["text"])
    assert values(oracle.run(request), "text") == ["draft", "final"]
