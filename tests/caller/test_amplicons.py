"""Clipped primers, and reads that look like duplicates because they start at one base."""

import numpy as np
import pytest

import gpfdask as gpf
from gpfdask.haplotypes.pile import pile_up
from gpfdask.reads.flags import DUPLICATE
from gpfdask.reads.genome import Genome
from gpfdask.reads.stacks import Stacking, is_counted
from tests import sam
from tests.caller.assays import SITE, changed, outcome, write_fragments, write_sam
from tests.caller.people import call, genome, records

PRIMER = 24


def clipped_amplicon(contig, reference, copies, start, count):
    """Reads of 140 bases, whose primers are those of the reference, and are soft-clipped."""
    first, last = start + PRIMER, start + 140 - PRIMER
    primed = [
        reference[start:first] + c[first:last] + reference[last : start + 140] for c in copies
    ]
    fields = contig, first + 1, 60, f"{PRIMER}S{last - first}M{PRIMER}S", "*", 0, 0
    return [[flag, *fields, seq.decode(), "F" * 140] for seq in primed for flag in (0, 16)] * count


def test_clipped_primers_are_no_evidence(client, tmp_path):
    contigs, rows, expected = (
        genome(het_left=600, het_right=600, hom_left=600, hom_right=600),
        [],
        {},
    )
    for name, bases in contigs.items():
        copies = [changed(bases), changed(bases) if "hom" in name else bases]
        rows += clipped_amplicon(name, bases, copies, SITE - 70, 8)
        rows += clipped_amplicon(name, bases, copies, SITE - (10 if "left" in name else 130), 40)
        expected[name, SITE] = ((1, 1) if "hom" in name else (0, 1), "PASS")
    reference, path = write_sam(tmp_path, contigs, rows)
    found = call(client, reference, bam=path)
    assert {place: outcome(record) for place, record in found.items()} == expected
    assert {record.samples[0]["DP"] for record in found.values()} == {32}


BASES = genome(c=200)["c"]


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize(
    ("length", "mismatches", "is_used"),
    [
        (1, [], False),
        (24, [], False),
        (24, [2], False),  # a degenerate primer
        (40, range(20, 40), False),  # a primer with a tail
        (24, range(5, 24), False),
        (24, range(4, 24), True),
        (24, range(0, 24, 2), True),  # as beyond an indel
        (3, [0], True),
    ],
)
def test_a_clip_is_used_unless_it_would_align(side, length, mismatches, is_used):
    """`mismatches` count from the edge of the alignment."""
    places = [79 - at if side == "left" else 120 + at for at in mismatches]
    bases = changed(BASES, 0, *places).decode()
    seq = bases[80 - length : 120] if side == "left" else bases[80 : 120 + length]
    cigar = f"{length}S40M" if side == "left" else f"40M{length}S"
    _, reads = sam.parse(f"@SQ SN:c LN:200\nr 0 c 81 60 {cigar} * 0 0 {seq} {'F' * len(seq)}")
    (read,) = pile_up(reads, np.zeros(1, int), np.zeros(1), Genome.of(BASES.decode())).reads
    assert read["high"] - read["low"] == read["last"] - read["first"] == 40 + length * is_used


@pytest.mark.parametrize("pairs", [8, 16, 24])
def test_rad_loci_keep_their_heterozygotes_at_any_depth(client, tmp_path, pairs):
    contigs = genome(**{f"locus{number}": 800 for number in range(20)})
    copies = [copy for bases in contigs.values() for copy in [bases, changed(bases)] * (pairs // 2)]
    files = write_fragments(tmp_path, contigs, [copy[240:560] for copy in copies], either_way=False)
    found = call(client, *files)
    assert {place: outcome(record) for place, record in found.items()} == {
        (name, SITE): ((0, 1), "PASS") for name in contigs
    }


def test_the_depth_of_amplicons_is_that_which_the_caller_uses(client, tmp_path):
    contigs = genome(a=900, b=900)
    copies = [copy for bases in contigs.values() for copy in [bases, changed(bases)] * 100]
    files = write_fragments(tmp_path, contigs, [copy[220:520] for copy in copies])
    (bed := tmp_path / "targets.bed").write_text("a\t244\t496\nb\t244\t496\n")
    record = gpf.germline(*files, intervals=bed, output=tmp_path).run(client)
    assert record.tables["read_summary"].mean_target_depth.item() == pytest.approx(200, abs=2)
    assert [call.info["DP"] for call in records(tmp_path / "variants.vcf.gz").values()] == [200] * 2
    assert any("100% of its duplicates count" in note for note in record.notes)


def library(starts, sizes):
    """Single reads, of which all but one at each start are flagged as duplicates."""
    lines = [
        f"r{start}.{copy} {DUPLICATE * bool(copy)} c {start + 1} 60 150M * 0 0 * *"
        for start, size in zip(starts, sizes, strict=True)
        for copy in range(size)
    ]
    return sam.parse("\n".join(["@SQ SN:c LN:1000000", *lines]))[1]


def duplicate_share(reads):
    return Stacking.of(reads, np.ones(reads.size, bool)).duplicate_share


@pytest.mark.parametrize(
    ("depth", "copies", "most"), [(30, 1.1, 0), (30, 10, 0), (10, 10, 0), (5, 4, 0), (1, 2, 0.1)]
)
def test_the_duplicates_of_a_shotgun_library_do_not_count(depth, copies, most):
    rng = np.random.default_rng(0)
    starts = np.sort(rng.choice(600 * 300 // depth, 600, replace=False))  # of one strand
    assert duplicate_share(library(starts, rng.geometric(1 / copies, 600))) <= most


@pytest.mark.parametrize(("spacing", "size"), [(5000, 5), (300, 20), (100, 50), (50, 300)])
def test_the_duplicates_of_amplicons_count_however_densely_they_are_tiled(spacing, size):
    sizes = 1 + np.random.default_rng(0).poisson(size - 1, 30)
    assert duplicate_share(library(np.arange(30) * spacing, sizes)) == 1


def test_the_share_of_duplicates_that_count_rises_without_a_leap():
    rng, shares = np.random.default_rng(0), []
    for size in np.arange(1.2, 4.3, 0.2):
        reads = library(np.arange(500) * 1000, 1 + rng.poisson(size - 1, 500))
        shares.append(duplicate_share(reads))
        counted = is_counted(reads, shares[-1])[reads.flag == DUPLICATE]
        assert counted.mean() == pytest.approx(shares[-1], abs=0.06)
    assert (shares[0], shares[-1]) == (0, 1)
    assert np.diff(shares).max() < 0.3
