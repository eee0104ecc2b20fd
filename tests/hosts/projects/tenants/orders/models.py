from django.db import models


class Store(models.Model):
    pass


class Order(models.Model):
    store = models.ForeignKey(Store, models.CASCADE, null=True)
    status = models.CharField(max_length=20, default="new")


class Line(models.Model):
    order = models.ForeignKey(Order, models.CASCADE, related_name="lines")
    name = models.CharField(max_length=20)
