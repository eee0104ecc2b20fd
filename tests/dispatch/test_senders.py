from contextlib import closing
from threading import Barrier, Event, Semaphore

from django_webhooks.dispatch.senders import Senders

PATIENCE = 30


def test_every_job_runs_once():
    ran, ended = [], Semaphore(0)

    def work(number):
        ran.append(number)
        ended.release()

    with closing(Senders(work)) as senders:
        for start in range(0, 5000, 100):
            senders.submit(range(start, start + 100))
            assert all(ended.acquire(timeout=PATIENCE) for _ in range(100))
    assert sorted(ran) == list(range(5000))


def test_jobs_that_hang_among_brief_ones_hold_up_nothing():
    hanging, last = Barrier(21, timeout=PATIENCE), Event()
    jobs = [*[lambda: None] * 200, hanging.wait] * 20
    with closing(Senders(lambda job: job())) as senders:
        senders.submit([*jobs, last.set])
        assert last.wait(PATIENCE)
        hanging.wait()
