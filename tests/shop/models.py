"""Models with no events of their own, for tests to bind."""

from django.db import models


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
