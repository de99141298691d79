"""How much of a deep place is kept for rare alleles, and within what memory."""

import json
import threading

import numpy as np
import pytest

import gpfdask as gpf
from gpfdask.clusters.crowding import room_for
from gpfdask.partitions import downsampling
from gpfdask.partitions.deep_stacks import Stacks
from gpfdask.partitions.downsampling import Downsampling, Needs
from gpfdask.reads.contigs import Contigs
from gpfdask.reads.genome import coordinate
from tests import sam

CONTIGS = Contigs(("c", "chrM"), np.array([100_000, 16_569]))


def kept(starts, contig=0, lowest=None, has_molecules=False, samples=1, has_amplicons=False):
    """Of the reads that start in consecutive cells."""
    cells = coordinate(np.full(len(starts), contig), 100 * np.arange(len(starts)))
    needs = Needs(CONTIGS, lowest, has_molecules, samples, has_amplicons)
    chosen = Downsampling.of(cells, np.array(starts), Stacks.none(), needs)
    return np.round(chosen.shares_of(cells) * starts).tolist()


def test_each_kind_of_call_keeps_what_it_needs():
    starts = [1200, 1201, 2501, 25_000, 25_001, 10**6]
    assert kept(starts) == [1200] + [300] * 5
    assert kept(starts, contig=1) == [1200, 1201] + [2500] * 4
    for deep in {"lowest": 0.001}, {"has_molecules": True}, {"contig": 1, "lowest": 0.001}:
        assert kept(starts, **deep) == [1200, 1201, 2501] + [25_000] * 3


@pytest.mark.parametrize(("has_molecules", "most"), [(False, 2e6), (True, 4e6)])
def test_a_long_deep_stretch_is_bounded_as_a_whole(has_molecules, most):
    needs, fitting = {"lowest": 0.001, "has_molecules": has_molecules, "samples": 9}, most // 171
    assert kept([fitting] * 500, **needs) == [fitting] * 500
    assert sum(kept([10**6] * 500, **needs)[100:270]) == pytest.approx(most, rel=0.001)


@pytest.mark.parametrize("why", [{"contig": 1}, {"has_amplicons": True}, {"has_molecules": True}])
def test_a_cohort_shares_the_room_for_depth_that_nobody_asked_for(why):
    alone, four, ten, many = (kept([2500] * 166, samples=n, **why) for n in (1, 4, 10, 96))
    assert alone == four == [2500] * 166
    assert 10 * sum(ten) == pytest.approx(2e6, rel=0.5) and max(ten) < 2500
    assert max(many) <= 300 * 1.1 and min(many) == 300


def amplicon_pairs(name, count, start, end, clip=0):
    """Of 50 bases each. The first read may be clipped at its start."""
    pos, cigar = start + clip, f"{clip}S{50 - clip}M" if clip else "50M"
    for number in range(count):
        yield f"{name}.{number} 99 c {pos} 60 {cigar} = {end - 50} {end - pos} * *"
        yield f"{name}.{number} 147 c {end - 50} 60 50M = {pos} {pos - end} * *"


def test_stacks_are_thinned_apart_and_their_odd_reads_with_them(client, tmp_path):
    kinds = {
        "deep": (10_000, 1010, 1230),
        "clipped": (500, 1010, 1230, 30),
        "short primer": (500, 1012, 1230),
        "shallow": (40, 1090, 1199),
    }
    lines = (x for name, own in kinds.items() for x in amplicon_pairs(name.replace(" ", "_"), *own))
    (tmp_path / "in.sam").write_text("@SQ\tSN:c\tLN:100000\n" + "\n".join(lines).replace(" ", "\t"))
    loaded = gpf.SAMBundle.defined("reads", gpf.FileLoader.load_sam(tmp_path / "in.sam"))
    parts = (pipeline := gpf.Pipeline()).add_process(gpf.ReadRepartitioner("cut", loaded)).output
    assert pipeline.run(client).capped["cut"] == ["c:1001-1100", "c:1201-1300"]
    (chosen,) = parts.value.downsamplings.values()
    reads = sam.parse((tmp_path / "in.sam").read_text().replace("\t", " "))[1]
    for own in chosen, Downsampling.from_json(json.loads(json.dumps(chosen.to_json()))):
        is_kept = own.sampled(reads, CONTIGS).reshape(-1, 2)
        assert (is_kept[:, 0] == is_kept[:, 1]).all()
        deep, clipped, short, shallow = np.split(is_kept[:, 0], [10_000, 10_500, 11_000])
        assert 200 < deep.sum() < 400 and shallow.all()
        assert 3 < clipped.sum() < 30 and 3 < short.sum() < 30


