"""TCP connections to addresses that have been looked up already."""

import asyncio
import errno
import socket
from collections.abc import Awaitable, Callable
from time import monotonic
from typing import TypeVar

from django_webhooks.transport.addresses import Address
from django_webhooks.transport.outcome import Failure, Reason

# How long one address may take to connect while others wait their turn.
ADDRESS_SECONDS = 2.0

T = TypeVar("T")


async def connect(address: Address, port: int, deadline: float) -> socket.socket:
    sock = socket.socket(socket.AF_INET6 if address.version == 6 else socket.AF_INET)
    try:
        sock.setblocking(False)
        async with asyncio.timeout(deadline - monotonic()):
            await asyncio.get_running_loop().sock_connect(sock, (str(address), port))
    except BaseException as error:
        sock.close()
        # On IPv4 this error means no free port. On IPv6 it means a machine without IPv6.
        if address.version == 6 and getattr(error, "errno", 0) == errno.EADDRNOTAVAIL:
            raise Failure(Reason.UNREACHABLE) from None
        raise
    return sock


async def first_to_answer(
    reach: Callable[[Address, int, float], Awaitable[T]],
    addresses: list[Address],
    port: int,
    deadline: float,
) -> T:
    """If none does, raises the error of the first address, which is the likeliest to work."""
    errors = []
    for address in addresses:
        share = min(ADDRESS_SECONDS, (deadline - monotonic()) / 2)
        try:
            until = deadline if address is addresses[-1] else monotonic() + share
            return await reach(address, port, until)
        except (Failure, OSError) as error:
            errors.append(error)
    raise errors[0]
