"""Subscribes the given URLs to saves, saves some orders, and prints what that took."""

import json
import sys
from importlib.metadata import version

import django
from django.core.management import call_command

from benchmarks.peers.celery_site.app import app


def main(secrets_by_url: dict[str, str], count: int, has_receiver: bool) -> None:
    app.set_default()
    django.setup()
    call_command("migrate", run_syncdb=True, verbosity=0)
    from django_webhook.models import Webhook, WebhookSecret, WebhookTopic

    from benchmarks.shop.saving import add_receiver, time_saves

    topic, _ = WebhookTopic.objects.get_or_create(name="shop.Order/update")
    Webhook.objects.all().delete()
    for url, secret in secrets_by_url.items():
        webhook = Webhook.objects.create(url=url)
        webhook.topics.add(topic)
        WebhookSecret.objects.create(webhook=webhook, token=secret)
    if has_receiver:
        add_receiver()
    versions = {name: version(name) for name in ("django-webhook", "celery")}
    print(json.dumps([time_saves(count), versions]))


main(**json.loads(sys.argv[1]))
