"""What a host might plug in, for the tests that run it in a real worker."""

import json
import logging
import os

import sentry_sdk
from django.apps import AppConfig
from sentry_sdk.integrations.logging import LoggingIntegration

from django_webhooks.profiles import Standard


class CannotSign(Standard):
    def headers(self, message, body, secrets, now):
        if message.type:
            raise ValueError(f"Cannot sign {body} with {secrets}")
        return {}


class CannotJudge(Standard):
    def judge(self, *facts):
        raise ValueError(facts)


class EndsTheLoop(Standard):
    def body(self, message, now):
        if os.path.exists(flag := json.loads(message.data)["flag"]):
            os.remove(flag)
            raise SystemExit(message)
        return super().body(message, now)


class Sentry(AppConfig):
    """The real SDK, which prints its reports instead of sending them."""

    name = "tests.worker"

    def ready(self):
        class Printer(sentry_sdk.transport.Transport):
            def capture_envelope(self, envelope):
                os.write(2, b"REPORT " + envelope.serialize())

        sentry_sdk.init(
            "http://key@127.0.0.1/1",
            transport=Printer,
            integrations=[LoggingIntegration(event_level=logging.ERROR)],
        )
