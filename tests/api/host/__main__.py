import os
from base64 import b64encode
from datetime import UTC, datetime, timedelta

import django
from django.contrib.auth import get_user_model
from django.core.management import call_command
from django.test import Client

import django_webhooks

django.setup()
call_command("migrate", verbosity=0)
django_webhooks.EventType("order.paid")
get_user_model().objects.create_superuser("operator", password="secret")
basic = b64encode(b"operator:secret").decode()
client = Client(headers={"Authorization": f"Basic {basic}", "Accept": "text/html"})


def post(path, body):
    return client.post(f"/hooks/{path}", body, content_type="application/json")


refusal = Client().get("/hooks/subscriptions/")
assert (refusal.status_code, refusal["WWW-Authenticate"]) == (401, 'Basic realm="api"')

ids = [post("subscriptions/", {"mode": "POLLING"}).json()["id"] for _ in range(2)]
assert list(post("subscriptions/", {"mode": "SMOKE"}).json()) == ["mode"]
assert post("subscriptions/1/resend-failed/", {"since": "2020-01-01"}).status_code == 409
rows = client.get("/hooks/subscriptions/").json()["results"]
assert [row["id"] for row in rows] == ids[::-1]
assert abs(datetime.now(UTC) - datetime.fromisoformat(rows[0]["created_at"])) < timedelta(hours=1)
assert client.get("/hooks/deliveries/?since=2020-01-01&status=failed").json()["results"] == []

key = post("api-keys/", {"name": "ERP"}).json()["secret"]
keyed = Client(headers={"Authorization": f"Bearer {key}"})
assert keyed.generic("POST", "/hooks/subscriptions/1/pause/").status_code == 200
assert keyed.get("/hooks/history/").json()["results"][0]["actor_name"] == "ERP"
assert post("portal-links/", {}).json()["code"] == "no_portal"

paths = client.get("/hooks/schema/").json()["paths"]
assert "/subscriptions/" not in paths
assert "page_size" in [each["name"] for each in paths["/hooks/events/"]["get"]["parameters"]]

if "spectacular" in os.environ["SCHEMA_CLASS"]:
    from drf_spectacular.management.commands.spectacular import Command

    call_command(Command(), "--fail-on-warn", "--validate")
