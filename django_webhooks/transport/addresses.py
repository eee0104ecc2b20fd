"""Which addresses may be called."""

from collections.abc import Iterable, Sequence
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

Address = IPv4Address | IPv6Address
Network = IPv4Network | IPv6Network

_GLOBAL_UNICAST = IPv6Network("2000::/3")
_NAT64 = IPv6Network("64:ff9b::/96")
# Not public, although `is_global` says so on some or all versions of Python.
_SPECIAL = [
    ip_network("168.63.129.16/32"),  # Azure's platform services
    ip_network("192.0.0.0/24"),  # protocol assignments
    ip_network("192.88.99.0/24"),  # 6to4 relays
    ip_network("224.0.0.0/4"),  # multicast
    ip_network("2001::/23"),  # protocol assignments, Teredo among them
    ip_network("2002::/16"),  # 6to4
    ip_network("3fff::/20"),  # documentation
]


def literal(host: str) -> list[Address]:
    """The address that `host` spells, or nothing if it is a name."""
    try:
        return [ip_address(host)]
    except ValueError:
        return []


def permitted(addresses: Iterable[Address], allowed_networks: Sequence[Network]) -> list[Address]:
    """Those of `addresses` that are public, or in a network that the operator allows."""
    return [
        address
        for address in addresses
        if any(address in network for network in allowed_networks) or _is_public(address)
    ]


def _is_public(address: Address) -> bool:
    if isinstance(address, IPv6Address):
        if address in _NAT64:
            return _is_public(IPv4Address(address.packed[-4:]))
        if address not in _GLOBAL_UNICAST:
            return False
    return address.is_global and not any(address in network for network in _SPECIAL)
