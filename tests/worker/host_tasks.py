"""Tasks of the host's own."""

from pathlib import Path


def spin_until(flag):
    """Keeps the worker, and as much of the interpreter as it can get."""
    Path(f"{flag}.started").touch()
    while not Path(flag).exists():
        sum(range(100_000))
