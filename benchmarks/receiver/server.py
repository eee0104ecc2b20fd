"""The receiver's process. It takes commands on standard input, and ends when that does.

A path starts with what the endpoint does: /ok/, /slow/, /close/, /hang/, or /flaky/, which fails
each delivery once.
"""

import asyncio
import json
import resource
import ssl
import sys
from typing import Any, cast

import trustme
import uvloop
from httptools import HttpRequestParser

from benchmarks.receiver.ledger import Ledger

SLOW_SECONDS = 0.2
OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"
OK_AND_CLOSE = b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 2\r\n\r\nok"
ERROR = b"HTTP/1.1 500 Internal Server Error\r\nContent-Length: 0\r\n\r\n"


class Connection(asyncio.Protocol):
    def __init__(self, server: "Server") -> None:
        self._server = server
        self._parser = HttpRequestParser(self)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast("asyncio.Transport", transport)
        self._server.ledger.connections += 1

    def data_received(self, data: bytes) -> None:
        self._parser.feed_data(data)

    def on_message_begin(self) -> None:
        self._path = b""
        self._headers: dict[bytes, bytes] = {}
        self._chunks: list[bytes] = []

    def on_url(self, url: bytes) -> None:
        self._path += url

    def on_header(self, name: bytes, value: bytes) -> None:
        self._headers[name.lower()] = value

    def on_body(self, body: bytes) -> None:
        self._chunks.append(body)

    def on_message_complete(self) -> None:
        behaviour, ledger = self._path.split(b"/")[1], self._server.ledger
        if behaviour == b"hang":
            ledger.hanging += 1
            return
        is_new = ledger.enter(self._path, self._headers, b"".join(self._chunks))
        if behaviour == b"slow":
            asyncio.get_running_loop().call_later(SLOW_SECONDS, self._answer_late)
        elif behaviour == b"close":
            self._transport.write(OK_AND_CLOSE)
            self._transport.close()
        else:
            self._transport.write(ERROR if behaviour == b"flaky" and is_new else OK)

    def _answer_late(self) -> None:
        if not self._transport.is_closing():
            self._transport.write(OK)


class Server:
    """Its public methods are the commands."""

    def __init__(self, ca_path: str) -> None:
        self.ledger = Ledger({})
        self._authority = trustme.CA()
        self._authority.cert_pem.write_to_path(ca_path)
        self._listeners: dict[str, asyncio.Server] = {}

    async def listen(self, hosts: list[str]) -> list[int]:
        """Each host's port. Each has a certificate of its own."""
        for host in set(hosts) - self._listeners.keys():
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            # OpenSSL's own first choice. A system that prefers P-384 makes a handshake cost this
            # process five times as much, and the receiver would be what is measured.
            context.set_ecdh_curve("X25519")
            self._authority.issue_cert(host).configure_cert(context)
            self._listeners[host] = await asyncio.get_running_loop().create_server(
                lambda: Connection(self), host, 0, ssl=context, backlog=4096
            )
        return [self._listeners[host].sockets[0].getsockname()[1] for host in hosts]

    async def expect(self, secrets: dict[str, str]) -> None:
        self.ledger = Ledger(secrets)

    async def totals(self) -> Any:
        return self.ledger.totals()

    async def arrivals(self) -> dict[str, list[float]]:
        """When each event first came and, if it did, came again."""
        times = {id_.decode(): [at] for (_, id_), at in self.ledger.first_arrivals.items()}
        for (_, id_), at in self.ledger.second_arrivals.items():
            times[id_.decode()].append(at)
        return times


async def serve(ca_path: str) -> None:
    server, commands = Server(ca_path), asyncio.StreamReader(limit=2**26)
    protocol = asyncio.StreamReaderProtocol(commands)
    await asyncio.get_running_loop().connect_read_pipe(lambda: protocol, sys.stdin)
    async for line in commands:
        name, *arguments = json.loads(line)
        print(json.dumps(await getattr(server, name)(*arguments)), flush=True)


if __name__ == "__main__":
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    uvloop.run(serve(sys.argv[1]))
