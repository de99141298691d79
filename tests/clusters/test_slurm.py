"""The pipeline on a real SLURM of three nodes, each with its own address and local disk."""

import contextlib
import os
import socket
from collections import Counter
from pathlib import Path

import dask
import pytest

import gpfdask as gpf
from gpfdask.clusters.workers import on_each_worker
from tests.clusters.nodes import Node, jobs, running_slurm, wait_until
from tests.support import bam_records, cli, tool, vcf_records

pytestmark = pytest.mark.full

SITE = {"interface": "fabric", "local_directory": "$TMPDIR"}
JOB = SITE | {"cores": 1, "memory": "2GB"}
SMALL_TASKS = {"chunk_bases": 100_000, "partition_length": 5000}
IMPATIENT = {"distributed.scheduler.worker-ttl": "15s"}


@pytest.fixture(scope="module")
def expected(sample, client, tmp_path_factory):
    germline(sample, folder := tmp_path_factory.mktemp("local")).run(client)
    assert all(len(own) > 50 for own in records(folder))
    return records(folder)


@pytest.fixture(scope="module")
def local_disk(expected):
    with running_slurm() as path:
        yield path


@pytest.fixture(autouse=True)
def _idle_cluster(local_disk, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # for the jobs' logs
    wait_until(lambda: tool("sinfo", "--noheader", "--format=%t") == "idle\n")


def germline(sample, output, **settings):
    reads = sample.reference, sample.first, sample.second
    outputs = {"output": output, "gvcf": True, "keep": "bam"}
    return gpf.germline(*reads, known_sites=sample.known_sites, **outputs, **settings)


def records(folder):
    (gvcf,), (bam,) = folder.glob("*.g.vcf.gz"), folder.glob("*.bam")
    return vcf_records(folder / "variants.vcf.gz"), vcf_records(gvcf), bam_records(bam)


@contextlib.contextmanager
def in_demand(client):
    """Tasks that no worker can take make the cluster ask for all its jobs."""
    wishes = client.map(abs, range(100), resources={"unobtainable": 1}, pure=False)
    yield
    client.cancel(wishes)


@contextlib.contextmanager
def three_nodes():
    with dask.config.set(IMPATIENT):
        client = gpf.batch_client("slurm", 3, **JOB)
    with client, in_demand(client):
        client.wait_for_workers(3, timeout=180)
        yield client


def test_three_nodes_give_the_records_of_one(local_disk, sample, expected, tmp_path):
    def look_around(dask_worker):
        (local_disk / socket.gethostname()).touch()
        assert Path(dask_worker.local_directory).is_relative_to(local_disk)
        return [path.name for path in local_disk.glob("node?")]

    with three_nodes() as client:
        seen = client.run(look_around)
        record = germline(sample, tmp_path / "out", **SMALL_TASKS).run(client)
    hosts = {address.rpartition(":")[0]: files for address, files in seen.items()}
    assert hosts == {f"tls://10.77.0.{n}": [f"node{n}"] for n in (1, 2, 3)}
    assert records(tmp_path / "out") == expected
    assert record.tasks.worker.nunique() == 3 and record.tasks.fetch.sum() > 0


@pytest.mark.parametrize(
    ("fault", "step", "comes_back"),
    [
        (Node.frozen, "align", False),
        (Node.frozen, "recalibrate", True),
        (Node.dropping_packets, "realign", False),
        (Node.unplugged, "align", True),
    ],
)
def test_a_node_may_fail_mid_run(fault, step, comes_back, sample, expected, tmp_path, caplog):
    lost = {}

    def strike(name, done, total):
        if not lost and name.startswith(step) and done > total // 3 and total > 10:
            held = client.has_what()
            lost["worker"] = worker = max(held, key=lambda worker: len(held[worker]))
            node = Node(hosts[worker])
            (lost["job"],) = jobs("running", f"--nodelist={node.name}")
            failure.enter_context(fault(node))
            if comes_back:  # too late, and into a run that goes on
                wait_until(lambda: jobs("pending"))
                failure.close()
                client.wait_for_workers(3, timeout=180)

    with contextlib.ExitStack() as failure, three_nodes() as client:
        hosts = on_each_worker(client, socket.gethostname)
        record = germline(sample, tmp_path / "out", **SMALL_TASKS).run(client, progress=strike)
        assert lost["worker"] not in client.nthreads()
        wait_until(lambda: len(jobs("pending,running")) == 3 and lost["job"] not in jobs("running"))
    assert records(tmp_path / "out") == expected
    assert f"Job {lost['job']} has died, or no longer answers" in caplog.text
    is_late = step == "recalibrate"  # the others may have done the rest before the new job is there
    assert record.tasks.worker.nunique() in {3 + comes_back, 3 + (comes_back and not is_late)}
    repeats = Counter(zip(record.tasks.step, record.tasks.group, record.tasks.number, strict=True))
    assert any(count > 1 for (_, group, _), count in repeats.items() if group.startswith("align"))
    assert not list((tmp_path / "out").glob(".*"))


def test_a_node_may_freeze_before_the_run(sample, expected, tmp_path):
    """Then it is first missed by a call to every worker, rather than by a task."""
    with contextlib.ExitStack() as failure, three_nodes() as client:
        on_each_worker(client, os.getpid)
        failure.enter_context(Node("node2").frozen())
        record = germline(sample, tmp_path / "out").run(client)
    assert records(tmp_path / "out") == expected and record.tasks.worker.nunique() == 2


def test_nothing_waits_for_ever_on_data_that_a_frozen_node_holds():
    with contextlib.ExitStack() as failure, three_nodes() as client:
        (holder, host), (other, _), _ = on_each_worker(client, socket.gethostname).items()
        early, late = (
            client.submit(socket.gethostname, workers=holder, allow_other_workers=True, pure=False)
            for _ in range(2)
        )
        # Connections that are open already have no time limit of their own.
        assert client.submit(str, early, workers=other).result() == late.result() == host
        failure.enter_context(Node(host).frozen())
        fetched = client.submit(str, late, workers=other)
        assert host != late.result(timeout=120) == fetched.result(timeout=120)


def test_a_client_closes_while_a_node_is_frozen():
    with contextlib.ExitStack() as failure:
        with gpf.batch_client("slurm", 1, **JOB) as client:
            client.wait_for_workers(1, timeout=180)
            (host,) = on_each_worker(client, socket.gethostname).values()
            failure.enter_context(Node(host).frozen())
        assert not jobs("pending,running")


def test_the_command_runs_in_jobs_and_cancels_them(sample, expected, tmp_path):
    reads = "-r", sample.reference, "-1", sample.first, "-2", sample.second
    flags = "--cluster=slurm", "--jobs=3", "--cores=2", "--memory=3GB", "-o", "out"
    outputs = "--known-sites", sample.known_sites, "--gvcf", "--keep-bam"
    site = {f"DASK_JOBQUEUE__SLURM__{name.upper()}": value for name, value in SITE.items()}
    earlier = set(jobs("all"))
    done = cli("run", *reads, *outputs, *flags, env=os.environ | site)
    assert records(tmp_path / "out") == expected
    assert "core-hours" in done.stderr
    assert set(jobs("all")) - earlier and not jobs("pending,running")


def test_jobs_that_cannot_start_end_the_run(sample, tmp_path):
    reads = "-r", sample.reference, "-1", sample.first, "-o", "out"
    site = {
        "DASK_JOBQUEUE__SLURM__PYTHON": "/no/python",
        "DASK_JOBQUEUE__SLURM__INTERFACE": "fabric",
    }
    flags = "--cluster=slurm", "--cores=1", "--memory=2GB"
    done = cli("run", *reads, *flags, env=os.environ | site, status=1)
    assert "3 jobs in a row gave no worker" in done.stderr and "Traceback" not in done.stderr
    assert done.stderr.count("/no/python: No such file") == 3
    assert all(str(log) in done.stderr for log in tmp_path.glob("slurm-*.out"))
    assert not jobs("pending,running")


def test_a_run_outlives_the_walltime(sample, expected, tmp_path, caplog):
    options = SITE | {"cores": 2, "processes": 2, "memory": "3GB", "log_directory": str(tmp_path)}
    with gpf.batch_client("slurm", 1, walltime="00:01:00", **options) as client:

        def outlast_the_first_job(step, done, total):
            if step == "markdup" and done == total:
                wait_until(lambda: first not in jobs("running"))

        (first,) = jobs("pending,running")
        record = germline(sample, tmp_path / "out").run(client, progress=outlast_the_first_job)
    assert records(tmp_path / "out") == expected
    assert first in jobs("completed") and not jobs("pending,running,timeout")
    assert record.tasks.worker.nunique() > 2 and "has died" not in caplog.text
