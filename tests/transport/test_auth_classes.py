import threading
import time
from hashlib import sha256
from ipaddress import ip_network

from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from requests.auth import HTTPDigestAuth
from requests_aws4auth import AWS4Auth

from django_webhooks.transport import Outcome, Reason, Target
from django_webhooks.transport.auth import AuthClass
from tests.support.receiver import Response
from tests.transport.conftest import PATIENT, finish

JSON = {"Content-Type": "application/json"}


def test_aws_computes_the_same_sigv4_signature_for_what_arrived(sender, receiver):
    auth = AWS4Auth("AKID", "secret", "sa-east-1", "execute-api")
    target = Target(receiver.url("/prod/hook?b=2&a=1", "shop.example"), auth=AuthClass(auth))
    assert sender.post(target, JSON, '{"é": 1}'.encode(), PATIENT).reason == Reason.OK
    (arrived,) = receiver.requests
    fields = dict(part.split("=") for part in arrived.headers["Authorization"].split(", "))
    signed = {name: arrived.headers[name] for name in fields["SignedHeaders"].split(";")}
    signed["x-amz-content-sha256"] = sha256(arrived.body).hexdigest()
    request = AWSRequest("POST", f"https://{arrived.headers['Host']}{arrived.path}", signed)
    request.context["timestamp"] = arrived.headers["X-Amz-Date"]
    aws = SigV4Auth(Credentials("AKID", "secret"), "execute-api", "sa-east-1")
    text = aws.string_to_sign(request, aws.canonical_request(request))
    assert fields["Signature"] == aws.signature(text, request)


def test_a_class_may_answer_a_challenge(sender, receiver):
    challenge = Response(401, {"WWW-Authenticate": 'Digest realm="r", nonce="n", qop="auth"'})
    receiver.respond = lambda request: Response() if request.headers["Authorization"] else challenge
    target = Target(receiver.url("/a%7E?b=%2f"), auth=AuthClass(HTTPDigestAuth("user", "password")))
    assert sender.post(target, JSON, b"{}", PATIENT) == Outcome(Reason.OK, 200)
    assert [(it.path, it.body) for it in receiver.requests] == [("/a%7E?b=%2f", b"{}")] * 2


def test_a_class_that_blocks_delays_no_other_request(sender, receiver):
    release = threading.Event()
    slow = Target(receiver.url(), auth=AuthClass(lambda request: release.wait(PATIENT) and request))
    sender.start(slow, JSON, b"{}", PATIENT, "slow")
    sender.start(Target(receiver.url()), JSON, b"{}", PATIENT, "other")
    assert [tag for tag, _ in sender.wait(PATIENT)] == ["other"]
    release.set()
    assert finish(sender) == {"slow": Outcome(Reason.OK, 200)}


def test_a_class_that_raises_is_our_fault(sender, receiver, caplog):
    target = Target(receiver.url(), auth=AuthClass(lambda request: {}["key"]))
    assert sender.post(target, JSON, b"{}", PATIENT) == Outcome(Reason.OUR_FAULT, detail="KeyError")
    assert "KeyError" in caplog.text


def test_a_url_that_the_class_sets_passes_the_guard(make_client, receiver):
    def redirect(request):
        request.url = receiver.url(host="shop.example")
        return request

    sender = make_client(allowed_networks=[ip_network("127.0.0.2")])
    outcome = sender.post(
        Target(receiver.url(host="127.0.0.2"), auth=AuthClass(redirect)), {}, b"", PATIENT
    )
    assert (outcome.reason, receiver.connections) == (Reason.FORBIDDEN_ADDRESS, 0)


def test_a_class_that_uses_up_the_time_is_our_fault(sender, receiver):
    target = Target(receiver.url(), auth=AuthClass(lambda request: time.sleep(0.2) or request))
    assert sender.post(target, JSON, b"{}", 0.1).reason == Reason.OUR_FAULT
    assert receiver.connections == 0
