"""The processes that compile beside a first run, their list, and the pruning of the cache."""

import errno
import fcntl
import json
import os
import subprocess
import sys
import time

import numba
import psutil
import pytest
from distributed import Client

import gpfdask as gpf
from gpfdask.clusters.capacity import WorkerSize
from gpfdask.clusters.compilers import compiling_ahead, compiling_here, spare_processes
from gpfdask.jit import ahead
from gpfdask.jit.cache import spelled
from gpfdask.jit.listed import LIST, Listed, listed, missing, numba_type
from tests.support import ROOT

GB = 10**9


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("GPFDASK_CACHE", str(tmp_path))
    return tmp_path


def compilers():
    children = psutil.Process().children()
    return [one for one in children if one.status() != "zombie" and ahead.__name__ in one.cmdline()]


def test_the_list_has_just_the_kernels_that_runs_call(tmp_path):
    command = [sys.executable, "-m", "tests.list_kernels", tmp_path / "list"]
    subprocess.run(command, cwd=ROOT, check=True)
    called, kept = (set(path.read_text().splitlines()) for path in (tmp_path / "list", LIST))
    differing = sorted({json.loads(line)[1] for line in called ^ kept})
    assert not differing, "run python -m tests.list_kernels"


def test_the_listed_types_can_be_made_again():
    for kernel in listed():
        assert spelled(tuple(map(numba_type, kernel.arguments))) == kernel.arguments


@pytest.mark.full
def test_a_process_compiles_a_pipelines_kernels_and_ends_with_its_parent(cache):
    wanted = missing("genotype")
    assert wanted and ahead.start("run", "genotype", 1) == 1
    (process,) = ahead._started["run"]
    try:
        while missing("genotype"):
            assert process.poll() is None
            time.sleep(0.05)
        process.stdin.close()  # as the parent's death would
        assert process.wait(60) == 0
    finally:
        ahead.stop("run")
    assert all(kernel.path.stat().st_size for kernel in wanted)
    assert ahead.start("next", "genotype", 1) == 0


def test_compilers_end_with_a_run_that_fails_on_either_kind_of_cluster(cache):
    with gpf.local_client(cores=2, memory="2GB") as local, Client(local.scheduler.address) as other:
        for client in (local, other):
            with pytest.raises(ZeroDivisionError), compiling_ahead(client, "germline", 0):
                with compiling_ahead(client, "call", 0):  # a second run finds the core taken
                    assert len(compilers()) == 1
                raise ZeroDivisionError
            assert not compilers()


def test_none_starts_where_the_cache_cannot_be_written(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("GPFDASK_CACHE", str(tmp_path / "file"))
    assert ahead.start("run", "germline", 2) == 0


def test_numbas_switch_is_named_if_kernels_are_to_be_compiled(cache, monkeypatch):
    monkeypatch.setattr(numba.config, "DISABLE_JIT", 1)
    with pytest.raises(gpf.InputError, match="NUMBA_DISABLE_JIT"), compiling_here("call", [], 0):
        pass


HOLDER = "import filelock, sys; (lock := filelock.SoftFileLock(sys.argv[1])).acquire(); input('!')"


@pytest.mark.filterwarnings("ignore:flock not supported")
def test_a_stopped_compiler_leaves_no_lock_where_there_is_no_flock(cache, monkeypatch):
    def flock(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(fcntl, "flock", flock)
    locks = [kernel.path.with_suffix(".lock") for kernel in listed()[:2]]
    for run, lock in zip(("ended", "going"), locks, strict=True):
        lock.parent.mkdir(parents=True, exist_ok=True)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        ahead._started[run] = [subprocess.Popen([sys.executable, "-c", HOLDER, lock], **pipes)]
        assert ahead._started[run][0].stdout.read(1) == b"!"
    ahead.stop("ended")
    left = [lock.exists() for lock in locks]
    ahead.stop("going")
    assert left == [False, True]


def test_a_kernel_that_is_gone_is_not_tried_again(cache):
    gone = Listed("gpfdask.simd", "gone", ["germline"], ["int64"])
    ahead._compile(gone)
    assert gone.path.read_bytes() == b""


@pytest.mark.parametrize(
    ("workers", "reserved", "expected"),
    [
        ([(64 * GB, 1)], 0, 0),
        ([(64 * GB, 4), (64 * GB, 4)], 0, 7),
        ([(1.74 * GB, 4)], 0, 0),
        ([(1.76 * GB, 4)], 0, 1),
        ([(8 * GB, 4)], 7 * GB, 0),
        ([(0, 4)], 7 * GB, 3),
    ],
)
def test_compilers_keep_within_the_cores_and_the_memory(workers, reserved, expected):
    assert spare_processes([WorkerSize(*worker) for worker in workers], reserved) == expected


def test_only_kernels_that_have_gone_unused_for_a_month_are_pruned(cache):
    ages = {"0" * 16: 30.1, "1" * 16: 29.9, "not a fingerprint": 100}
    ages[listed()[0].path.parent.name] = 100  # of this version
    for name, days in ages.items():
        (folder := cache / "kernels" / name).mkdir(parents=True)
        (folder / "kernel.nbc").touch()
        os.utime(folder, (when := time.time() - days * 24 * 3600, when))
    ahead.start("run", "germline", 0)
    assert [(cache / "kernels" / name).exists() for name in ages] == [False, True, True, True]
