"""Run by check-wheel in a new project: one event, through a real qcluster, over TLS."""

import json
import subprocess
import sys
from queue import Queue

import django

django.setup()

from host.webhooks import greeted  # noqa: E402

from django_webhooks import subscribe  # noqa: E402
from django_webhooks.listener import Listener, ensure_certificate, format_arrival  # noqa: E402

arrivals = Queue()
with Listener(ensure_certificate("."), arrivals.put) as listener:
    subscribed = subscribe(url=listener.url("/"))
    listener.expect("/", subscribed.subscription.contract, subscribed.secret)
    greeted.emit({"greeting": "olá"})
    with subprocess.Popen([sys.executable, "manage.py", "qcluster"]) as cluster:
        try:
            arrival = arrivals.get(timeout=90)
        finally:
            cluster.terminate()

print(format_arrival(arrival))
assert arrival.verified
assert json.loads(arrival.body)["data"] == {"greeting": "olá"}
