"""A request as the listener saw it, and its form on a terminal."""

from collections.abc import Mapping
from typing import NamedTuple

MAX_SHOWN_CHARACTERS = 4000


class Arrival(NamedTuple):
    path: str
    headers: Mapping[str, str]
    body: bytes
    problem: str  # why it was not verified; empty if it was
    status: int
    unsigned: bool = False  # Its profile has no signature.

    @property
    def verified(self) -> bool:
        return not (self.problem or self.unsigned)


def format_arrival(arrival: Arrival, *, headers: bool = True) -> str:
    """Return lines that are safe to print, whatever the request held."""
    outcome = "verified" if arrival.verified else f"NOT verified: {arrival.problem}"
    if arrival.unsigned:
        outcome = "unsigned, as this profile has no secret"
    lines = [f"POST {arrival.path} -> {arrival.status}, {outcome}"]
    if headers:
        lines += [
            f"  {name}: {'********' if name.lower() == 'authorization' else value}"
            for name, value in arrival.headers.items()
        ]
    body = arrival.body.decode(errors="replace")
    if len(body) > MAX_SHOWN_CHARACTERS:
        body = f"{body[:MAX_SHOWN_CHARACTERS]}... ({len(arrival.body):,} bytes in all)"
    if body:
        lines.append(f"  {body}")
    return "\n".join(map(_printable, lines))


def _printable(line: str) -> str:
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in line)
