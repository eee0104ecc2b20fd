"""Emails a subscription's contact when it starts failing, is disabled, and recovers."""

import logging
from concurrent.futures import Future
from datetime import UTC, timedelta
from smtplib import SMTPRecipientsRefused
from threading import Thread
from time import monotonic
from urllib.parse import urlsplit

from django.conf import settings
from django.core.mail import EmailMessage, get_connection
from django.db import connections
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.template.loader import render_to_string
from django.utils import translation

from django_webhooks.conf import conf
from django_webhooks.models import DisabledReason, Notice, clock
from django_webhooks.transport import Reason

logger = logging.getLogger("django_webhooks")

TEMPLATES = "django_webhooks/email"
# The waits double, so the last try comes about three days after the first.
MAX_TRIES = 20
FIRST_WAIT = timedelta(minutes=1)
LONGEST_WAIT = timedelta(hours=6)


def due() -> QuerySet[Notice]:
    """Only the oldest of each subscription: "recovered" must not arrive before "failing"."""
    earlier = Notice.objects.filter(subscription=OuterRef("subscription"), pk__lt=OuterRef("pk"))
    ready = Q(tries=0) | Q(due_at__lte=clock.database_now())
    return Notice.objects.filter(ready, ~Exists(earlier)).order_by("tries", "pk")


def send_due(seconds: float) -> bool:
    """Says if the time ran out while mail was still going through.

    It starts no email after `seconds`, and gives each one as long again.
    """
    deadline, sent = monotonic() + seconds, False
    while notice := due().select_related("subscription__endpoint", "subscription__tenant").first():
        if _claim(notice):
            sent |= _settle(notice, seconds)
        if monotonic() >= deadline:
            return sent
    return False


def compose(notice: Notice) -> EmailMessage:
    subscription = notice.subscription
    endpoint = subscription.endpoint
    failure, disabling = endpoint.last_failure_reason, endpoint.disabled_reason
    with translation.override(subscription.language or settings.LANGUAGE_CODE):
        context = {
            "number": str(subscription.pk),
            "tenant": subscription.tenant.name,
            "description": " ".join(subscription.description.split()),
            # Only the host: a URL's path or query is often a credential.
            "host": urlsplit(subscription.masked_url).hostname,
            "time": f"{notice.created_at.astimezone(UTC):%Y-%m-%d %H:%M} UTC",
            "reason": failure and Reason(failure),
            "status": endpoint.last_failure_status,
            "disabled_reason": disabling and DisabledReason(disabling),
            "profile": conf.profiles.get(subscription.profile),
        }
        text = render_to_string(f"{TEMPLATES}/{notice.kind}.txt", context)
    subject, _, body = text.strip().partition("\n")
    return EmailMessage(
        subject.strip(),
        f"{body.strip()}\n",
        to=[subscription.contact_email],
        headers={"Auto-Submitted": "auto-generated"},
    )


def _claim(notice: Notice) -> bool:
    """Books the retry before the try, which keeps other workers off it and outlives a crash."""
    wait = min(FIRST_WAIT * 2 ** min(notice.tries, MAX_TRIES), LONGEST_WAIT)
    row = Notice.objects.filter(pk=notice.pk, tries=notice.tries)
    notice.tries += 1
    return bool(row.update(tries=notice.tries, due_at=clock.database_now() + wait))


def _settle(notice: Notice, seconds: float) -> bool:
    """Says whether the notice is done with."""
    subscription = notice.subscription
    try:
        if subscription.contact_email and subscription.masked_url and not subscription.deleted_at:
            _send(notice, seconds)
    except Exception as error:
        final = _is_refusal(error) or notice.tries >= MAX_TRIES
        # Only the type: a mail server's answer quotes the address.
        logger.log(
            logging.ERROR if final else logging.WARNING,
            "Could not email the contact of subscription %s: %s. %s",
            subscription.pk,
            type(error).__name__,
            "Giving up." if final else "Trying again later.",
        )
        if not final:
            return False
    notice.delete()
    return True


def _is_refusal(error: Exception) -> bool:
    return isinstance(error, SMTPRecipientsRefused) and all(
        code >= 500 for code, _ in error.recipients.values()
    )


def _send(notice: Notice, seconds: float) -> None:
    """On a thread: mail has no timeout by default, and a server that drips defeats one."""
    message, row = compose(notice), Notice.objects.filter(pk=notice.pk)
    sent: Future[int] = Future()

    def send() -> None:
        try:
            message.connection = get_connection(timeout=settings.EMAIL_TIMEOUT or seconds)
            sent.set_result(message.send())
        except Exception as error:
            sent.set_exception(error)
        finally:
            connections.close_all()

    Thread(target=send, name="webhooks-mail", daemon=True).start()
    try:
        sent.result(seconds)
    except TimeoutError:
        # It may still go through, and a slow server must not mean one copy for each try.
        sent.add_done_callback(lambda late: late.exception() or row.delete())
        raise
