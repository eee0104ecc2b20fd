"""Cuts the URLs that are stored in the clear to their origin. The encrypted ones stay whole."""

from typing import Any

from django.db import migrations
from django.db.models import Case, F, TextField, Value, When
from django.db.models.functions import Concat, Left, Length, Replace, StrIndex, Substr
from django.db.models.lookups import GreaterThan

BATCH = 5000
TEXT = TextField()

# Every stored URL is https://[***@]host[:port]/path[?query].
SLASH = StrIndex(Substr("masked_url", len("https://") + 1), Value("/"))
PATH_START = SLASH + len("https://")
QUERY_START = StrIndex(Concat("masked_url", Value("?"), output_field=TEXT), Value("?"))
ORIGIN = Replace(Left("masked_url", PATH_START - 1), Value("***@"), output_field=TEXT)
PATH = Substr("masked_url", PATH_START, QUERY_START - PATH_START)
QUERY = Substr("masked_url", QUERY_START + 1)


def _masked(column: str) -> Any:
    """A redirect's target or an error page often repeats the path and query."""
    text: Any = F(column)
    for part, mask in ((QUERY, "***"), (PATH, "/***")):
        secret = Case(
            When(GreaterThan(Length(part), 3), then=part), default=Value(""), output_field=TEXT
        )
        text = Replace(text, secret, Value(mask), output_field=TEXT)
    return text


def _cut(rows: Any, **also: Any) -> None:
    """Each batch commits by itself, and a second run skips what is done."""
    ahead = rows.order_by("pk")
    while True:
        last = ahead.values_list("pk", flat=True)[BATCH - 1 : BATCH].first()
        batch = ahead.filter(pk__lte=last) if last else ahead
        # The URL is set last: on MariaDB a later assignment sees the earlier ones.
        batch.filter(GreaterThan(SLASH, 0)).order_by().update(**also, masked_url=ORIGIN)
        if not last:
            return
        ahead = rows.filter(pk__gt=last).order_by("pk")


def keep_origins(apps: Any, schema_editor: Any) -> None:
    alias = schema_editor.connection.alias
    _cut(apps.get_model("django_webhooks", "Subscription").objects.using(alias))
    _cut(
        apps.get_model("django_webhooks", "Attempt").objects.using(alias),
        detail=_masked("detail"),
        response_excerpt=_masked("response_excerpt"),
    )


class Migration(migrations.Migration):
    atomic = False

    dependencies = [("django_webhooks", "0009_roles")]

    operations = [migrations.RunPython(keep_origins, migrations.RunPython.noop)]