def test_a_scheme_keeps_more_only_of_the_reads_that_make_no_stacks():
    stacks, depth = Stacks(np.array([1 << 21]), np.array([10_000])), np.array([10_000])
    for lowest, expected in (None, [0.25, 0.03]), (0.01, [0.25, 0.25]):
        chosen = Downsampling.of(
            np.array([0]), depth, stacks, Needs(CONTIGS, lowest, False, 1, True)
        )
        assert [*chosen.shares, *chosen.stack_shares] == expected


def test_a_choice_that_was_stored_without_stacks_still_opens():
    stored = Downsampling.from_json({"cells": [100], "shares": [0.25]})
    assert stored.shares_of(np.array([0, 100]), np.array([0, 0])).tolist() == [1, 0.25]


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
    chosen = Downsampling.of(cells, starts, Stacks.none(), Needs(CONTIGS, None, True))
    is_kept = chosen.sampled(sam.parse("\n".join(lines))[1], CONTIGS).reshape(200, 6)
    assert (is_kept == is_kept[:, :1]).all()
    assert is_kept.mean() == pytest.approx(0.5, abs=0.1)


def loaded_from(path, lines):
    path.write_text("\n".join(["@SQ SN:chrM LN:16569", *lines, ""]).replace(" ", "\t"))
    return gpf.SAMBundle.defined(path.stem, gpf.FileLoader.load_sam(path))


def test_a_run_says_when_its_cohort_costs_depth(client, tmp_path, monkeypatch):
    monkeypatch.setattr("gpfdask.partitions.read_counts.ONE_IN", 1)
    monkeypatch.setattr(downsampling, "MOST_NEARBY", 1000)
    lines = [f"r{number} 0 chrM 5 60 1M * 0 0 A F" for number in range(500)]
    for count in 2, 3:
        inputs = [loaded_from(tmp_path / f"s{number}.sam", lines) for number in range(count)]
        (pipeline := gpf.Pipeline()).add_process(gpf.ReadRepartitioner("cut", inputs))
        assert ("keeps fewer reads" in "".join(pipeline.run(client).notes)) == (count == 3)


def test_only_a_step_that_asks_sees_the_consensus(client, tmp_path):
    class Sampled(gpf.PartitionCollector):
        downsamples = True

        def collect(self, partition):
            return partition.reads.size

    class Combined(Sampled):
        sees_molecules = True

    class Lossy(gpf.PartitionProcess):
        sees_molecules = True

    lines = [f"r{n} {1024 * (n > 1)} chrM 5 60 1M * 0 0 A F MI:Z:{n % 2}" for n in range(6)]
    reads, add = loaded_from(tmp_path / "in.sam", lines), (pipeline := gpf.Pipeline()).add_process
    parts = add(gpf.ReadRepartitioner("cut", reads)).output
    seen = [add(kind(kind.__name__, reads, parts)).output for kind in (Sampled, Combined)]
    pipeline.run(client)
    assert [sum(one.value) for one in seen] == [6, 2]
    add(Lossy("lossy", reads, parts))
    with pytest.raises(gpf.PipelineError, match="would lose their copies"):
        pipeline.run(client)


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
