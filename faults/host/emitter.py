"""Saves orders for ever, in all the ways that a web process would."""

import random
import time
from collections.abc import Sequence
from contextlib import suppress

from django import db
from django.db import transaction

from faults.environment import environment
from faults.host import injection
from faults.host.models import Order

# After an outage it emits faster, to make up for at most this many seconds.
LONGEST_CATCH_UP = 30


class Undo(Exception):
    pass


class Emitter:
    """Each way of saving returns how many orders it committed."""

    def __init__(self, seed: str, stores: Sequence[str]) -> None:
        self._random = random.Random(seed)
        self._stores = stores

    def run(self, rate: float) -> None:
        ways = [self._autocommit, self._transaction, self._rollback, self._savepoints]
        next_at = time.monotonic()
        while True:
            try:
                next_at += self._random.choices(ways, weights=[10, 5, 1, 3])[0]() / rate
            except (db.OperationalError, db.InterfaceError):
                db.connection.close()
                time.sleep(0.2)
            next_at = max(next_at, time.monotonic() - LONGEST_CATCH_UP)
            time.sleep(max(next_at - time.monotonic(), 0))

    def _autocommit(self) -> int:
        with db.connection.execute_wrapper(injection.before_query):
            return self._save(1)

    def _transaction(self) -> int:
        with transaction.atomic():
            count = self._save(self._random.randint(1, 8))
            # Left open, so that newer events commit first and kills find it unfinished.
            time.sleep(self._random.uniform(0, 0.02))
        return count

    def _rollback(self) -> int:
        with suppress(Undo), transaction.atomic():
            environment().log("rollbacks", orders=self._save(self._random.randint(1, 3)))
            time.sleep(self._random.uniform(0, 0.02))
            raise Undo
        return 0

    def _savepoints(self) -> int:
        with transaction.atomic():
            count = self._save(1)
            self._rollback()
            with transaction.atomic():
                return count + self._save(2)

    def _save(self, count: int) -> int:
        for _ in range(count):
            Order.objects.create(store=self._random.choice(self._stores))
        return count
