from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

from django.db import connections


def together(*functions):
    """Runs each function at the same moment, on a connection of its own, and returns results."""
    barrier = Barrier(len(functions))

    def run(function):
        try:
            barrier.wait()
            return function()
        finally:
            connections.close_all()

    with ThreadPoolExecutor(len(functions)) as pool:
        return list(pool.map(run, functions))
