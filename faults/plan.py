"""Which faults are injected, and in what order. The tracks run side by side, so faults overlap."""

from collections.abc import Callable
from functools import partial
from random import Random

from faults.checker.records import Fault
from faults.injectors import clusters, emitters, operations, receivers, services, tasks
from faults.system import System

Injector = Callable[[System, Random], Fault]


def plan_tracks(system: System, random: Random, rounds: int) -> dict[str, list[Injector]]:
    """Each round has every kind of fault at least once."""
    tracks: dict[str, list[Injector]] = {}
    turn = random.randrange(2)
    for number in range(rounds):
        for name, injectors in _plan_round(system, random, (turn + number) % 2).items():
            tracks.setdefault(name, []).extend(injectors)
    return tracks


def _plan_round(system: System, random: Random, turn: int) -> dict[str, list[Injector]]:
    tracks: dict[str, list[Injector]] = {
        "shared": [tasks.recycle, tasks.exceed_max_rss, tasks.time_out],
        "dedicated": [partial(clusters.skew_clock, cluster=system.dedicated)],
        "emitters": [emitters.kill_emitter, emitters.kill_before_event],
        "services": [
            services.restart_database,
            services.crash_database,
            services.drop_connections,
            services.lock_deliveries,
            services.empty_broker,
            services.kill_proxy,
            services.stop_resolver,
        ],
        "snapshot": [services.hold_snapshot],
        "receivers": [
            *(partial(receivers.misbehave, behaviour=name) for name in receivers.KINDS),
            receivers.break_profile,
        ],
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
    one, other = (system.shared, system.dedicated) if turn else (system.dedicated, system.shared)
    tracks[one.name] += [
        partial(injector, cluster=one)
        for injector in (clusters.freeze_sender, clusters.stop_sender, clusters.stop_cluster)
    ]
    tracks[other.name] += [
        partial(injector, cluster=other)
        for injector in (
            clusters.block_event_loop,
            clusters.kill_sender,
            clusters.kill_main_process,
        )
    ]
    for injectors in tracks.values():
        random.shuffle(injectors)
    # A killed worker may take the lock of django-q's task queue with it. That cluster still
    # delivers, but runs no task and cannot stop gracefully, so the next fault is its end.
    tracks[one.name] += [
        partial(injector, cluster=one) for injector in (tasks.kill_workers, clusters.kill_cluster)
    ]
    return tracks
