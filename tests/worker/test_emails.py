import re
from datetime import UTC, datetime, timedelta

import pytest
from django.urls import resolve
from django.utils import timezone

from django_webhooks import access, subscriptions
from django_webhooks.models import AT_ONCE, Delivery, Notice, Status
from django_webhooks.profiles import Standard
from django_webhooks.worker import emails
from tests.support.clockwork import deliver_all
from tests.support.mail import MailServer
from tests.support.receiver import Response
from tests.support.threads import together
from tests.support.waiting import eventually


@pytest.fixture(autouse=True)
def quick_profile(configure, settings):
    profile = Standard(warn_after=timedelta(0), retry_delays=[timedelta(0)] * 3)
    configure(PROFILES={**settings.WEBHOOKS["PROFILES"], "standard": profile})


@pytest.fixture
def smtp(settings):
    with MailServer() as server:
        for name, value in server.settings.items():
            setattr(settings, name, value)
        yield server


@pytest.fixture
def owe(subscribe):
    def owe(*kinds, to="merchant@example.com", **options):
        subscription = subscribe(contact_email=to, **options).subscription
        for kind in kinds:
            Notice.objects.create(subscription=subscription, kind=kind)
        return subscription

    return owe


def test_an_incident_earns_one_email_at_each_turn(owe, ping, receiver, mailoutbox):
    subscription = owe(description="Tom & Jerry's <shop>")
    for status in (503, 410, 200):
        subscriptions.reactivate(subscription)
        receiver.respond = lambda request, status=status: Response(status)
        ping.emit_many([{}] * 5)
        deliver_all()
        emails.send_due(30)

    failing, disabled, recovered = mailoutbox
    assert failing.subject == "Webhooks to 127.0.0.1 are failing"
    assert failing.to == ["merchant@example.com"]
    assert "Last failure: The server had an error (HTTP 503)" in failing.body
    assert "What to do: Ask whoever runs the server" in failing.body
    assert "the URL will be disabled" in failing.body
    assert "(Tom & Jerry's <shop>)" in failing.body
    assert disabled.subject == "Webhooks to 127.0.0.1 were disabled"
    assert "this URL no longer exists" in disabled.body
    assert recovered.subject == "Webhooks to 127.0.0.1 are working again"
    assert not Notice.objects.exists()


def test_it_promises_only_what_the_profile_does(owe, mailoutbox):
    owe("failing", "disabled", profile="typedit")

    emails.send_due(30)

    assert "will be disabled" not in mailoutbox[0].body
    assert "polling" not in mailoutbox[1].body


def test_it_is_written_in_the_subscriptions_language(owe, smtp):
    owe("failing", language="pt-br", description="Pão de queijo")

    emails.send_due(30)

    [message] = smtp.messages
    assert message["Subject"] == "Os webhooks para 127.0.0.1 estão falhando"
    assert "(Pão de queijo)" in message.get_content()


def test_no_part_of_a_url_but_its_host_is_mailed(owe, receiver, mailoutbox):
    url = receiver.url("/in-path?token=in-query").replace("//", "//in-user:in-password@")
    owe("failing", "disabled", "recovered", url=url, headers={"X-Key": "in-header"})

    emails.send_due(30)

    assert len(mailoutbox) == 3
    assert not any("in-" in message.subject + message.body for message in mailoutbox)


def test_a_description_cannot_add_a_header(owe, smtp):
    subscription = owe("failing")
    subscription.description = "x\r\nBcc: other@example.com"
    subscription.save()

    emails.send_due(30)

    assert "other@example.com" not in str(smtp.messages[0].items())


def test_a_deferred_email_keeps_its_place_and_holds_up_nobody_else(owe, smtp):
    owe("failing", "recovered", to="full@example.com")
    owe("failing", to="fine@example.com")
    smtp.answers["full@example.com"] = "452 mailbox full"

    emails.send_due(30)
    smtp.answers.clear()
    emails.send_due(30)
    assert [message["To"] for message in smtp.messages] == ["fine@example.com"]

    Notice.objects.update(due_at=AT_ONCE)
    emails.send_due(30)
    assert [message["Subject"].split()[-1] for message in smtp.messages[1:]] == ["failing", "again"]


def test_a_refused_address_is_dropped_and_stays_out_of_the_log(owe, smtp, caplog):
    owe("failing", to="gone@example.com")
    smtp.answers["gone@example.com"] = "550 gone@example.com is unknown"

    emails.send_due(30)

    assert not Notice.objects.exists()
    assert "Giving up" in caplog.text
    assert "gone@" not in caplog.text


