"""One run: emit under faults, let the queue drain, resend what failed, collect the records."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from random import Random
from time import monotonic, time

from faults import observations
from faults.checker.records import Arrival, Records
from faults.environment import environment
from faults.injectors import operations
from faults.options import Options
from faults.plan import Injector, plan_tracks
from faults.servers.poller import Poller
from faults.servers.waiting import SetupError, cancelled, sleep
from faults.system import System, start_system

# In seconds.
POLL_EVERY = 1.0
MONITOR_EVERY = 1.0
PROGRESS_EVERY = 15
DRAIN_WITHIN = 90
OVERTIME = 300


class Soak:
    def __init__(self, system: System, options: Options) -> None:
        self._system, self._options = system, options
        self._started = self._reported = monotonic()
        self._threads: list[Future[None]] = []

    def run(self) -> None:
        system, seed = self._system, self._options.seed
        tracks = plan_tracks(system, Random(seed), self._options.rounds)
        self._print(f"emitting; the Unix time is {time():.2f}")
        with ThreadPoolExecutor(len(tracks) + len(system.customers.pollers)) as pool:
            try:
                injecting = [
                    pool.submit(self._inject, injectors, Random(f"{seed}.{name}"))
                    for name, injectors in tracks.items()
                ]
                self._threads = injecting + [
                    pool.submit(_poll, one) for one in system.customers.pollers
                ]
                if self._options.plant_loss:
                    self._print(f"deleted the delivery of order {operations.plant_loss(system)}")
                self._emit_until(lambda: all(track.done() for track in injecting))
                self._drain()
                system.records.given_up = observations.given_up()
                self._print(
                    f"resending {len(system.records.given_up)} failed or cleared deliveries"
                )
                operations.resend_given_up(system)
                self._drain()
            finally:
                cancelled.set()

    def _inject(self, injectors: Sequence[Injector], random: Random) -> None:
        slot = self._options.seconds / len(injectors)
        for index, injector in enumerate(injectors):
            sleep(self._started + (index + random.uniform(0.1, 0.6)) * slot - monotonic())
            fault = injector(self._system, random)
            self._system.records.faults.append(fault)
            environment().log("faults", fault=[*fault[:3], sorted(fault.interrupted)])
            self._print(fault.kind)

    def _emit_until(self, faults_are_over: Callable[[], bool]) -> None:
        deadline = self._started + self._options.seconds + OVERTIME
        while not (faults_are_over() and observations.count_orders() >= self._options.events):
            if monotonic() > deadline:
                raise SetupError(f"The run is {OVERTIME} s over its time.")
            self._monitor()
        for emitter in self._system.emitters:
            emitter.require_running()
            emitter.kill()

    def _drain(self) -> None:
        deadline = monotonic() + DRAIN_WITHIN
        self._monitor()
        while (waiting := self._count_waiting()) and monotonic() < deadline:
            self._monitor()
        self._system.records.undrained += waiting

    def _monitor(self) -> None:
        sleep(MONITOR_EVERY)
        for thread in self._threads:
            if thread.done():
                thread.result()
        operations.reactivate_disabled(self._system)
        if monotonic() > self._reported + PROGRESS_EVERY:
            self._reported = monotonic()
            with self._system.services_locked():
                self._print(
                    f"{observations.count_orders():,} events, {self._count_waiting():,} waiting"
                )

    def _count_waiting(self) -> int:
        return observations.count_waiting(
            [poller.subscription for poller in self._system.customers.pollers]
        )

    def _print(self, text: str) -> None:
        print(f"{monotonic() - self._started:6.1f} s  {text}\n", end="", flush=True)


def soak(options: Options) -> Records:
    with start_system(options.seed, options.events / options.seconds, options.rounds) as system:
        Soak(system, options).run()
        records = system.records
        observations.collect(records)
    ids = {customer.name: customer.id for customer in system.customers.all}
    for entry in environment().read_log("arrivals"):
        records.arrivals.append(Arrival(ids[entry["path"].split("/")[1]], "push", **entry))
    for poller in system.customers.pollers:
        records.arrivals += poller.arrivals
    return records


def _poll(poller: Poller) -> None:
    while not cancelled.wait(POLL_EVERY):
        poller.poll()
