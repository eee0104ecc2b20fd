"""Authentication towards the receiver, from `subscribe` to the socket."""

import ssl

from requests.auth import HTTPBasicAuth

from django_webhooks.models import Attempt, Endpoint
from django_webhooks.transport import Reason
from django_webhooks.worker import deliver_due
from tests.support.receiver import Response
from tests.support.waiting import eventually
from tests.transport.test_client_certificates import pem


def oauth2(receiver):
    return {"token_url": receiver.url("/token"), "client_id": "a", "client_secret": "b"}


def test_a_token_and_a_certificate_are_presented(subscribe, ping, receiver, ca, start_cluster):
    receiver.context.verify_mode = ssl.CERT_REQUIRED
    ca.configure_trust(receiver.context)
    receiver.respond = lambda request: Response(body=b'{"access_token": "granted"}')
    subscribe(oauth2=oauth2(receiver), client_certificate=pem(ca))
    ping.emit({})
    start_cluster()
    assert eventually(Attempt.objects.first).succeeded
    assert receiver.requests[-1].headers["Authorization"] == "Bearer granted"


def test_a_token_url_that_is_gone_is_an_attempt_and_disables_nothing(subscribe, ping, receiver):
    receiver.respond = lambda request: Response(410)
    subscribe(oauth2=oauth2(receiver))
    ping.emit({})
    deliver_due()
    assert Attempt.objects.get().reason == Reason.TOKEN
    assert "410" in Attempt.objects.get().detail
    assert not Endpoint.objects.get().is_stopped


def test_an_auth_object_from_the_settings_is_used(subscribe, ping, receiver, configure):
    configure(AUTH={"basic": HTTPBasicAuth("a", "b")})
    subscribe(auth="basic")
    ping.emit({})
    assert deliver_due() == 1
    assert receiver.requests[0].headers["Authorization"] == "Basic YTpi"
