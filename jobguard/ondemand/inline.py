"""Runs a drain on the caller's thread, one attempt after another, for a test of real workloads."""

import threading

from jobguard.ondemand.attempt import Attempt
from jobguard.ondemand.drain import Drain, Drained
from jobguard.store.backend import Backend
from jobguard.store.queue import Queue, Result


def drain_inline(drain: Drain, backend: Backend) -> Drained:
    """It goes round the methods until none has a request due, since a workload may submit more."""
    queue, is_busy = Queue(backend), True
    while is_busy:
        is_busy = False
        for method, workload in drain.methods.items():
            lease = drain.take(queue, method)
            while lease:
                is_busy = True
                lease = drain.take(queue, method, _in_time(Attempt(lease, workload, lambda: backend)))
    return drain.close()


def _in_time(attempt: Attempt) -> Result:
    timer = threading.Timer(attempt.seconds_left() + 0.01, attempt.abort_if_late)
    timer.daemon = True
    timer.start()
    try:
        return attempt.run()
    finally:
        timer.cancel()
