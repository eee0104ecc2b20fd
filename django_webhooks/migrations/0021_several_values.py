"""The form of 0.2.0 said to separate values with commas, and took "a, b" after "is" for one text.

Nothing tells which of the two its owner meant, so such a condition now matches both.
"""

import re
from typing import Any

from django.db import migrations

OTHER_LOOKUPS = ("not", "in", "gt", "gte", "lt", "lte", "startswith", "contains", "isnull")
DECIMAL_COMMA = re.compile(r"-?[0-9.]+,[0-9]{2}")


def widened(filter_: dict[str, Any]) -> dict[str, Any]:
    new = dict(filter_)
    for key, value in filter_.items():
        path = key.removesuffix("__exact")
        is_plain = "__" not in key or key.rpartition("__")[2] not in OTHER_LOOKUPS
        if not is_plain or not isinstance(value, str) or "," not in value:
            continue
        if path.endswith("__not") or f"{path}__in" in filter_ or DECIMAL_COMMA.fullmatch(value):
            continue
        parts = [part.strip() for part in value.split(",") if part.strip()]
        del new[key]
        new[f"{path}__in"] = list(dict.fromkeys([*parts, value]))
    return new


def widen(apps: Any, schema_editor: Any) -> None:
    model = apps.get_model("django_webhooks", "Subscription")
    every = model.objects.using(schema_editor.connection.alias)
    for pk, filter_ in list(every.filter(filter__isnull=False).values_list("pk", "filter")):
        if filter_ and (new := widened(filter_)) != filter_:
            every.filter(pk=pk).update(filter=new)


class Migration(migrations.Migration):
    dependencies = [("django_webhooks", "0020_word_block")]

    operations = [migrations.RunPython(widen, migrations.RunPython.noop)]
