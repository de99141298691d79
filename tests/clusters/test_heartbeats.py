import ctypes
import time

import gpfdask as gpf
from gpfdask.clusters.heartbeats import HeartbeatWatch
from tests.clusters.nodes import wait_until


def test_a_silent_worker_is_dropped_but_not_for_the_schedulers_own_pause():
    with gpf.local_client(cores=1) as client:
        client.register_plugin(HeartbeatWatch(3))
        ctypes.PyDLL(None).sleep(5)  # holds the GIL, so the scheduler stops as after Ctrl-Z
        time.sleep(2)
        assert client.nthreads()
        client.run(lambda dask_worker: dask_worker.periodic_callbacks["heartbeat"].stop())
        silenced = time.monotonic()
        wait_until(lambda: not client.nthreads(), 60)
        assert time.monotonic() - silenced > 2
