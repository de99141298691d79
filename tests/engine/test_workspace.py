"""The hidden folder, on the file systems of clusters."""

import errno
import fcntl
import os

import pytest

from gpfdask import InputError
from gpfdask.engine.workspace import Workspace


@pytest.mark.filterwarnings("ignore:flock not supported")
def test_runs_keep_each_other_out_without_flock(tmp_path, monkeypatch):
    def as_lustre_may(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(fcntl, "flock", as_lustre_may)
    refusal = pytest.raises(InputError, match=r"If none is, remove .*/\.gpfdask/lock")
    with Workspace(tmp_path).claimed(None), refusal, Workspace(tmp_path).claimed(None):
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
