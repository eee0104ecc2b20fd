import logging

from django_webhooks import retention
from django_webhooks.models import Delivery, Status
from django_webhooks.worker import emails
from tests.support.clockwork import deliver_all
from tests.support.receiver import Response, garbage, reset


def test_the_log_has_ids_but_no_secret_credential_or_payload(subscribe, ping, receiver, caplog):
    caplog.set_level(logging.DEBUG)
    caplog.set_level(logging.DEBUG, logger="django_webhooks")
    url = receiver.url("/?token=hush-query").replace("//", "//hush-user:hush-password@")
    made = subscribe(url=url, headers={"X-Key": "hush-header"}, contact_email="hush@example.com")
    answers = iter([reset(), garbage(), Response(302, {"Location": "https://example.com/hush"})])
    receiver.respond = lambda request: next(answers, Response(500, body=request.body))
    failed = ping.emit({"card": "hush-payload"})
    deliver_all()
    receiver.respond = lambda request: Response(200, body=request.body)
    ping.emit({"card": "hush-payload"})
    deliver_all()
    assert set(Delivery.objects.values_list("status", flat=True)) == {
        Status.FAILED,
        Status.DELIVERED,
    }
    emails.send_due(30)
    retention.erase_tenant(None)

    logged = caplog.text + repr([vars(record) for record in caplog.records])
    assert str(failed.id) in logged
    basic = receiver.requests[0].headers["Authorization"].split()[1]
    for private in ("hush", basic, made.secret.removeprefix("whsec_"), made.client_secret):
        assert private not in logged
