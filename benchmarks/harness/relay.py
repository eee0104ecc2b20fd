"""Puts distance between PostgreSQL and its clients. It prints its port, and relays until killed."""

import asyncio
import selectors
import socket
import sys
from collections import deque
from typing import cast


class Side(asyncio.Protocol):
    """One socket of a pair. What it receives, the other sends after the delay."""

    def __init__(self, delay: float) -> None:
        self.other: Side
        self.transport: asyncio.Transport
        self._delay = delay
        # Timers that are due together may fire in any order, so each takes the oldest.
        self._in_transit: deque[bytes] = deque()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast("asyncio.Transport", transport)

    def data_received(self, data: bytes) -> None:
        self._in_transit.append(data)
        asyncio.get_running_loop().call_later(self._delay, self._pass_on)

    def connection_lost(self, error: Exception | None) -> None:
        asyncio.get_running_loop().call_later(self._delay, self.other.transport.close)

    def _pass_on(self) -> None:
        data = self._in_transit.popleft()
        if not self.other.transport.is_closing():
            self.other.transport.write(data)


async def serve(server_port: int, round_trip_ms: float) -> None:
    loop = asyncio.get_running_loop()
    delay = round_trip_ms / 2000

    async def join(client: socket.socket) -> None:
        near = Side(delay)
        far = Side(delay)
        near.other = far
        far.other = near
        await loop.create_connection(lambda: far, "127.0.0.1", server_port)
        await loop.connect_accepted_socket(lambda: near, client)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        print(listener.getsockname()[1], flush=True)
        while True:
            client, _ = await loop.sock_accept(listener)
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            await join(client)


def _precise_loop() -> asyncio.AbstractEventLoop:
    """The usual selector rounds every wait up to a whole millisecond."""
    return asyncio.SelectorEventLoop(selectors.SelectSelector())


if __name__ == "__main__":
    with asyncio.Runner(loop_factory=_precise_loop) as runner:
        runner.run(serve(int(sys.argv[1]), float(sys.argv[2])))
