"""Logs an error without the secrets and payloads that surround it."""

import logging
import threading
import traceback
from contextlib import suppress

logger = logging.getLogger("django_webhooks")


def log_error(message: str, error: BaseException) -> None:
    """Gives the error's type and stack as text. Its message may quote data, and is left out.

    Sentry sends the local variables of `exc_info`, or else of the stack that logs. A new thread
    has none.
    """
    stack = "".join(traceback.format_tb(error.__traceback__))
    arguments = "%s: %s\n%s", message, type(error).__name__, stack
    thread = threading.Thread(target=logger.error, args=arguments)
    with suppress(RuntimeError):  # No thread is to be had.
        thread.start()
        thread.join()
