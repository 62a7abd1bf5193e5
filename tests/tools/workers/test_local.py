import os
import time

from tabthink.tools.workers.local import Processes


def test_a_worker_is_kept_though_it_grows_as_if_by_importing_torch():
    def grow():
        os.held = b"x" * 350_000_000
        time.sleep(1.1)  # Loky looks at most once a second.
        return os.getpid()

    workers = Processes(1)
    try:
        pids = [workers.submit(task).result() for task in (os.getpid, grow, os.getpid)]
    finally:
        workers.close()
    assert len(set(pids)) == 1
