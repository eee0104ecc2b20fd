"""How a request ended, in words that the owner of the endpoint can act on."""

from typing import NamedTuple

from django.db.models import TextChoices
from django.utils.translation import gettext_lazy as _


class Reason(TextChoices):
    OK = "ok", _("Delivered")
    REDIRECT = "redirect", _("The server redirected to another address")
    UNAUTHORIZED = "unauthorized", _("The server denied access")
    NOT_FOUND = "not_found", _("Nothing receives events at this URL")
    RATE_LIMITED = "rate_limited", _("The server asked for fewer requests")
    SERVER_ERROR = "server_error", _("The server had an error")
    HTTP_ERROR = "http_error", _("The server rejected the event")
    TIMEOUT = "timeout", _("The server did not answer in time")
    DNS = "dns", _("The server's name was not found")
    DNS_TEMPORARY = "dns_temporary", _("The server's name could not be looked up just now")
    REFUSED = "refused", _("The server refused the connection")
    UNREACHABLE = "unreachable", _("The server could not be reached")
    RESET = "reset", _("The server hung up without answering")
    CERTIFICATE = "certificate", _("The server's security certificate is not valid")
    TLS = "tls", _("A secure connection could not be made")
    CLIENT_CERTIFICATE = "client_certificate", _("The server wants a valid client certificate")
    TOKEN = "token", _("No access token could be obtained")
    BAD_RESPONSE = "bad_response", _("The server's answer could not be understood")
    FORBIDDEN_ADDRESS = "forbidden_address", _("The URL leads to an address that may not be called")
    OUR_FAULT = "our_fault", _("A problem on our side held up the delivery")

    @property
    def advice(self) -> str:
        """What to try, in the active language. Empty for `OK`."""
        return str(_ADVICE[self])

    @classmethod
    def for_status(cls, status: int) -> "Reason":
        if status in (401, 403):
            return cls.UNAUTHORIZED
        if status in (404, 405, 410):
            return cls.NOT_FOUND
        by_class = {2: cls.OK, 3: cls.REDIRECT, 5: cls.SERVER_ERROR}
        return cls.RATE_LIMITED if status == 429 else by_class.get(status // 100, cls.HTTP_ERROR)


_ADVICE = {
    Reason.OK: "",
    Reason.REDIRECT: _(
        "Redirects are not followed. Save the final URL, and check that it asks for no login."
    ),
    Reason.UNAUTHORIZED: _(
        "Check that the server has the current secret and that no password or firewall blocks us."
    ),
    Reason.NOT_FOUND: _("Check the URL for typing mistakes, and that it accepts POST requests."),
    Reason.RATE_LIMITED: _("Raise the server's request limit, or lower this subscription's rate."),
    Reason.SERVER_ERROR: _(
        "Ask whoever runs the server to look at its logs for the time of this attempt."
    ),
    Reason.HTTP_ERROR: _(
        "Show the response to whoever runs the server. It must answer with a 2xx status."
    ),
    Reason.TIMEOUT: _(
        "Check that the server is up, and that it answers first and does slow work afterwards."
    ),
    Reason.DNS: _("Check the URL for typing mistakes, and that the domain has not expired."),
    Reason.DNS_TEMPORARY: _("This usually passes by itself. If it lasts, check the domain's DNS."),
    Reason.REFUSED: _("Check that the server is running, and that the URL has the right port."),
    Reason.UNREACHABLE: _("Check that the server is online, and that its firewall lets us in."),
    Reason.RESET: _("Ask whoever runs the server whether it crashed or restarted at this time."),
    Reason.CERTIFICATE: _(
        "Install a current certificate for this name from a public authority, with its full chain."
    ),
    Reason.TLS: _("Check that this port serves HTTPS, with TLS 1.2 or newer."),
    Reason.CLIENT_CERTIFICATE: _(
        "Give this subscription a current client certificate that the server trusts."
    ),
    Reason.TOKEN: _("Check the token URL, the client ID, the client secret and the scope."),
    Reason.BAD_RESPONSE: _("Check that the URL leads to a web server that answers in valid HTTP."),
    Reason.FORBIDDEN_ADDRESS: _("Use a URL that can be reached from the public internet."),
    Reason.OUR_FAULT: _("There is nothing for you to do. The event will be sent again."),
}


class Phase(TextChoices):
    DNS = "dns", _("Looking up the name")
    CONNECTING = "connecting", _("Connecting")
    TLS = "tls", _("Securing the connection")
    WAITING = "waiting", _("Waiting for the answer")


class Outcome(NamedTuple):
    reason: Reason
    status: int | None = None
    excerpt: str = ""
    detail: str = ""
    retry_after: str = ""
    phase: str = ""  # The `Phase` in which a failed request spent most of its time.

    def in_ascii(self) -> "Outcome":
        return self._replace(
            excerpt=self.excerpt.encode("ascii", "replace").decode(),
            detail=self.detail.encode("ascii", "replace").decode(),
        )


class Failure(Exception):
    """Ends a request whose reason is already known."""

    def __init__(self, reason: Reason, detail: str = "") -> None:
        super().__init__(reason, detail)
        self.reason = reason
        self.detail = detail
