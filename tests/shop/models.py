"""Models with no events of their own, for tests to bind."""

from django.db import models
from django.utils.translation import gettext_lazy as _
from django_fsm import FSMField, transition


class Store(models.Model):
    id = models.BigAutoField(primary_key=True)
    name = models.CharField(max_length=50)

    def __str__(self):
        return self.name


class Tag(models.Model):
    id = models.BigAutoField(primary_key=True)
    name = models.CharField(max_length=50)

    def __str__(self):
        return self.name


class Product(models.Model):
    id = models.BigAutoField(primary_key=True)
    store = models.ForeignKey(Store, models.CASCADE, null=True)
    name = models.CharField(max_length=50, default="")
    price = models.DecimalField(max_digits=8, decimal_places=2, default=0)
    stock = models.IntegerField(default=0)
    listed = models.BooleanField(default=False)
    tags = models.ManyToManyField(Tag)

    def __str__(self):
        return self.name


class FeaturedProduct(Product):
    class Meta:
        proxy = True


class Bistro(Store):
    pass


class Bundle(Product):
    pieces = models.IntegerField(default=1)
    halves = models.GeneratedField(
        expression=models.F("pieces") * 2, output_field=models.IntegerField(), db_persist=True
    )


class AbstractOrder(models.Model):
    id = models.BigAutoField(primary_key=True)
    number = models.CharField(max_length=20, null=True, blank=True, unique=True)
    status = models.CharField(
        max_length=20,
        default="new",
        # Labels that Django itself translates.
        choices=[("new", _("Unknown")), ("paid", _("Yes")), ("cancelled", _("No"))],
    )
    note = models.CharField(max_length=50, default="", blank=True)

    class Meta:
        abstract = True

    def __str__(self):
        return f"#{self.number}"


class Order(AbstractOrder):
    courier = models.ForeignKey(Store, models.SET_NULL, null=True, blank=True, related_name="+")
    state = FSMField(default="draft", protected=True)
    amount = models.DecimalField(max_digits=36, decimal_places=18, default=0)
    due = models.DateField(null=True, blank=True)
    placed_at = models.DateTimeField(null=True, blank=True)
    invoice = models.FileField(null=True, blank=True)
    extra = models.JSONField(default=dict, blank=True)

    @transition(state, source="draft", target="sent")
    def send(self):
        pass


class Line(models.Model):
    id = models.BigAutoField(primary_key=True)
    order = models.ForeignKey(Order, models.CASCADE, related_name="lines")
    name = models.CharField(max_length=50)
    partner = models.CharField(max_length=50, default="", blank=True)

    def __str__(self):
        return self.name


class TwinOrder(AbstractOrder):
    """Never bound, to show what Django does by itself."""


class TwinLine(models.Model):
    id = models.BigAutoField(primary_key=True)
    order = models.ForeignKey(TwinOrder, models.CASCADE, related_name="lines")
    name = models.CharField(max_length=50)

    def __str__(self):
        return self.name


class Voucher(models.Model):
    code = models.CharField(primary_key=True, max_length=20, db_default="first")
    value = models.IntegerField(default=0)

    def __str__(self):
        return self.code


class Invoice(models.Model):
    """Its `save()` writes after the row."""

    id = models.BigAutoField(primary_key=True)
    number = models.CharField(max_length=20, default="")
    text = models.TextField(default="")

    def __str__(self):
        return self.number

    def save(self, **options):
        super().save(**options)
        Invoice.objects.filter(pk=self.pk).update(number=f"{self.pk}/{self.text}"[:20])


class Kiosk(models.Model):
    """A tenant whose key can recur."""

    slug = models.SlugField(primary_key=True)

    def __str__(self):
        return self.slug


class Sale(models.Model):
    id = models.BigAutoField(primary_key=True)
    kiosk = models.ForeignKey(Kiosk, models.CASCADE)
    note = models.TextField(default="")
    receipt = models.TextField(default="")

    def __str__(self):
        return self.note


class Seat(models.Model):
    pk = models.CompositePrimaryKey("row", "number")
    row = models.IntegerField()
    number = models.IntegerField()
    status = models.CharField(max_length=20, default="free")

    def __str__(self):
        return f"{self.row}/{self.number}"


class Campaign(models.Model):
    """Its relation refers to it by another column than its key."""

    id = models.BigAutoField(primary_key=True)
    code = models.IntegerField(unique=True)
    stores = models.ManyToManyField(Store, through="Placement")

    def __str__(self):
        return str(self.code)


class Placement(models.Model):
    id = models.BigAutoField(primary_key=True)
    campaign = models.ForeignKey(Campaign, models.CASCADE, to_field="code")
    store = models.ForeignKey(Store, models.CASCADE)

    def __str__(self):
        return f"{self.campaign} at {self.store}"
