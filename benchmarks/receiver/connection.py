"""HTTP over TLS, with only what the senders need: the receiver shares the cores with them."""

import socket
import ssl
from contextlib import suppress

TLS_RECORD = 16_384


class Connection:
    def __init__(self, sock: socket.socket, context: ssl.SSLContext) -> None:
        self.sock = sock
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._tls = context.wrap_bio(self._incoming, self._outgoing, server_side=True)
        self._buffer = bytearray()

    def read(self) -> tuple[bytes, bytes, bytes] | None:
        """The head, the head in lower case and the body, once a whole request has come."""
        if not (encrypted := self.sock.recv(4 * TLS_RECORD)):
            raise ConnectionResetError
        incoming, buffer = self._incoming, self._buffer
        incoming.write(encrypted)
        try:
            while incoming.pending:
                if not (plain := self._tls.read(TLS_RECORD)):
                    raise ConnectionResetError
                buffer += plain
        except ssl.SSLWantReadError:
            pass
        if self._outgoing.pending:  # The handshake.
            self.sock.sendall(self._outgoing.read())
        start = buffer.find(b"\r\n\r\n") + 4
        if start < 4:
            return None
        head = bytes(buffer[:start])
        lower = head.lower()
        if len(buffer) < start + int(header(lower, b"\ncontent-length:")):
            return None
        body = bytes(buffer[start:])
        buffer.clear()
        return head, lower, body

    def write(self, answer: bytes, *, last: bool) -> None:
        self._tls.write(answer)
        if last:
            with suppress(ssl.SSLWantReadError):
                self._tls.unwrap()
        self.sock.sendall(self._outgoing.read())


def header(lower_head: bytes, name: bytes) -> bytes:
    """Empty if it is absent."""
    return lower_head.partition(name)[2].partition(b"\r")[0].strip()
