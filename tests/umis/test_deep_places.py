"""How much of a deep place is kept for rare alleles, and within what memory."""

import threading

import numpy as np
import pytest

import gpfdask as gpf
from gpfdask.clusters.crowding import room_for
from gpfdask.partitions import downsampling
from gpfdask.partitions.downsampling import Downsampling
from gpfdask.reads.contigs import Contigs
from gpfdask.reads.genome import coordinate
from tests import sam

CONTIGS = Contigs(("c", "chrM"), np.array([100_000, 16_569]))


def kept(starts, contig=0, lowest=None, has_molecules=False):
    """Of the reads that start in consecutive cells."""
    cells = coordinate(np.full(len(starts), contig), 100 * np.arange(len(starts)))
    chosen = Downsampling.of(cells, np.array(starts), CONTIGS, lowest, has_molecules)
    return np.round(chosen.shares_of(cells) * starts).tolist()


def test_each_kind_of_call_keeps_what_it_needs():
    starts = [1200, 1201, 2501, 25_000, 25_001, 10**6]
    assert kept(starts) == [1200] + [300] * 5
    assert kept(starts, contig=1) == [1200, 1201] + [2500] * 4
    for deep in {"lowest": 0.001}, {"has_molecules": True}, {"contig": 1, "lowest": 0.001}:
        assert kept(starts, **deep) == [1200, 1201, 2501] + [25_000] * 3


def test_a_long_deep_stretch_is_bounded_as_a_whole():
    assert sum(kept([23_000] * 500, lowest=0.001)[100:270]) == 170 * 23_000
    assert sum(kept([10**6] * 500, lowest=0.001)[100:270]) == pytest.approx(4e6, rel=0.001)


def test_a_molecule_stays_or_goes_whole():
    """Its copies are clipped differently, so they lie in cells with different shares."""
    lines = ["@SQ SN:c LN:100000"]
    for molecule in range(200):
        for copy, (pos, cigar) in enumerate([(99, "9M"), (103, "4S5M"), (99, "9M")]):
            flag, tag = 1024 * (copy > 0), f"MI:Z:{molecule}/{'AAB'[copy]}"
            name, bases = f"r{molecule}.{copy}", "AAAAAAAAA FFFFFFFFF"
            lines.append(f"{name} {flag + 99} c {pos} 60 {cigar} = 297 0 {bases} MC:Z:9M {tag}")
            lines.append(f"{name} {flag + 147} c 297 60 9M = {pos} 0 {bases} MC:Z:{cigar} {tag}")
    cells, starts = np.array([0, 1, 100, 201, 300]), np.array([5, 90, 50, 70, 3]) * 10_000
    chosen = Downsampling.of(cells, starts, CONTIGS, None, True)
    is_kept = chosen.sampled(sam.parse("\n".join(lines))[1], CONTIGS).reshape(200, 6)
    assert (is_kept == is_kept[:, :1]).all()
    assert is_kept.mean() == pytest.approx(0.5, abs=0.1)


def test_reads_that_fit_no_worker_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("gpfdask.steps.repartitioner.BYTES_PER_READ", 100_000)
    reads = [f"r{number}\t0\tc\t5\t60\t1M\t*\t0\t0\tA\tF" for number in range(5000)]
    (tmp_path / "in.sam").write_text("\n".join(["@SQ\tSN:c\tLN:100", *reads, ""]))
    loaded = gpf.SAMBundle.defined("reads", gpf.FileLoader.load_sam(tmp_path / "in.sam"))
    pipeline = gpf.Pipeline()
    pipeline.add_process(gpf.ReadRepartitioner("cut", loaded, lowest_fractions=[0.001]))
    with gpf.local_client(cores=1, memory="700MB") as client:
        with pytest.raises(gpf.InputError, match=r"rare alleles .* needs [.\d]+ GB"):
            pipeline.run(client)
        monkeypatch.setattr(downsampling, "MOST_NEARBY", 1000)
        assert pipeline.run(client).capped["cut"] == ["c:1-100"]


def test_large_tasks_take_turns_and_small_ones_do_not():
    def enters(share):
        entered = threading.Event()

        def task():
            with room_for(share):
                entered.set()

        threading.Thread(target=task).start()
        return entered

    with room_for(0.7):
        large = enters(3)
        assert enters(0.2).wait(30)
        assert not large.is_set()
    assert large.wait(30)
