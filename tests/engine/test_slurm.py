"""The pipeline on a real SLURM of one node."""

import ipaddress
import os
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

import gpfdask as gpf
from tests.support import ROOT, cli, missing, tool, vcf_records

pytestmark = pytest.mark.full

ON_LOOPBACK = {
    "DASK_JOBQUEUE__SLURM__SCHEDULER_OPTIONS": "{'host': '127.0.0.1'}",
    "DASK_JOBQUEUE__SLURM__WORKER_EXTRA_ARGS": "['--host', '127.0.0.1']",
}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return str(server.getsockname()[1])


@pytest.fixture(scope="module")
def slurm():
    if not (shutil.which("sbatch") and shutil.which("munge") and os.getuid() == 0):
        missing("slurm-wlm, munge and root")
    # SLURM's daemons listen on whatever the host's name stands for.
    if not ipaddress.ip_address(socket.gethostbyname(socket.gethostname())).is_loopback:
        pytest.skip("the host's name is not on loopback")
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        Path(folder).chmod(0o755)  # munge insists
        patch.setenv("SLURM_CONF", f"{folder}/slurm.conf")
        command = ROOT / "tests/slurm.sh", folder, free_port(), free_port()
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as daemons:
            assert daemons.stdout.readline() == b"ready\n"
            yield


@pytest.fixture(scope="module")
def expected(sample, client, tmp_path_factory):
    germline(sample, folder := tmp_path_factory.mktemp("local")).run(client)
    return vcf_records(folder / "variants.vcf.gz")


def germline(sample, output):
    reads = sample.reference, sample.first, sample.second
    return gpf.germline(*reads, known_sites=sample.known_sites, output=output)


def jobs(states):
    return tool("squeue", "--noheader", "--format=%i", f"--states={states}").split()


def test_the_command_runs_in_jobs_and_cancels_them(slurm, sample, expected, tmp_path):
    reads = "-r", sample.reference, "-1", sample.first, "-2", sample.second
    flags = "--cluster=slurm", "--jobs=1", "--cores=2", "--memory=3GB", "-o", "out"
    known = "--known-sites", sample.known_sites
    done = cli("run", *reads, *known, *flags, cwd=tmp_path, env=os.environ | ON_LOOPBACK)
    assert vcf_records(tmp_path / "out/variants.vcf.gz") == expected
    assert "core-hours" in done.stderr
    assert jobs("all") and not jobs("pending,running")


def test_a_run_outlives_the_walltime(slurm, sample, expected, tmp_path):
    options = {"cores": 2, "processes": 2, "memory": "3GB", "log_directory": str(tmp_path)}
    options |= {
        "scheduler_options": {"host": "127.0.0.1"},
        "worker_extra_args": ["--host=127.0.0.1"],
    }
    with gpf.batch_client("slurm", 1, walltime="00:01:00", **options) as client:

        def outlast_the_first_job(step, done, total):
            if step == "markdup" and done == total:
                while first in jobs("running"):
                    time.sleep(1)

        (first,) = jobs("pending,running")
        record = germline(sample, tmp_path / "out").run(client, progress=outlast_the_first_job)
    assert vcf_records(tmp_path / "out/variants.vcf.gz") == expected
    assert first in jobs("completed") and not jobs("pending,running,timeout")
    assert record.tasks.worker.nunique() > 2