@pytest.mark.parametrize("answer", ["530 log in first", "554 5.7.1 relay access denied"])
@pytest.mark.parametrize("address", ["merchant@example.com", "site@example.com"])
def test_a_fault_in_our_mail_settings_keeps_the_email(owe, smtp, settings, caplog, answer, address):
    settings.DEFAULT_FROM_EMAIL = "site@example.com"
    owe("failing")
    smtp.answers[address] = answer
    emails.send_due(30)
    assert [record.levelname for record in caplog.records] == ["ERROR"]
    assert "rejects our mail settings" in caplog.text

    smtp.answers.clear()
    Notice.objects.update(due_at=AT_ONCE)
    emails.send_due(30)

    assert len(smtp.messages) == 1


def test_it_gives_the_sites_time_and_a_link_to_the_page(owe, mailoutbox, settings, configure):
    settings.TIME_ZONE = "America/Sao_Paulo"
    configure(BASE_URL="https://shop.example/")
    subscription = owe("failing", language="pt-br")
    Notice.objects.update(created_at=datetime(2027, 1, 5, 1, 30, tzinfo=UTC))

    with timezone.override("Asia/Tokyo"):
        emails.send_due(30)

    assert "4 de Janeiro de 2027 às 22:30 (America/Sao_Paulo)" in mailoutbox[0].body
    [path] = re.findall(r"https://shop\.example(/\S+)", mailoutbox[0].body)
    page = resolve(path)
    assert page.url_name.endswith("subscription_change")
    assert [*map(str, page.kwargs.values())] == [str(subscription.pk)]


def test_nothing_is_emailed_while_sending_is_off(owe, mailoutbox, configure):
    owe("failing")
    configure(SEND=False)
    emails.send_due(30)
    assert not mailoutbox

    configure(SEND=True)
    emails.send_due(30)
    assert len(mailoutbox) == 1


def test_an_email_is_not_tried_for_ever(owe, smtp):
    owe("failing", to="full@example.com")
    smtp.answers["full@example.com"] = "452 mailbox full"

    for _ in range(emails.MAX_TRIES + 1):
        Notice.objects.update(due_at=AT_ONCE)
        emails.send_due(30)

    assert smtp.connections == emails.MAX_TRIES
    assert not Notice.objects.exists()


def test_a_mail_server_that_never_finishes_is_left_for_later(owe, smtp):
    owe("failing")
    owe("failing")
    smtp.drips = True

    assert emails.send_due(0.3) is False

    assert sorted(Notice.objects.values_list("tries", flat=True)) == [0, 1]


@pytest.mark.parametrize("loss", ["revoked", "deactivated", "deleted"])
def test_a_remaining_member_is_warned_in_place_of_one_who_lost_access(
    owe, mailoutbox, django_user_model, loss
):
    leaver, stayer = (
        django_user_model.objects.create_user(name, f"{name}@example.com") for name in ("a", "b")
    )
    access.grant(leaver, "store", "owner")
    access.grant(stayer, "store", "manager")
    owe("failing", to="a@example.com", tenant="store")
    {
        "revoked": lambda: access.revoke(leaver, "store"),
        "deactivated": lambda: django_user_model.objects.filter(pk=leaver.pk).update(is_active=0),
        "deleted": leaver.delete,
    }[loss]()

    emails.send_due(30)

    assert [message.to for message in mailoutbox] == [["b@example.com"]]


def test_nobody_is_told_of_a_deleted_subscription_or_after_opting_out(owe, mailoutbox):
    subscriptions.delete(owe("failing"))
    subscriptions.update(owe("failing"), contact_email="")

    emails.send_due(30)

    assert not mailoutbox
    assert not Notice.objects.exists()


def test_two_workers_send_each_email_once_and_in_order(transactional_db, owe, mailoutbox):
    addresses = [f"merchant{number}@example.com" for number in range(5)]
    for address in addresses:
        owe("failing", "disabled", "recovered", to=address)

    together(lambda: emails.send_due(60), lambda: emails.send_due(60))

    for address in addresses:
        words = [mail.subject.split()[-1] for mail in mailoutbox if mail.to == [address]]
        assert words == ["failing", "disabled", "again"]


def test_a_cluster_delivers_while_its_mail_hangs(start_cluster, owe, ping, receiver, smtp):
    owe()
    smtp.drips = True
    receiver.respond = lambda request: Response(200 if request.json()["data"] else 500)
    start_cluster(overrides=smtp.settings)
    ping.emit({})
    eventually(lambda: smtp.connections)

    ping.emit({"works": True})
    eventually(Delivery.objects.filter(status=Status.DELIVERED).exists)
    assert not smtp.messages

    smtp.drips = False
    eventually(lambda: len(smtp.messages) == 2)
    assert [message["Subject"].split()[-1] for message in smtp.messages] == ["failing", "again"]


def test_an_email_that_goes_through_late_is_not_sent_again(transactional_db, owe, smtp):
    owe("failing")
    smtp.drips = True
    emails.send_due(0.5)

    smtp.drips = False

    eventually(lambda: not Notice.objects.exists())
    assert len(smtp.messages) == 1
