"""Where tasks run, and what happens when they are killed."""

import os
import shutil
import time

import psutil
import pytest

import gpfdask as gpf
from tests.blast.sequences import text, theirs, write


@pytest.fixture
def wrapped(tmp_path, monkeypatch):
    """Put some lines of shell before a program. `once` succeeds in only the first of its runs."""

    def wrap(lines, program="blastp"):
        once = f"once() {{ mkdir '{tmp_path}/once' 2> /dev/null; }}"
        script = f'#!/bin/sh\n{once}\n{lines}\nexec {shutil.which(program)} "$@"\n'
        (tmp_path / program).write_text(script)
        (tmp_path / program).chmod(0o755)
        monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)

    return wrap


def blastp(small, **settings):
    pipeline = gpf.Pipeline()
    pipeline.add_process(gpf.BlastProcess("hits", "blastp", *small.searches["blastp"], **settings))
    return pipeline


def test_a_killed_blast_is_run_again(client, small, wrapped, tmp_path):
    expected = theirs("blastp", *small.searches["blastp"])
    wrapped("once && echo half of an archive && kill -KILL $$")
    blastp(small, parts=3, out=tmp_path / "hits.tsv").run(client)
    assert (tmp_path / "once").exists()
    assert (tmp_path / "hits.tsv").read_text() == expected


def test_a_blast_that_always_dies_leaves_no_output(client, small, wrapped, tmp_path):
    wrapped("kill -KILL $$")
    with pytest.raises(gpf.WorkerLostError, match="blastp died 3 times"):
        blastp(small, parts=3, out=tmp_path / "out/hits.tsv").run(client)
    assert not (tmp_path / "out").exists()


def test_every_program_is_told_to_stay_offline(client, small, wrapped, tmp_path, monkeypatch):
    programs = {"blastp", "blast_formatter", "blastdbcmd", "makeblastdb"}
    settings = "$BLAST_USAGE_REPORT $NCBI_CONFIG__BLAST__DATA_LOADERS"
    for program in programs:
        wrapped(f"echo {program} {settings} >> '{tmp_path}/log'", program)
    monkeypatch.delenv("BLAST_USAGE_REPORT")
    monkeypatch.delenv("NCBI_CONFIG__BLAST__DATA_LOADERS")
    fasta = write(tmp_path / "db.fa", small.proteins[:5])
    gpf.blast.search("blastp", fasta, fasta, client=client)
    seen = set((tmp_path / "log").read_text().splitlines())
    assert seen == {f"{program} false none" for program in programs}


def test_a_batch_size_of_the_shell_does_not_reach_blast(
    client, small, wrapped, tmp_path, monkeypatch
):
    wrapped(f"echo ${{BATCH_SIZE-unset}} >> '{tmp_path}/log'")
    monkeypatch.setenv("BATCH_SIZE", "32")
    blastp(small, parts=1).run(client)
    assert set((tmp_path / "log").read_text().split()) == {"unset"}


def test_cancelling_ends_blast(client, small, wrapped, tmp_path):
    wrapped(f"echo $$ > '{tmp_path}/new' && mv '{tmp_path}/new' '{tmp_path}/pid'; exec sleep 100")
    handle = blastp(small, parts=1).start(client)
    while not (tmp_path / "pid").exists() and not handle.is_done:
        time.sleep(0.02)
    pid = int((tmp_path / "pid").read_text())
    handle.cancel()
    deadline = time.monotonic() + 30
    while psutil.pid_exists(pid):
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_parts_stay_on_their_workers_and_outlive_them(small, wrapped, tmp_path):
    expected = theirs("blastp", *small.searches["blastp"])
    log, order = tmp_path / "log", tmp_path / "kill"
    wrapped(
        f"echo $(grep FIRST_OID part.pal) $PPID >> '{log}'\n"
        f"[ -e '{order}' ] && grep -qx 'FIRST_OID 1' part.pal && once && kill -KILL $PPID && exit"
    )
    with gpf.local_client(cores=2, processes=2) as client:
        for _ in range(4):
            blastp(small, parts=2).run(client)
        places = {tuple(line.split()[1:]) for line in log.read_text().splitlines()}
        assert len(places) == len(dict(places)) == len({worker for _, worker in places}) == 2

        order.touch()
        (pipeline := blastp(small, parts=6)).run(client)
        assert (tmp_path / "once").exists()
        assert text(pipeline["hits"].value) == expected
