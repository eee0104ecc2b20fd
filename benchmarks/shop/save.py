"""Times saves in a process of their own, since a binding cannot be undone."""

import json
import sys

import django
from django.db.models.signals import post_save


def main(count: int, bound: bool, fields: list[str] | None) -> None:
    django.setup()
    from benchmarks.shop import models, saving, webhooks

    if bound:
        webhooks.order_saved.emit_on(post_save, sender=models.Order, fields=fields)
    print(json.dumps(saving.time_saves(count)))


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
