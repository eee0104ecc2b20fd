"""A restaurant's orders. Nothing here knows about webhooks: see webhooks.py."""

from uuid import uuid4

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import models, transaction
from django.utils.translation import gettext_lazy as _

from example_project.restaurant.signals import cancellation_denied


class Store(models.Model):
    name = models.CharField(_("name"), max_length=100)
    members = models.ManyToManyField(
        settings.AUTH_USER_MODEL, blank=True, verbose_name=_("members")
    )

    class Meta:
        verbose_name = _("store")
        verbose_name_plural = _("stores")

    def __str__(self) -> str:
        return self.name


class Status(models.TextChoices):
    """In the order of an order's life. It may skip steps, but never goes back."""

    CREATED = "CREATED", _("Created")
    CONFIRMED = "CONFIRMED", _("Confirmed")
    PREPARATION_REQUESTED = "PREPARATION_REQUESTED", _("Preparation requested")
    PREPARING = "PREPARING", _("Being prepared")
    READY_FOR_PICKUP = "READY_FOR_PICKUP", _("Ready for pickup")
    PICKED_UP = "PICKED_UP", _("Picked up")
    DISPATCHED = "DISPATCHED", _("Dispatched")
    DELIVERED = "DELIVERED", _("Delivered")
    CONCLUDED = "CONCLUDED", _("Concluded")
    CANCELLED = "CANCELLED", _("Cancelled")


class CancellationCode(models.TextChoices):
    CUSTOMER = "CONSUMER_CANCELLATION_REQUESTED", _("The customer gave up")
    UNAVAILABLE_ITEM = "UNAVAILABLE_ITEM", _("An item is unavailable")
    DELIVERY_PROBLEM = "DELIVERY_PROBLEM", _("Problem with the delivery")
    OTHER = "OTHER_CANCELLATION_REASON", _("Another reason")


class Order(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid4, editable=False)
    store = models.ForeignKey(Store, models.PROTECT, verbose_name=_("store"))
    items = models.CharField(_("items"), max_length=300)
    total = models.DecimalField(_("total"), max_digits=8, decimal_places=2)
    status = models.CharField(_("status"), max_length=30, choices=Status, default=Status.CREATED)
    pickup_area = models.CharField(_("pickup area"), max_length=50, blank=True)
    cancellation_code = models.CharField(
        max_length=50, choices=CancellationCode, default=CancellationCode.OTHER, editable=False
    )
    cancellation_reason = models.CharField(max_length=300, blank=True, editable=False)
    created_at = models.DateTimeField(_("placed at"), auto_now_add=True)

    class Meta:
        verbose_name = _("order")
        verbose_name_plural = _("orders")

    def __str__(self) -> str:
        return f"#{self.id.hex[:6]} {self.items}"

    @property
    def steps_ahead(self) -> list[Status]:
        steps = list(Status)
        return (
            [] if self.status == Status.CONCLUDED else steps[steps.index(Status(self.status)) + 1 :]
        )

    def move_to(self, status: Status) -> None:
        if status not in self.steps_ahead:
            raise ValidationError(
                _("Order %(order)s cannot go from “%(old)s” to “%(new)s”."),
                params={"order": self, "old": self.get_status_display(), "new": status.label},
            )
        self.status = status
        self.save()

    def advance(self) -> None:
        self.move_to(next(iter(self.steps_ahead), Status.CONCLUDED))

    def cancel(self, code: str, reason: str) -> None:
        self.cancellation_code, self.cancellation_reason = code, reason
        self.move_to(Status.CANCELLED)


class Party(models.TextChoices):
    CUSTOMER = "customer", _("The customer")
    STORE = "store", _("The store")


class CancellationRequest(models.Model):
    """One party asks to cancel an order, and the other accepts or denies."""

    order = models.ForeignKey(Order, models.CASCADE, verbose_name=_("order"))
    made_by = models.CharField(_("made by"), max_length=10, choices=Party)
    code = models.CharField(_("kind"), max_length=50, choices=CancellationCode)
    reason = models.CharField(_("reason"), max_length=300)
    accepted = models.BooleanField(_("accepted"), null=True, editable=False)

    class Meta:
        verbose_name = _("cancellation request")
        verbose_name_plural = _("cancellation requests")

    def __str__(self) -> str:
        return self.reason

    @transaction.atomic
    def accept(self) -> None:
        self._answer(accepted=True)
        self.order.cancel(self.code, self.reason)

    @transaction.atomic
    def deny(self) -> None:
        self._answer(accepted=False)
        cancellation_denied.send(CancellationRequest, instance=self)

    def _answer(self, *, accepted: bool) -> None:
        if self.accepted is not None:
            raise ValidationError(_("This request has already been answered."))
        self.accepted = accepted
        self.save()
