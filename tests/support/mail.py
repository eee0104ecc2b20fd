"""A real SMTP server on loopback."""

import email
import email.policy

import django
from django.core.mail.backends.smtp import EmailBackend
from django.core.mail.utils import DNS_NAME

from tests.support.receiver import Server


class Backend(EmailBackend):
    def __init__(self, **options):
        DNS_NAME._fqdn = "localhost"  # Or Django would look this machine's name up.
        super().__init__(**options)


class MailServer(Server):
    """`answers` maps an address to the reply it gets. While `drips`, the greeting never ends."""

    def __init__(self):
        super().__init__()
        self.messages = []
        self.answers = {}
        self.drips = False

    @property
    def settings(self):
        backend = "tests.support.mail.Backend"
        if django.VERSION >= (6, 1):
            options = {"host": "127.0.0.1", "port": self.port}
            return {"MAILERS": {"default": {"BACKEND": backend, "OPTIONS": options}}}
        return {"EMAIL_BACKEND": backend, "EMAIL_HOST": "127.0.0.1", "EMAIL_PORT": self.port}

    def _serve(self, sock, number):
        while self.drips and not self._stopping.wait(0.05):
            sock.sendall(b"220-wait\r\n")
        sock.sendall(b"220 ready\r\n")
        with sock.makefile("rb") as stream:
            while line := stream.readline().decode():
                verb, answer = line[:4].upper(), "250 ok"
                if verb in ("MAIL", "RCPT"):
                    answer = self.answers.get(line.split("<")[1].split(">")[0], answer)
                elif verb == "DATA":
                    sock.sendall(b"354 go on\r\n")
                    data = b"".join(iter(lambda: stream.readline() or b".\r\n", b".\r\n"))
                    self.messages.append(
                        email.message_from_bytes(data, policy=email.policy.default)
                    )
                sock.sendall(f"{answer}\r\n".encode())
