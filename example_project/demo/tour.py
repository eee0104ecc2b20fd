"""What the demo does once Django is set up."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from datetime import timedelta
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

from django.conf import settings
from django.core.management import call_command

from django_webhooks.access import portal_url
from django_webhooks.listener import Arrival, Certificate, Listener, format_arrival
from django_webhooks.models import Delivery, Secret, Status, Subscription
from example_project.demo.processes import Command, DemoFailed, is_listening
from example_project.demo.seed import PASSWORD, place_order, seed
from example_project.restaurant.models import Store

PATIENCE_SECONDS = 90

say = partial(print, flush=True)


class Tour:
    def __init__(self, directory: Path, certificate: Certificate, port: int) -> None:
        self._port = port
        self._arrivals: list[Arrival] = []
        self._listener = Listener(certificate, self._show)
        self._commands = [
            Command(directory, "runserver", "--noreload", f"127.0.0.1:{port}", quiet=True),
            # Its standard output has the warning emails.
            Command(directory, "qcluster", quiet=False),
        ]

    def run(self, *, once: bool) -> None:
        with ExitStack() as running:
            running.enter_context(self._listener)
            say("Migrating and seeding a throwaway SQLite database...")
            call_command("migrate", verbosity=0)
            draft, store = seed(
                newsroom_url=self._listener.url("/newsroom"),
                restaurant_url=self._listener.url("/restaurant"),
            )
            self._share_secrets(failing="/restaurant")

            say("Starting the web server, qcluster and an HTTPS receiver...")
            for command in self._commands:
                running.enter_context(command)
            self._await("The web server did not start.", lambda: is_listening(self._port))

            say("\nPublishing an article.")
            draft.published = True
            draft.save()
            self._await_delivery("/newsroom", [200])

            say("\nPlacing an order. The receiver will fail once, and the retry comes 5 s later.")
            place_order(store)
            self._await_delivery("/restaurant", [500, 200])

            say("\nBoth events were delivered and verified.")
            if not once:
                self._serve(store)

    def _serve(self, store: Store) -> None:
        say(f"""
  Portal     {portal_url(store, name="Demo", expires=timedelta(days=1))}
             (opens once, with no login)
  Site       {settings.SITE_URL}/integrations/ (the portal inside a page)
  Admin      {settings.SITE_URL}/admin/
  API docs   {settings.SITE_URL}/docs/api/
  Contracts  {settings.SITE_URL}/docs/webhooks/typedit/ (also meupedido/ and standard/)

  Login      Password
  customer   {PASSWORD}       not staff: the restaurant's webhooks, on the site
  merchant   {PASSWORD}       the restaurant: move an order along
  editor     {PASSWORD}       the newsroom: publish, correct or unpublish an article
  operator   {PASSWORD}       everything

Warning emails and deliveries to {self._listener.url("/")}<any path> appear here.
To see an outage, change a subscription's URL to {self._listener.url("/down")}
Ctrl-C stops everything.""")
        while True:
            self._pause()
            self._share_secrets()

    def _share_secrets(self, failing: str | None = None) -> None:
        """Stands for the person who copies each new secret from the panel to the receiver."""
        for subscription in Subscription.objects.live():
            url = urlsplit(subscription.url)
            # The receiver expects nothing at /down, and so answers 404.
            if url.port == self._listener.port and url.path != "/down":
                profile = subscription.get_profile()
                keys = [profile.receiver_key(it.value) for it in Secret.objects.of(subscription)]
                self._listener.expect(url.path, profile, keys, fail_first=int(url.path == failing))

    def _show(self, arrival: Arrival) -> None:
        say(format_arrival(arrival))
        self._arrivals.append(arrival)

    def _await_delivery(self, path: str, statuses: list[int]) -> None:
        own = [each for each in Subscription.objects.live() if each.url == self._listener.url(path)]
        deliveries = Delivery.objects.filter(subscription__in=own)

        def is_done() -> bool:
            answered = [a.status for a in self._arrivals if a.path == path and a.verified]
            return answered == statuses and deliveries.filter(status=Status.DELIVERED).exists()

        self._await(f"The delivery to {path} is missing.", is_done)

    def _await(self, complaint: str, condition: Callable[[], bool]) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not condition():
            if time.monotonic() > deadline:
                raise DemoFailed("\n".join([complaint, *(c.output for c in self._commands)]))
            self._pause()

    def _pause(self) -> None:
        time.sleep(0.25)
        for command in self._commands:
            command.check()
