from django.db import models


class Order(models.Model):
    status = models.CharField(max_length=20, default="new")
    note = models.CharField(max_length=20, default="")


class Line(models.Model):
    order = models.ForeignKey(Order, models.CASCADE, related_name="lines")
