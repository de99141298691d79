"""The default aligner on pairs from two copies of a repeat, and on reads far from the reference."""

import minibwa
import numpy as np
import pysam
import pytest

import gpfdask as gpf
from gpfdask.aligner import insert_size
from gpfdask.aligner.hits import Hits
from gpfdask.aligner.minibwa import SEED, short_seed
from gpfdask.reads import cigar
from gpfdask.reads.ragged import Ragged
from tests.alignments import bwa_mem, indexed_copy, placements
from tests.sam import random_bases

COMPLEMENT = str.maketrans("ACGT", "TGCA")


def mutated(random, bases, rate):
    is_changed = random.random(len(bases)) < rate
    return "".join(
        random.choice(list("ACGT".replace(base, ""))) if changed else base
        for base, changed in zip(bases, is_changed, strict=True)
    )


def write_reference(folder, **contigs):
    (folder / "plain.fa").write_text("".join(f">{name}\n{seq}\n" for name, seq in contigs.items()))
    return indexed_copy(folder / "plain.fa", folder)


def write_mates(folder, fragments, length):
    """Two FASTQ files, of the ends of the named fragments."""
    turned = {name: bases.translate(COMPLEMENT)[::-1] for name, bases in fragments.items()}
    paths, qualities = [folder / "1.fq", folder / "2.fq"], "5I" * (length // 2)
    for path, side in zip(paths, (fragments, turned), strict=True):
        path.write_text("".join(f"@{n}\n{s[:length]}\n+\n{qualities}\n" for n, s in side.items()))
    return paths


def align(client, reference, *fastqs, name="ours.bam"):
    gpf.align(reference, *fastqs, output=reference.with_name(name)).run(client)
    return reference.with_name(name)


def primaries(path):
    with pysam.AlignmentFile(str(path)) as file:
        return {(read.query_name, read.is_read2): read for read in file if not read.flag & 0x900}


def flagged_by_minibwa(reference, fastqs):
    index, options = minibwa.Index.load(gpf.index(reference) / "minibwa"), minibwa.Opts()
    options.set_pe_insert_size(400, 30, 280, 520)
    for one, other in zip(*(pysam.FastxFile(str(path)) for path in fastqs), strict=True):
        sides = minibwa.map_pair(index, options, one.name, one.sequence, one.name, other.sequence)
        if all(hit.proper_pair for side in sides for hit in side if hit.is_primary):
            yield one.name


@pytest.mark.parametrize("contigs", [2, 1])
def test_mates_in_two_copies_of_a_repeat_are_no_proper_pair(client, tmp_path, contigs):
    random = np.random.default_rng(1)
    one = random_bases(random, 20_000)
    other = mutated(random, one, 0.04)
    layout = {"a": one, "b": other} if contigs == 2 else {"a": one + other}
    reference, fragments = write_reference(tmp_path, **layout), {}
    for start in range(0, 19_000, 20):
        middle, end = start + 200, start + int(random.normal(400, 30))
        fragments[f"whole{start}"] = one[start:end]
        fragments[f"mixed{start}"] = one[start:middle] + other[middle:end]
    fastqs = write_mates(tmp_path, fragments, 150)
    ours = primaries(align(client, reference, *fastqs))
    theirs = primaries(bwa_mem(tmp_path / "bwa.bam", reference, *fastqs))

    apart = {name for (name, _), read in ours.items() if not 0 < abs(read.tlen) < 1000}
    assert not any(read.is_proper_pair for (name, _), read in ours.items() if name in apart)
    assert all(read.is_proper_pair for (name, _), read in ours.items() if "whole" in name)
    misflagged = apart.intersection(flagged_by_minibwa(reference, fastqs))
    assert misflagged
    for key in ((name, side) for name in misflagged for side in (False, True)):
        assert (ours[key].tid, ours[key].pos) == (theirs[key].tid, theirs[key].pos)
        assert ours[key].mapq <= theirs[key].mapq


@pytest.mark.parametrize(
    ("contig", "end", "is_reverse", "is_proper"),
    [
        (0, 1199, True, False),
        (0, 1200, True, True),
        (0, 1500, True, True),
        (0, 1501, True, False),
        (1, 1300, True, False),
        (0, 1300, False, False),
        (0, 800, True, False),
    ],
)
def test_a_proper_pair_faces_on_one_contig_within_the_bounds(contig, end, is_reverse, is_proper):
    rows = [(0, 0, 1000, False), (1, contig, end - 50, is_reverse), (2, 0, 1000, False)]
    read, contigs, pos, reverse = map(np.array, zip(*rows, strict=True))
    zeros, cigars = np.zeros(3, int), cigar.from_text(Ragged.of(["50M"] * 3))
    hits = Hits(read, contigs, cigars, pos, zeros, zeros + 50, zeros, reverse, zeros == 0)
    found = insert_size.proper_pairs(hits, 4, insert_size.InsertSize(low=200, high=500))
    assert found.tolist() == [is_proper, False]  # the second has an unmapped mate


@pytest.fixture
def diverged(tmp_path):
    """A virus, and reads of 72 bases: of a strain that differs by a tenth, and of nothing."""
    random = np.random.default_rng(2)
    virus = random_bases(random, 10_000)
    strain = mutated(random, virus, 0.1)
    fragments = {
        str(start): strain[start : start + int(random.normal(250, 20))]
        for start in range(0, 9600, 10)
    }
    fragments |= {f"foreign{number}": random_bases(random, 250) for number in range(1000)}
    return write_reference(tmp_path, virus=virus), write_mates(tmp_path, fragments, 72)


@pytest.mark.parametrize("mates", [1, 2])
def test_diverged_reads_are_placed_about_as_often_as_by_bwa(client, diverged, monkeypatch, mates):
    reference, fastqs = diverged[0], diverged[1][:mates]

    def placed_bases(path):
        reads = [read for read in primaries(path).values() if read.mapq >= 20]
        assert all(0 <= read.pos - int(read.query_name) < 350 for read in reads)
        return sum(read.query_alignment_length for read in reads)

    ours = align(client, reference, *fastqs)
    assert all(read.is_unmapped for (name, _), read in primaries(ours).items() if "foreign" in name)
    theirs = placed_bases(bwa_mem(reference.with_name("bwa.bam"), reference, *fastqs))
    assert placed_bases(ours) > 0.9 * theirs  # bwa also rescues mates that score under 30
    monkeypatch.setattr("gpfdask.aligner.minibwa.short_seed", lambda bases: SEED)
    assert placed_bases(align(client, reference, *fastqs, name="long.bam")) < 0.8 * theirs


def test_a_diverged_read_lies_where_it_does_whatever_its_company(client, diverged, tmp_path):
    reference, (fastq, _) = diverged
    records = ["@" + record for record in fastq.read_text().split("@")[1:]]
    (tmp_path / "some.fq").write_text("".join(records[::-7]))
    some = placements(align(client, reference, tmp_path / "some.fq"))
    assert set(some) < set(placements(align(client, reference, fastq)))


@pytest.mark.parametrize(
    ("bases", "length"),
    [(1, 10), (10_000, 10), (5_000_000, 14), (2**31 - 1, 18), (2**31, 19), (10**11, 19)],
)
def test_seeds_are_shorter_only_in_references_smaller_than_a_mammals(bases, length):
    assert short_seed(bases) == length
