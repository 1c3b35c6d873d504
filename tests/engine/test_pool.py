"""The worker pool."""

import threading

from spider.engine.pool import WorkerPool


def test_workers_run_side_by_side_and_outlive_an_error():
    errors, together = [], threading.Barrier(4)
    pool = WorkerPool("worker", 3, errors.append)
    pool.submit("bad", lambda: 1 / 0)
    for _ in range(3):
        pool.submit("good", together.wait)
    together.wait(timeout=30)
    pool.close()
    assert [type(error) for error in errors] == [ZeroDivisionError]
