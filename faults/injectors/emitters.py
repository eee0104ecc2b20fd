"""Faults of the processes that emit."""

from random import Random
from time import time

from faults.injectors.workers import sabotage
from faults.ledger.records import Fault
from faults.stage import Stage


def kill_emitter(stage: Stage, random: Random) -> Fault:
    emitter, start = random.choice(stage.emitters), time()
    emitter.require_running()
    emitter.kill()
    emitter.start()
    return Fault("kill -9 of an emitter", start, time())


def kill_after_save(stage: Stage, random: Random) -> Fault:
    emitter, start = random.choice(stage.emitters), time()
    sabotage("die-after-save", emitter.pid)
    emitter.wait_for_exit()
    emitter.start()
    return Fault("emitter killed between save and event", start, time())
