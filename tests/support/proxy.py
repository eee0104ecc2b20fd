"""A real CONNECT proxy on loopback, which reaches loopback only."""

import base64
import contextlib
import http.client
import ipaddress
import socket
import threading

from tests.support.receiver import Server


class Proxy(Server):
    """Lists each `host:port` asked for in `tunnels`. A `respond` behaviour replaces them."""

    def __init__(self, credentials=None):
        super().__init__()
        self.tunnels = []
        self.respond = None
        self._authorization = (
            credentials and f"Basic {base64.b64encode(credentials.encode()).decode()}"
        )

    def url(self, userinfo=None):
        return f"http://{userinfo + '@' if userinfo else ''}127.0.0.1:{self.port}"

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
            answers = threading.Thread(target=_relay, args=(upstream, sock), daemon=True)
            answers.start()
            _relay(sock, upstream)
            answers.join()


def _relay(source, destination):
    with contextlib.suppress(OSError):
        while data := source.recv(65536):
            destination.sendall(data)
    with contextlib.suppress(OSError):
        destination.shutdown(socket.SHUT_RDWR)
