"""Faults of the processes that emit."""

from random import Random
from time import time

from faults.checker.records import Fault
from faults.injectors.clusters import inject
from faults.system import System


def kill_emitter(system: System, random: Random) -> Fault:
    emitter, start = random.choice(system.emitters), time()
    emitter.require_running()
    emitter.kill()
    emitter.start()
    return Fault("kill -9 of an emitter", start, time())


def kill_before_event(system: System, random: Random) -> Fault:
    emitter, start = random.choice(system.emitters), time()
    inject("die-before-event", emitter.pid)
    emitter.wait_for_exit()
    emitter.start()
    return Fault("emitter killed between save and event", start, time())
