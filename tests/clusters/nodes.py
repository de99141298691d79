"""A SLURM of three nodes in network namespaces, and the ways in which a node can fail."""

import contextlib
import ctypes
import os
import shutil
import signal
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.support import ROOT, missing, tool

PREFIX = f"gpfdask-{os.getpid()}"
DROP_ALL = """table inet cut {
    chain in { type filter hook input priority 0; iif fabric drop; }
    chain out { type filter hook postrouting priority 0; oif fabric drop; }
}"""


@contextlib.contextmanager
def running_slurm():
    """Meanwhile this thread, and all that it starts, is on the head. Yields the path of TMPDIR."""
    if not (all(map(shutil.which, ["sbatch", "munge", "ip", "nft"])) and os.getuid() == 0):
        missing("slurm-wlm, munge, iproute2, nftables and root")
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        Path(folder).chmod(0o755)  # munge insists
        patch.setenv("SLURM_CONF", f"{folder}/slurm.conf")
        patch.setenv("TMPDIR", local := f"{folder}/local")
        patch.setattr(tempfile, "tempdir", local)
        command = ROOT / "tests/slurm.sh", folder, PREFIX
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as daemons:
            assert daemons.stdout.readline() == b"ready\n"
            with _in_namespace(Path(f"/run/netns/{PREFIX}-head")):
                yield Path(local)


@contextlib.contextmanager
def _in_namespace(path):
    setns = ctypes.CDLL(None).setns
    with Path("/proc/thread-self/ns/net").open() as home, path.open() as other:
        assert setns(other.fileno(), 0) == 0
        try:
            yield
        finally:
            assert setns(home.fileno(), 0) == 0


def jobs(states, *filters):
    return tool("squeue", "--noheader", "--format=%i", f"--states={states}", *filters).split()


def wait_until(is_so, seconds=180):
    deadline = time.monotonic() + seconds
    while not is_so():
        assert time.monotonic() < deadline
        time.sleep(0.5)


@dataclass(frozen=True)
class Node:
    name: str

    @contextlib.contextmanager
    def frozen(self):
        """SLURM's daemons too, which would otherwise wake a job to end it."""
        self._signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._signal(signal.SIGCONT)

    @contextlib.contextmanager
    def unplugged(self):
        self._run("ip", "link", "set", "fabric", "down")
        try:
            yield
        finally:
            self._run("ip", "link", "set", "fabric", "up")

    @contextlib.contextmanager
    def dropping_packets(self):
        self._run("nft", DROP_ALL)
        try:
            yield
        finally:
            self._run("nft", "delete table inet cut")

    def _signal(self, number):
        for pid in tool("ip", "netns", "pids", f"{PREFIX}-{self.name}").split():
            with contextlib.suppress(ProcessLookupError):
                os.kill(int(pid), number)

    def _run(self, *command):
        tool("ip", "netns", "exec", f"{PREFIX}-{self.name}", *command)
