from ipaddress import ip_address, ip_network

import pytest

from django_webhooks.transport.addresses import permitted


@pytest.mark.parametrize(
    "text",
    [
        *("0.0.0.0", "10.0.0.1", "100.64.0.1", "127.0.0.1", "169.254.0.1", "172.16.0.1"),
        *("192.0.0.9", "192.88.99.1", "192.168.0.1", "198.18.0.1", "224.0.0.1", "255.255.255.255"),
        *("::", "::1", "::127.0.0.1", "::ffff:127.0.0.1", "::ffff:100.64.0.1", "64:ff9b::10.0.0.1"),
        *("64:ff9b:1::1", "2001::1", "2001:db8::1", "2002:7f00:1::", "3fff::1", "fc00::1"),
        *("fe80::1", "fec0::1", "ff0e::1"),
    ],
)
def test_a_non_public_address_needs_an_allowed_network(text):
    address = ip_address(text)
    assert permitted([address], [ip_network("203.0.113.0/24")]) == []
    assert permitted([address], [ip_network(text)]) == [address]


@pytest.mark.parametrize("text", ["172.32.0.1", "100.128.0.1", "2800::1", "64:ff9b::172.32.0.1"])
def test_a_public_address_is_permitted(text):
    assert permitted([ip_address(text)], []) == [ip_address(text)]
