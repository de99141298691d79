"""The hidden folder, on the file systems of clusters."""

import errno
import fcntl
import os
import uuid
from pathlib import Path

import pytest

from gpfdask import InputError, Pipeline, Process
from gpfdask.engine.checkpoints import Checkpoint
from gpfdask.engine.workspace import Workspace


@pytest.mark.filterwarnings("ignore:flock not supported")
def test_runs_keep_each_other_out_without_flock(tmp_path, monkeypatch):
    def as_lustre_may(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(fcntl, "flock", as_lustre_may)
    refusal = pytest.raises(InputError, match=r"If none is, remove .*/\.gpfdask/lock")
    with Workspace(tmp_path).claimed(None):
        monkeypatch.setattr("gpfdask.engine.workspace._locked_here", set())  # as another program
        with refusal, Workspace(tmp_path).claimed(None):
            pass
    assert not list(tmp_path.iterdir())


def test_nothing_is_left_where_an_open_file_holds_its_folder(tmp_path, monkeypatch):
    workspace, flock, rmdir, held = Workspace(tmp_path), fcntl.flock, os.rmdir, []

    def noting_flock(descriptor, operation):
        held.append(operation != fcntl.LOCK_UN)
        flock(descriptor, operation)

    def as_nfs_does(path, **options):
        if held[-1] and os.fspath(path) == str(workspace.hidden):
            raise OSError(errno.ENOTEMPTY, "Directory not empty")
        rmdir(path, **options)

    monkeypatch.setattr(fcntl, "flock", noting_flock)
    monkeypatch.setattr(os, "rmdir", as_nfs_does)
    with workspace.claimed(None):
        pass
    assert not list(tmp_path.iterdir())


@pytest.fixture
def remapped(monkeypatch):
    """All files seem to be another user's, as on a mount that remaps owners."""
    other = os.getuid() + 1
    monkeypatch.setattr(os, "getuid", lambda: other)


def test_a_mount_that_remaps_owners_is_accepted(tmp_path, remapped):
    with Workspace(tmp_path).claimed(None):
        pass
    assert not list(tmp_path.iterdir())


def test_another_users_hidden_folder_is_refused(tmp_path, monkeypatch):
    def stat(path, real=Path.stat, **options):
        status = list(real(path, **options))
        status[4] += path.name == ".gpfdask"  # the owner
        return os.stat_result(status)

    monkeypatch.setattr(Path, "stat", stat)
    with pytest.raises(InputError, match="is another user's"), Workspace(tmp_path).claimed(None):
        pass


class Recalling(Process):
    def run(self, run):
        self.checkpoint = run.checkpoint("step", {})
        self.found = self.checkpoint.recall("value", uuid.uuid4)


@pytest.fixture
def resume(client, tmp_path, monkeypatch):
    """Runs a step that keeps a new value unless it finds one, in a folder that is open to all."""
    monkeypatch.setenv("GPFDASK_CACHE", str(tmp_path / "cache"))

    def resume():
        (hidden := tmp_path / "out" / ".gpfdask").mkdir(parents=True, exist_ok=True)
        hidden.chmod(0o777)
        step = (pipeline := Pipeline()).add_process(Recalling("step", [], []))
        pipeline.workspace = Workspace(hidden.parent, keeps_checkpoints=True)
        step.notes = pipeline.run(client).notes
        return step

    return resume


def test_where_others_can_write_only_signed_checkpoints_are_opened(resume):
    first = resume()
    assert resume().found == first.found and not first.notes
    folder = first.checkpoint.folder
    for stranger in Checkpoint(folder), Checkpoint(folder, bytes(32)):
        stranger.keep("value", "a stranger's")
        assert isinstance(resume().found, uuid.UUID)
    first.checkpoint.keep("other", "ours, under another name")
    (folder / "other.kept").replace(folder / "value.kept")
    assert isinstance(resume().found, uuid.UUID)


def test_a_key_that_others_can_read_is_not_used(resume, tmp_path):
    first = resume()
    (key,) = (tmp_path / "cache").glob("*.key")
    key.chmod(0o644)
    second = resume()
    assert second.found != first.found and "cannot be resumed" in second.notes[0]
