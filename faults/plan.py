"""Which faults strike, and in what order. The tracks run side by side, so faults overlap."""

from collections.abc import Callable
from functools import partial
from random import Random

from faults.injectors import emitters, operations, receivers, services, workers
from faults.ledger.records import Fault
from faults.stage import Stage

Injector = Callable[[Stage, Random], Fault | None]


def draw_tracks(stage: Stage, random: Random, rounds: int) -> dict[str, list[Injector]]:
    """Each round has every kind of fault once."""
    tracks: dict[str, list[Injector]] = {}
    turn = random.randrange(2)
    for number in range(rounds):
        for name, injectors in _draw_round(stage, random, (turn + number) % 2).items():
            tracks.setdefault(name, []).extend(injectors)
    return tracks


def _draw_round(stage: Stage, random: Random, turn: int) -> dict[str, list[Injector]]:
    tracks: dict[str, list[Injector]] = {
        "shared": [workers.stop_shared, workers.recycle, workers.time_out_task],
        "dedicated": [workers.stop_dedicated],
        "emitters": [emitters.kill_emitter, emitters.kill_after_save],
        "services": [
            services.restart_database,
            services.crash_database,
            services.drop_connections,
            services.empty_broker,
            services.kill_proxy,
        ],
        "receivers": [partial(receivers.misbehave, mood=mood) for mood in receivers.KINDS],
        "operations": [
            operations.rotate_secret,
            operations.change_url,
            operations.clear_queue,
            operations.delete,
            operations.purge,
            operations.resend,
        ],
    }
    # The clusters swap these from round to round.
    one, other = (stage.shared, stage.dedicated) if turn else (stage.dedicated, stage.shared)
    tracks[one.name] += [partial(workers.freeze_worker, cluster=one)]
    tracks[other.name] += [
        partial(injector, cluster=other)
        for injector in (workers.stick_thread, workers.end_thread, workers.skew_clock)
    ]
    for injectors in tracks.values():
        random.shuffle(injectors)
    # A killed worker may take the lock of django-q's task queue with it. That cluster still
    # delivers, but runs no task and cannot stop gracefully, so the next fault is its end.
    tracks[one.name] += [
        partial(injector, cluster=one) for injector in (workers.kill_worker, workers.kill_cluster)
    ]
    return tracks
