import time


def eventually(condition, timeout=30):
    """Returns the first true result of `condition()`. The timeout is generous, not a measure."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"Still not true after {timeout} s"
        time.sleep(0.03)
    return result
