"""A local cluster has no port that takes work from a stranger, or shows a run to one."""

import ctypes
import http.client
import os
import signal
import subprocess
import sys
from contextlib import closing, contextmanager

import dask
import psutil
import pytest
from distributed import Client, LocalCluster

import gpfdask as gpf
from tests.clusters.nodes import wait_until

HOLD_A_CLUSTER = """
import sys, gpfdask
with gpfdask.local_client(cores=2, processes=int(sys.argv[1])) as client:
    held = client.submit(str, "private")
    held.result()
    nannies = [worker["nanny"] for worker in client.scheduler_info()["workers"].values()]
    print(client.scheduler.address, *client.nthreads(), *filter(None, nannies), flush=True)
    sys.stdin.read()
"""
DASK_PAGES = "/", "/status", "/health", "/metrics", "/json/counts.json", "/info/main/workers.html"


@contextmanager
def cluster_process(processes):
    """Yield the addresses at which it takes work, and all that its processes listen on."""
    command = [sys.executable, "-c", HOLD_A_CLUSTER, str(processes)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as own:
        addresses = own.stdout.readline().split()
        root = psutil.Process(own.pid)
        sockets = [s for p in (root, *root.children(recursive=True)) for s in p.net_connections()]
        yield addresses, [s.laddr for s in sockets if s.status == psutil.CONN_LISTEN]
    assert own.returncode == 0


def status_of(address, page):
    with closing(http.client.HTTPConnection(*address, timeout=30)) as connection:
        connection.request("GET", page)
        return connection.getresponse().status


@pytest.mark.parametrize(("processes", "protocol"), [(1, "inproc"), (2, "tls")])
def test_no_door_is_open(processes, protocol):
    with cluster_process(processes) as (addresses, listening):
        assert {address.split("://")[0] for address in addresses} == {protocol}
        assert {address.ip for address in listening} == {"127.0.0.1"}
        plain = [one for one in listening if f"tls://{one.ip}:{one.port}" not in addresses]
        assert {status_of(address, page) for address in plain for page in DASK_PAGES} == {404}


def test_a_worker_outlasts_a_long_hold_on_the_gil():
    """As after Ctrl-Z. Dask allows five seconds at least, whatever its setting."""
    impatient = dask.config.set({"distributed.scheduler.worker-ttl": "1s"})
    with impatient, gpf.local_client(cores=1) as client:
        ctypes.PyDLL(None).sleep(6)
        assert client.submit(abs, -1).result(timeout=20) == 1


def test_a_worker_may_take_long_to_come_back():
    impatient = dask.config.set({"distributed.deploy.lost-worker-timeout": "1ms"})
    with impatient, gpf.local_client(cores=2, processes=2) as client:
        (first, pid), _ = client.run(os.getpid).items()
        os.kill(pid, signal.SIGKILL)
        wait_until(lambda: first not in (workers := client.nthreads()) and len(workers) == 2, 60)


class FindScratch(gpf.Process):
    def run(self, run):
        self.folder = run.scratch.parent


def test_a_run_stages_where_its_local_cluster_spills(tmp_path):
    (pipeline := gpf.Pipeline()).add_process(process := FindScratch("find", [], []))
    for name in ("ours", "dask's", "given"):
        (tmp_path / name).mkdir()
    with gpf.local_client(cores=1, scratch=tmp_path / "ours") as client:
        pipeline.run(client)
        assert process.folder == tmp_path / "ours"
        pipeline.run(client, scratch=tmp_path / "given")
        assert process.folder == tmp_path / "given"
    options = {"processes": False, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(local_directory=tmp_path / "dask's", **options) as own, Client(own) as client:
        pipeline.run(client)
        assert process.folder == tmp_path / "dask's"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cores": 1, "processes": 2}, "1 cores cannot be divided among 2 processes"),
        ({"memory": "plenty"}, "'plenty' is not a usable amount of memory"),
        ({"memory": "8"}, "'8' is not a usable amount of memory, such as 8GB"),
        ({"scratch": "no/such/folder"}, "the scratch folder must exist"),
    ],
)
def test_bad_settings_are_refused(options, message):
    with pytest.raises(gpf.InputError, match=message):
        gpf.local_client(**options)
