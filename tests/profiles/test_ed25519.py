from base64 import b64decode, b64encode

import pytest

from django_webhooks.profiles import InvalidSignature, Standard
from tests.support.signed import message, signed

profile = Standard(signing="ed25519")
# The key pair that Svix publishes, which made the signature in the specification's example.
PRIVATE = (
    "whsk_6Xb/dCcHpPea21PS1N9VY/NZW723CEc77N4rJCubMbfVKIDij2HKpMKkioLlX0dRqSKJp4AJ6p9lMicMFs6Kvg=="
)
PUBLIC = "whpk_1SiA4o9hyqTCpIqC5V9HUakiiaeACeqfZTInDBbOir4="


def private_key(raw):
    return "whsk_" + b64encode(raw).decode()


def test_the_specifications_signature_is_reproduced():
    sent = message("a", {})._replace(event_id="msg_p5jXN8AQM9LWM0D4loKWxJek")
    body = b'{"test": 2432232314}'
    headers = profile.headers(sent, body, [PRIVATE], 1614265330)
    assert headers["webhook-signature"] == (
        "v1a,hnO3f9T8Ytu9HwrXslvumlUpqtNVqkhqw/enGzPCXe5BdqzCInXqYXFymVJaA7AZdpXwVLPo3mNl8EM+m7TBAg=="
    )
    profile.verify(body, headers, PUBLIC, now=1614265330)


def test_a_receiver_gets_only_the_public_key():
    assert profile.receiver_key(PRIVATE) == profile.public_key(PRIVATE) == PUBLIC
    assert Standard().public_key(Standard().new_secret()) is None


def test_either_key_of_a_rotation_verifies_and_no_other():
    new, old, other = (profile.new_secret() for _ in range(3))
    body, headers = signed(profile, new, old)
    for secret in (new, old):
        profile.verify(body, headers, profile.public_key(secret))
    for forged in ((body, headers, profile.public_key(other)), (body + b" ", headers, PUBLIC)):
        with pytest.raises(InvalidSignature, match="does not match"):
            profile.verify(*forged)


@pytest.mark.parametrize("signature", ["v1a,", "v1a,é", "v1a,AAAA", "v1,AAAA", "v1a"])
def test_a_malformed_signature_does_not_match(signature):
    body, headers = signed(profile, PRIVATE)
    with pytest.raises(InvalidSignature, match="does not match"):
        profile.verify(body, {**headers, "webhook-signature": signature}, PUBLIC)


def test_a_key_is_imported_with_or_without_its_public_half():
    pair = b64decode(PRIVATE.removeprefix("whsk_"))
    assert profile.clean_secret(private_key(pair[:32])) == PRIVATE
    for wrong in (PUBLIC, private_key(pair[:32] + bytes(32)), private_key(pair[:31])):
        with pytest.raises(ValueError, match="whsk_"):
            profile.clean_secret(wrong)
