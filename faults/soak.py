"""One run: emit under faults, let the queue drain, recover what was parked, close the books."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from random import Random
from time import monotonic, time

from faults import witness
from faults.injectors import operations, workers
from faults.ledger.records import Arrival, Books
from faults.options import Options
from faults.plan import Injector, draw_tracks
from faults.rig.poller import Poller
from faults.rig.waiting import RigError, called_off, sleep
from faults.site import current_site
from faults.stage import Stage, set_stage

# In seconds.
POLL_EVERY = 1.0
LOOK_EVERY = 1.0
PROGRESS_EVERY = 15
DRAIN_WITHIN = 90
OVERTIME = 300


class Soak:
    def __init__(self, stage: Stage, options: Options) -> None:
        self._stage, self._options = stage, options
        self._started = self._reported = monotonic()
        self._threads: list[Future[None]] = []

    def run(self) -> None:
        stage, seed = self._stage, self._options.seed
        tracks = draw_tracks(stage, Random(seed), self._options.rounds)
        self._say(f"emitting; the Unix time is {time():.2f}")
        with ThreadPoolExecutor(len(tracks) + len(stage.cast.pollers)) as pool:
            try:
                playing = [
                    pool.submit(self._play, injectors, Random(f"{seed}.{name}"))
                    for name, injectors in tracks.items()
                ]
                self._threads = playing + [pool.submit(_poll, one) for one in stage.cast.pollers]
                if self._options.plant_loss:
                    self._say(f"deleted the delivery of order {operations.plant_loss(stage)}")
                self._emit_until(lambda: all(track.done() for track in playing))
                self._drain()
                stage.books.parked = witness.parked()
                self._say(f"resending {len(stage.books.parked)} failed or cleared deliveries")
                operations.recover_parked(stage)
                self._drain()
            finally:
                called_off.set()

    def _play(self, injectors: Sequence[Injector], random: Random) -> None:
        slot = self._options.seconds / len(injectors)
        for index, injector in enumerate(injectors):
            sleep(self._started + (index + random.uniform(0.1, 0.6)) * slot - monotonic())
            if fault := injector(self._stage, random):
                self._stage.books.faults.append(fault)
                current_site().note("faults", fault=[*fault[:3], sorted(fault.cuts)])
                self._say(fault.kind)

    def _emit_until(self, faults_are_over: Callable[[], bool]) -> None:
        deadline = self._started + self._options.seconds + OVERTIME
        while not (faults_are_over() and witness.count_orders() >= self._options.events):
            if monotonic() > deadline:
                raise RigError(f"The run is {OVERTIME} s over its time.")
            self._look()
        for emitter in self._stage.emitters:
            emitter.require_running()
            emitter.kill()

    def _drain(self) -> None:
        deadline = monotonic() + DRAIN_WITHIN
        self._look()
        while (waiting := self._count_waiting()) and monotonic() < deadline:
            self._look()
        self._stage.books.undrained += waiting

    def _look(self) -> None:
        sleep(LOOK_EVERY)
        for thread in self._threads:
            if thread.done():
                thread.result()
        operations.reactivate_disabled(self._stage)
        if monotonic() > self._reported + PROGRESS_EVERY:
            self._reported = monotonic()
            with self._stage.holding_services():
                self._say(f"{witness.count_orders():,} events, {self._count_waiting():,} waiting")

    def _count_waiting(self) -> int:
        return witness.count_waiting([poller.subscription for poller in self._stage.cast.pollers])

    def _say(self, text: str) -> None:
        print(f"{monotonic() - self._started:6.1f} s  {text}\n", end="", flush=True)


def soak(options: Options) -> Books:
    with set_stage(options.seed, options.events / options.seconds, options.rounds) as stage:
        Soak(stage, options).run()
        books = stage.books
        witness.testify(books)
    books.faults += workers.recyclings()
    ids = {member.name: member.id for member in stage.cast.members}
    for note in current_site().notes("arrivals"):
        books.arrivals.append(Arrival(ids[note["path"].split("/")[1]], "push", **note))
    for poller in stage.cast.pollers:
        books.arrivals += poller.arrivals
    return books


def _poll(poller: Poller) -> None:
    while not called_off.wait(POLL_EVERY):
        poller.poll()
