"""Times saves in a process of their own, since a binding cannot be undone."""

import json
import sys

import django
from django.db.models.signals import post_save


def main(way: str, count: int, bound: bool, fields: list[str] | None, has_receiver: bool) -> None:
    django.setup()
    from benchmarks.shop import models, saving, webhooks

    if bound:
        type_ = webhooks.order_placed if way == "time_families" else webhooks.order_saved
        type_.emit_on(post_save, sender=models.Order, fields=fields)
    if has_receiver:
        saving.add_receiver()
    print(json.dumps(getattr(saving, way)(count)))


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
