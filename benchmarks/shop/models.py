from django.db import models


class Order(models.Model):
    number = models.PositiveIntegerField()
    customer = models.CharField(max_length=100)
    status = models.CharField(max_length=20)
    total = models.DecimalField(max_digits=10, decimal_places=2)
    notes = models.TextField()

    def __str__(self) -> str:
        return f"#{self.number}"


class Line(models.Model):
    order = models.ForeignKey(Order, models.CASCADE, related_name="lines")
    product = models.CharField(max_length=100)
    price = models.DecimalField(max_digits=10, decimal_places=2)

    def __str__(self) -> str:
        return self.product
