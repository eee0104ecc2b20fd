"""A model or two for each package, as its own manual would have them."""

import reversion
from auditlog.registry import auditlog
from concurrency.fields import AutoIncVersionField
from dirtyfields import DirtyFieldsMixin
from django.db import models
from django_extensions.db.models import ActivatorModel, TitleSlugDescriptionModel
from django_lifecycle import AFTER_CREATE, AFTER_UPDATE, LifecycleModel, hook
from django_lifecycle.conditions import WhenFieldValueChangesTo
from django_softdelete.models import SoftDeleteModel
from djmoney.models.fields import MoneyField
from model_utils import FieldTracker
from model_utils.models import SoftDeletableModel, TimeStampedModel
from mptt.models import MPTTModel, TreeForeignKey
from ordered_model.models import OrderedModel
from parler.models import TranslatableModel, TranslatedFields
from polymorphic.models import PolymorphicModel
from safedelete.models import SOFT_DELETE_CASCADE, SafeDeleteModel
from simple_history.models import HistoricalRecords
from softdelete.models import SoftDeleteObject
from taggit.managers import TaggableManager
from treebeard.mp_tree import MP_Node


def text(default=""):
    return models.CharField(max_length=50, default=default)


class Dish(TranslatableModel):
    translations = TranslatedFields(name=text())


class Article(models.Model):
    title = text()
    views = models.IntegerField(default=0)


class Photo(models.Model):
    name = text()
    tags = TaggableManager()


class Video(models.Model):
    name = text()
    tags = TaggableManager()


class Folder(SoftDeleteModel):
    name = text()


class Sheet(SoftDeleteModel):
    folder = models.ForeignKey(Folder, models.CASCADE, related_name="sheets")


class Album(SoftDeleteObject):
    name = text()


class Track(SoftDeleteObject):
    album = models.ForeignKey(Album, models.CASCADE, related_name="tracks")


class Team(SafeDeleteModel):
    _safedelete_policy = SOFT_DELETE_CASCADE
    name = text()


class Player(SafeDeleteModel):
    team = models.ForeignKey(Team, models.CASCADE, related_name="players")


class Payment(PolymorphicModel):
    amount = models.IntegerField()


class Card(Payment):
    last_digits = text()


@reversion.register
class Page(models.Model):
    text = text()


class Poll(models.Model):
    question = text()
    history = HistoricalRecords()


@auditlog.register()
class Contract(models.Model):
    status = text("draft")


class Category(MPTTModel):
    name = text()
    parent = TreeForeignKey("self", models.CASCADE, null=True, related_name="children")


class Section(MP_Node):
    name = text()


class Step(OrderedModel):
    name = text()


class Ticket(TimeStampedModel, SoftDeletableModel):
    status = text("open")
    tracker = FieldTracker(fields=["status"])


class Offer(models.Model):
    price = MoneyField(max_digits=8, decimal_places=2, default_currency="EUR")
    name = text()


class Invoice(LifecycleModel):
    number = text()
    status = text("draft")
    receipts = models.IntegerField(default=0)

    @hook(AFTER_CREATE)
    def take_a_number(self):
        self.number = f"INV-{self.pk}"
        Invoice.objects.filter(pk=self.pk).update(number=self.number)

    @hook(AFTER_UPDATE, condition=WhenFieldValueChangesTo("status", "paid"))
    def count_a_receipt(self):
        Invoice.objects.filter(pk=self.pk).update(receipts=models.F("receipts") + 1)


class Contact(DirtyFieldsMixin, models.Model):
    name = text()
    city = text()


class Post(TitleSlugDescriptionModel, ActivatorModel):
    pass


class Seat(models.Model):
    holder = text()
    version = AutoIncVersionField()


class Memo(models.Model):
    text = text()
