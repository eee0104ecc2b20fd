"""Logs an error without the secrets and payloads that surround it."""

import logging
import threading
import traceback
from contextlib import suppress

logger = logging.getLogger("django_webhooks")


def describe(error: BaseException) -> str:
    """Its class, then its stack. Its message may quote data, and is left out."""
    return f"{type(error).__name__}\n{''.join(traceback.format_tb(error.__traceback__))}"


def log_error(message: str, error: BaseException) -> None:
    """Logs from a new thread: Sentry sends the variables of `exc_info`, or else of the stack."""
    arguments = "%s: %s", message, describe(error)
    thread = threading.Thread(target=logger.error, args=arguments)
    with suppress(RuntimeError):  # No thread is to be had.
        thread.start()
        thread.join()
