"""A restaurant's orders. Nothing here knows about webhooks: see webhooks.py."""

from typing import Any
from uuid import uuid4

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.validators import MinValueValidator
from django.db import models, transaction
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy

from example_project.ownership import OwnedModel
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

    # Without a context, these translations would replace the same words in other apps.
    CREATED = "CREATED", pgettext_lazy("order", "Created")
    CONFIRMED = "CONFIRMED", pgettext_lazy("order", "Confirmed")
    PREPARATION_REQUESTED = "PREPARATION_REQUESTED", pgettext_lazy("order", "Preparation requested")
    PREPARING = "PREPARING", pgettext_lazy("order", "Being prepared")
    READY_FOR_PICKUP = "READY_FOR_PICKUP", pgettext_lazy("order", "Ready for pickup")
    PICKED_UP = "PICKED_UP", pgettext_lazy("order", "Picked up")
    DISPATCHED = "DISPATCHED", pgettext_lazy("order", "Dispatched")
    DELIVERED = "DELIVERED", pgettext_lazy("order", "Delivered")
    CONCLUDED = "CONCLUDED", pgettext_lazy("order", "Concluded")
    CANCELLED = "CANCELLED", pgettext_lazy("order", "Cancelled")


FINISHED = (Status.CONCLUDED, Status.CANCELLED)


class CancellationCode(models.TextChoices):
    CUSTOMER = "CONSUMER_CANCELLATION_REQUESTED", _("The customer gave up")
    UNAVAILABLE_ITEM = "UNAVAILABLE_ITEM", _("An item is unavailable")
    DELIVERY_PROBLEM = "DELIVERY_PROBLEM", _("Problem with the delivery")
    OTHER = "OTHER_CANCELLATION_REASON", _("Another reason")


class Order(OwnedModel):
    id = models.UUIDField(primary_key=True, default=uuid4, editable=False)
    store = models.ForeignKey(Store, models.PROTECT, verbose_name=_("store"))
    items = models.CharField(_("items"), max_length=300)
    total = models.DecimalField(
        _("total"), max_digits=8, decimal_places=2, validators=[MinValueValidator(0)]
    )
    status = models.CharField(_("status"), max_length=30, choices=Status, default=Status.CREATED)
    pickup_area = models.CharField(_("pickup area"), max_length=50, blank=True)
    cancellation_code = models.CharField(
        max_length=50, choices=CancellationCode, default=CancellationCode.OTHER, editable=False
    )
    cancellation_reason = models.CharField(max_length=300, blank=True, editable=False)
    created_at = models.DateTimeField(_("placed at"), auto_now_add=True)

    owner_field = "store"

    class Meta:
        constraints = [
            models.CheckConstraint(condition=models.Q(total__gte=0), name="total_is_not_negative")
        ]
        verbose_name = _("order")
        verbose_name_plural = _("orders")

    def __str__(self) -> str:
        return f"{self.number} {self.items}"

    def clean(self) -> None:
        if not self._state.adding:
            self.require_open()

    @property
    def number(self) -> str:
        return f"#{self.id.hex[:6]}"

    @property
    def is_open(self) -> bool:
        return self.status not in FINISHED

    @transaction.atomic
    def require_open(self) -> None:
        """Reads the status again, and holds it until the caller's transaction ends."""
        self.refresh_from_db(fields=["status"], from_queryset=Order.objects.select_for_update())
        if not self.is_open:
            params = {"order": self.number, "status": self.get_status_display()}
            raise ValidationError(_("Order %(order)s has ended as “%(status)s”."), params=params)

    @transaction.atomic
    def move_to(self, status: Status, **details: str) -> None:
        """The caller names the step, so a repeated or stale request cannot take another."""
        self.require_open()
        if Status.values.index(status) <= Status.values.index(self.status):
            params = {"order": self.number, "status": self.get_status_display()}
            raise ValidationError(_("Order %(order)s is already “%(status)s”."), params=params)
        changes = {"status": status, **details}
        for name, value in changes.items():
            setattr(self, name, value)
        self.save(update_fields=changes)

    def cancel(self, code: str, reason: str) -> None:
        self.move_to(Status.CANCELLED, cancellation_code=code, cancellation_reason=reason)


class Party(models.TextChoices):
    CUSTOMER = "customer", _("The customer")
    STORE = "store", _("The store")


class CancellationRequest(OwnedModel):
    """One party asks to cancel an order, and the other accepts or denies."""

    order = models.ForeignKey(Order, models.CASCADE, verbose_name=_("order"))
    made_by = models.CharField(_("made by"), max_length=10, choices=Party)
    code = models.CharField(_("kind"), max_length=50, choices=CancellationCode)
    reason = models.CharField(_("reason"), max_length=300)
    accepted = models.BooleanField(_("accepted"), null=True, editable=False)

    owner_field = "order"

    class Meta:
        verbose_name = _("cancellation request")
        verbose_name_plural = _("cancellation requests")

    def __str__(self) -> str:
        return self.reason

    @transaction.atomic
    def save(self, **options: Any) -> None:
        self.order.require_open()
        super().save(**options)

    def clean(self) -> None:
        if self.order_id:
            self.order.require_open()

    @transaction.atomic
    def accept(self) -> None:
        self._answer(accepted=True)
        self.order.cancel(self.code, self.reason)

    @transaction.atomic
    def deny(self) -> None:
        self._answer(accepted=False)
        cancellation_denied.send(CancellationRequest, instance=self)

    def _answer(self, *, accepted: bool) -> None:
        requests = CancellationRequest.objects.select_for_update()
        self.refresh_from_db(fields=["accepted"], from_queryset=requests)
        if self.accepted is not None:
            raise ValidationError(_("This request has already been answered."))
        self.accepted = accepted
        self.save(update_fields=["accepted"])
