"""A real CONNECT proxy on loopback, which reaches loopback only."""

import base64
import contextlib
import http.client
import ipaddress
import selectors
import socket
import ssl

from tests.support.receiver import Server


class Proxy(Server):
    """Lists each `host:port` asked for in `tunnels`. A `respond` behaviour replaces them."""

    def __init__(self, credentials=None, ca=None):
        super().__init__()
        self._context = ca and ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        if ca:
            ca.issue_cert("127.0.0.1", "shop.example").configure_cert(self._context)
        self.tunnels = []
        self.respond = None
        self._authorization = (
            credentials and f"Basic {base64.b64encode(credentials.encode()).decode()}"
        )

    def url(self, userinfo=None, host="127.0.0.1"):
        scheme = "https" if self._context else "http"
        return f"{scheme}://{userinfo + '@' if userinfo else ''}{host}:{self.port}"

    def _wrap(self, sock):
        if not self._context:
            return sock
        return self._context.wrap_socket(sock, server_side=True, do_handshake_on_connect=False)

    def _serve(self, sock, number):
        with sock.makefile("rb") as stream:
            line = stream.readline().decode()
            headers = http.client.parse_headers(stream)
        if not line.startswith("CONNECT "):
            sock.sendall(b"HTTP/1.1 405 Only CONNECT\r\n\r\n")
        elif headers["Proxy-Authorization"] != self._authorization:
            sock.sendall(b"HTTP/1.1 407 Who are you\r\n\r\n")
        else:
            authority = line.split()[1]
            self.tunnels.append(authority)
            if self.respond:
                self.respond(sock, self._stopping)
            else:
                self._tunnel(sock, authority)

    def _tunnel(self, sock, authority):
        host, _, port = authority.rpartition(":")
        address = ipaddress.ip_address(host.strip("[]"))
        if not address.is_loopback:
            sock.sendall(b"HTTP/1.1 403 Loopback only\r\n\r\n")
            return
        try:
            upstream = socket.create_connection((str(address), int(port)))
        except OSError:
            sock.sendall(b"HTTP/1.1 502 Unreachable\r\n\r\n")
            return
        with upstream:
            sock.sendall(b"HTTP/1.1 200 Connected\r\n\r\n")
            _relay({sock: upstream, upstream: sock})


def _relay(peers):
    """On one thread: a TLS socket cannot be read and written from two."""
    with contextlib.suppress(OSError), selectors.DefaultSelector() as selector:
        for sock in peers:
            selector.register(sock, selectors.EVENT_READ)
        while True:
            for key, _ in selector.select():
                if not (data := key.fileobj.recv(65536)):
                    return
                peers[key.fileobj].sendall(data)
