"""A customer orders from two partners, and the order is paid and sent in one transaction."""

from decimal import Decimal

import oscar
import oscar.defaults
from django.core.management import call_command
from django.db import transaction

from tests.hosts import site

urlpatterns = []


def main():
    defaults = {key: value for key, value in vars(oscar.defaults).items() if key.isupper()}
    site.start(
        oscar.INSTALLED_APPS,
        **defaults,
        SITE_ID=1,
        HAYSTACK_CONNECTIONS={
            "default": {"ENGINE": "haystack.backends.simple_backend.SimpleEngine"}
        },
        OSCAR_INITIAL_ORDER_STATUS="Pending",
        OSCAR_ORDER_STATUS_PIPELINE={"Pending": ["Paid"], "Paid": ["Sent"], "Sent": []},
    )

    from oscar.core.loading import get_class, get_model

    call_command("migrate", verbosity=0)
    food = get_model("catalogue", "ProductClass").objects.create(name="Food")
    basket = get_model("basket", "Basket").objects.create()
    basket.strategy = get_class("partner.strategy", "Default")()
    for name, title, quantity in (("bakery", "Bread", 2), ("dairy", "Cheese", 1)):
        partner = get_model("partner", "Partner").objects.create(name=name)
        product = food.products.create(title=title)
        product.stockrecords.create(
            partner=partner, partner_sku=title.upper(), price=Decimal("4.50"), num_in_stock=9
        )
        basket.add_product(product, quantity)
        site.listen(name, tenant=partner)

    shipping = get_class("shipping.methods", "Free")()
    charge = shipping.calculate(basket)
    total = get_class("checkout.calculators", "OrderTotalCalculator")().calculate(basket, charge)
    creator = get_class("order.utils", "OrderCreator")()
    order = creator.place_order(basket, total, shipping, charge, order_number="100042")
    with transaction.atomic():
        order.set_status("Paid")
        order.set_status("Sent")
    site.deliver()


if __name__ == "__main__":
    main()
