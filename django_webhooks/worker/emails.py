"""Emails a subscription's contact of failures, disabling, recovery and expiring certificates."""

import logging
import re
from concurrent.futures import Future
from contextlib import suppress
from datetime import timedelta
from smtplib import SMTPRecipientsRefused, SMTPResponseException
from threading import Thread
from time import monotonic
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.core import mail
from django.db import connections
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.template.loader import render_to_string
from django.urls import NoReverseMatch, reverse
from django.utils import formats, timezone, translation
from django.utils.encoding import force_str

from django_webhooks import tenants
from django_webhooks.access.members import contact_of
from django_webhooks.conf import conf
from django_webhooks.models import DisabledReason, Notice, NoticeKind, Subscription, clock
from django_webhooks.transport import Reason

logger = logging.getLogger("django_webhooks")

TEMPLATES = "django_webhooks/email"
# The waits double, so the last try comes about three days after the first.
MAX_TRIES = 20
FIRST_WAIT = timedelta(minutes=1)
LONGEST_WAIT = timedelta(hours=6)
# The portal comes first: it is open to members who are not staff.
PAGES = ("django_webhooks_portal:subscription_change", "admin:django_webhooks_subscription_change")
# "Authentication required", and the enhanced codes for security or policy (RFC 3463).
OUR_FAULT = re.compile(r"530 |\d+ 5\.7\.\d")


def due() -> QuerySet[Notice]:
    """Only the oldest of each subscription: "recovered" must not arrive before "failing"."""
    if not conf.send:
        return Notice.objects.none()
    # An expiry warning is stored long before its time, and stands outside that order.
    incident = ~Q(kind=NoticeKind.EXPIRING)
    earlier = Notice.objects.filter(
        incident, subscription=OuterRef("subscription"), pk__lt=OuterRef("pk")
    )
    ready = (incident & Q(tries=0)) | Q(due_at__lte=clock.database_now())
    return Notice.objects.filter(ready, ~Exists(earlier)).order_by("tries", "pk")


def send_due(seconds: float) -> bool:
    """Sends the emails that are due. Returns True if it is worth calling again at once.

    It starts no email after `seconds`, and waits at most `seconds` for each.
    """
    deadline = monotonic() + seconds
    sent = False
    while notice := due().select_related("subscription__endpoint", "subscription__tenant").first():
        if _claim(notice):
            sent |= _settle(notice, seconds)
        if monotonic() >= deadline:
            return sent
    return False


def compose(notice: Notice, to: str) -> mail.EmailMessage:
    subscription = notice.subscription
    endpoint = subscription.endpoint
    failure = endpoint.last_failure_reason
    disabling = endpoint.disabled_reason
    [tenant] = tenants.with_current_names([subscription.tenant])
    expiry = notice.kind == NoticeKind.EXPIRING and subscription.certificate_expires_at
    moment = (expiry or notice.created_at).astimezone(timezone.get_default_timezone())
    with translation.override(subscription.language or settings.LANGUAGE_CODE):
        context = {
            "number": str(subscription.pk),
            "tenant": tenant.name,
            "description": " ".join(subscription.description.split()),
            "host": urlsplit(subscription.masked_url).hostname,
            "time": f"{formats.date_format(moment, 'DATETIME_FORMAT')} ({moment.tzinfo})",
            "link": _link(subscription),
            "reason": failure and Reason(failure),
            "status": endpoint.last_failure_status,
            "disabled_reason": disabling and DisabledReason(disabling),
            "profile": conf.profiles.get(subscription.profile),
        }
        text = render_to_string(f"{TEMPLATES}/{notice.kind}.txt", context)
    subject, _, body = text.strip().partition("\n")
    return mail.EmailMessage(
        subject.strip(),
        f"{body.strip()}\n",
        to=[to],
        headers={"Auto-Submitted": "auto-generated"},
    )


def _link(subscription: Subscription) -> str:
    for name in PAGES if conf.base_url else ():
        with suppress(NoReverseMatch):
            return f"{conf.base_url}{reverse(name, args=[subscription.pk])}"
    return ""


def _claim(notice: Notice) -> bool:
    """Schedules the retry before sending, so that no other worker sends it and a crash retries."""
    wait = min(FIRST_WAIT * 2 ** min(notice.tries, MAX_TRIES), LONGEST_WAIT)
    row = Notice.objects.filter(pk=notice.pk, tries=notice.tries)
    notice.tries += 1
    return bool(row.update(tries=notice.tries, due_at=clock.database_now() + wait))


def _settle(notice: Notice, seconds: float) -> bool:
    """Tries to send the notice. Returns False if it stays for another try."""
    subscription = notice.subscription
    try:
        to = contact_of(subscription)
        if to and subscription.masked_url and not subscription.deleted_at:
            _send(notice, to, seconds)
    except Exception as error:
        answer = _answer(error)
        ours = bool(OUR_FAULT.match(answer))
        bad_address = isinstance(error, SMTPRecipientsRefused) and answer.startswith("5")
        final = (bad_address and not ours) or notice.tries >= MAX_TRIES
        # Neither the error nor the answer is logged: they quote the address.
        logger.log(
            logging.ERROR if final or ours else logging.WARNING,
            "Could not email the contact of subscription %s: %s. %s",
            subscription.pk,
            "the mail server rejects our mail settings" if ours else type(error).__name__,
            "Giving up." if final else "Trying again later.",
        )
        if not final:
            return False
    notice.delete()
    return True


def _answer(error: Exception) -> str:
    """The code and text with which the mail server refused, at any step, if it did."""
    if isinstance(error, SMTPResponseException):
        return f"{error.smtp_code} {force_str(error.smtp_error, errors='replace')}"
    if isinstance(error, SMTPRecipientsRefused):
        [(code, text)] = error.recipients.values()
        return f"{code} {text.decode(errors='replace')}"
    return ""


def _mailer(seconds: float) -> Any:
    """The host's default mailer, with a timeout if it has none."""
    # Django 6.1 adds `mailers` and deprecates `get_connection`.
    mailers = getattr(mail, "mailers", None)
    mailer: Any = mailers.default if mailers else mail.get_connection()
    if getattr(mailer, "timeout", 0) is None:
        mailer.timeout = seconds
    return mailer


def _send(notice: Notice, to: str, seconds: float) -> None:
    """Sends from a thread, since a socket timeout does not stop a server that answers slowly."""
    message = compose(notice, to)
    row = Notice.objects.filter(pk=notice.pk)
    sent: Future[int] = Future()

    def send() -> None:
        try:
            sent.set_result(_mailer(seconds).send_messages([message]))
        except Exception as error:
            sent.set_exception(error)
        finally:
            connections.close_all()

    Thread(target=send, name="webhooks-mail", daemon=True).start()
    try:
        sent.result(seconds)
    except TimeoutError:
        # If it still goes through, drop the notice, or each retry would send another copy.
        sent.add_done_callback(lambda late: late.exception() or row.delete())
        raise
