"""Properties of the matching. Each test puts many random cases on the contigs of one reference."""

import difflib
import itertools
from random import Random

import numpy as np
import pandas as pd
import pytest

from gpfdask.comparison import search
from gpfdask.comparison.neighbours import CELL, Extents
from gpfdask.formats import vcf_text
from gpfdask.reads.ragged import Ragged
from tests.comparison.plain import (
    Edit,
    compared,
    counts,
    is_snp,
    line,
    most_matched,
    spell,
    write_fasta,
    write_vcf,
)


def repetitive(rng, length):
    units = ("".join(rng.choices("ACGT", k=rng.randint(1, 3))) for _ in range(length))
    return "".join(unit * rng.randint(1, 4) for unit in units)[:length]


def random_genotype(rng, ploidy):
    copies = rng.randint(1, ploidy)
    return tuple(rng.sample([1] * copies + [0] * (ploidy - copies), ploidy))


def random_edit(rng, sequence, start, ploidy):
    size, genotype = rng.randint(1, 3), random_genotype(rng, ploidy)
    snp = start + 1, rng.choice([base for base in "ACGT" if base != sequence[start]])
    end, bases = rng.choice([snp, snp, (start + size, ""), (start, sequence[start:][:size])])
    return Edit(start, end, bases, genotype)


def spaced_edits(rng, sequence, ploidy, gaps=(5, 25)):
    starts = itertools.accumulate(iter(lambda: rng.randint(*gaps), None))
    inside = itertools.takewhile(lambda start: start < len(sequence) - 8, starts)
    return [random_edit(rng, sequence, start, ploidy) for start in inside]


def realigned(sequence, edits, ploidy):
    """The same haplotypes, as another aligner would have them: each by itself, from the right."""
    found = {}
    for copy in range(ploidy):
        haplotype = spell(sequence, [edit for edit in edits if edit.genotype[copy]])
        ours, theirs = sequence[:0:-1], haplotype[:0:-1]
        for kind, a, b, c, d in difflib.SequenceMatcher(None, ours, theirs, False).get_opcodes():
            if kind != "equal":
                edit = len(sequence) - b, len(sequence) - a, theirs[c:d][::-1]
                found.setdefault(edit, [0] * ploidy)[copy] = 1
    return [Edit(*edit, tuple(genotype)) for edit, genotype in sorted(found.items())]


def as_one_record(contig, sequence, edits, ploidy):
    spelled = [spell(sequence, [e for e in edits if e.genotype[copy]]) for copy in range(ploidy)]
    alleles = list(dict.fromkeys([sequence, *spelled]))
    genotype = "|".join(str(alleles.index(one)) for one in spelled)
    return line(contig, 1, sequence, ",".join(alleles[1:]) or ".", genotype)


def records(contigs, edits):
    return [edit.record(name, contigs[name]) for name in edits for edit in edits[name]]


def files(folder, contigs, truth, calls):
    vcfs = write_vcf(folder / "truth.vcf", truth), write_vcf(folder / "calls.vcf", calls)
    return write_fasta(folder / "ref.fa", contigs), *vcfs


@pytest.mark.parametrize("ploidy", [1, 2, 3])
def test_the_search_finds_as_many_as_trying_everything(ploidy, tmp_path):
    rng, others = Random(ploidy), 0
    for _ in range(250):
        sequence = "".join(rng.choices("AC", [3, 1], k=14))
        truth, calls = (
            [random_edit(rng, sequence, rng.randint(1, 9), ploidy) for _ in range(3)] for _ in "tc"
        )
        rows = [(2 * e.start + is_snp(e), side, e) for side in (0, 1) for e in (truth, calls)[side]]
        slots, sides, edits = zip(*sorted(rows), strict=True)
        starts, ends, bases, genotypes = zip(*edits, strict=True)
        columns = [0, 6], [ploidy], sides, starts, ends, slots, list(map(sum, genotypes)), [1] * 6
        clusters = search.Clusters(*map(np.array, columns), Ragged.of(bases))
        genome = np.frombuffer(sequence.encode(), np.uint8)
        is_matched, is_bounded = search.match_haplotypes(genome, clusters)
        assert is_matched.sum() == most_matched(sequence, truth, calls, ploidy)
        assert not is_bounded.any()
        others += is_matched.sum() > 2 * len(set(truth) & set(calls))
    assert others > 20  # cases in which unequal records match


@pytest.mark.parametrize("ploidy", [1, 2, 4])
def test_no_spelling_of_the_truth_has_an_error(ploidy, client, tmp_path):
    rng = Random(ploidy)
    contigs = {f"c{number}": repetitive(rng, 45) for number in range(150)}
    truth = {name: spaced_edits(rng, bases, ploidy) for name, bases in contigs.items()}
    aligned = {name: realigned(contigs[name], truth[name], ploidy) for name in contigs}
    whole = [as_one_record(name, contigs[name], truth[name], ploidy) for name in contigs]
    spellings = records(contigs, truth), records(contigs, aligned), whole
    assert len(set(spellings[0]) & set(spellings[1])) < len(spellings[0]) * 0.7
    first, *others = (
        compared(client, *files(tmp_path, contigs, spellings[0], calls)) for calls in spellings
    )
    for other in others:
        assert other.errors.empty
        assert counts(other) == counts(first) == (len(spellings[0]), 0, 0)


def shifted_right(sequence, edit, most):
    for _ in range(most * (not is_snp(edit))):
        moved = edit.bases or sequence[edit.start]
        if moved[0] == sequence[edit.end]:
            bases = edit.bases[1:] + edit.bases[:1]
            edit = Edit(edit.start + 1, edit.end + 1, bases, edit.genotype)
    return edit


def with_mistakes(rng, sequence, edits, share):
    for edit in edits:
        other = random_edit(rng, sequence, edit.start, 2)
        mistakes = [], [other], [edit._replace(genotype=other.genotype)]
        yield from rng.choice(mistakes) if rng.random() < share else [edit]


def test_spelling_does_not_change_the_errors_either(client, tmp_path):
    rng = Random(0)
    sequence = repetitive(rng, 40_000)
    truth = spaced_edits(rng, sequence, 2, (60, 90))
    calls = list(with_mistakes(rng, sequence, truth, 0.3))
    respelled = []
    for edit in (shifted_right(sequence, edit, 3) for edit in calls):
        start, end = edit.start - rng.randint(1, 3), edit.end + rng.randint(0, 3)
        alt = sequence[start : edit.start] + edit.bases + sequence[edit.end : end]
        genotype = "|".join(str(2 * copy) for copy in reversed(edit.genotype))
        respelled.append(line("1", start + 1, sequence[start:end].lower(), f"N,{alt}", genotype))
    rng.shuffle(respelled)
    contigs = {"chr1": sequence}
    plain, other = (
        compared(client, *files(tmp_path, contigs, records(contigs, {"chr1": truth}), lines))
        for lines in (records(contigs, {"chr1": calls}), respelled)
    )
    right = len(
        {(*e[:3], sum(e.genotype)) for e in truth} & {(*e[:3], sum(e.genotype)) for e in calls}
    )
    assert counts(plain) == (right, len(calls) - right, len(truth) - right)
    pd.testing.assert_frame_equal(plain.strata, other.strata)
    pd.testing.assert_frame_equal(
        *(one.errors.drop(columns="record_pos") for one in (plain, other))
    )


def test_partitions_and_chunks_change_nothing(client, tmp_path, monkeypatch):
    """The variants are so dense that they form one chain, which has to be cut."""
    rng = Random(1)
    contigs = {"long": repetitive(rng, 14 * CELL), "short": repetitive(rng, 300)}
    truth = {name: spaced_edits(rng, bases, 2) for name, bases in contigs.items()}
    calls = [
        shifted_right(contigs[name], edit, 2).record(name, contigs[name], rng.randint(0, 200))
        for name in contigs
        for edit in with_mistakes(rng, contigs[name], truth[name], 0.8)
    ]
    inputs = files(tmp_path, contigs, records(contigs, truth), calls + calls[::50])
    whole = compared(client, *inputs, tmp_path / "whole")
    assert 0 < whole.summary.unsure.sum() < len(whole.errors) / 10
    monkeypatch.setattr(vcf_text, "SLICE_BYTES", 1)
    monkeypatch.setattr(vcf_text, "CHUNK_BYTES", 1)
    monkeypatch.setattr("gpfdask.formats.text.BLOCK", 1)
    compared(client, *inputs, tmp_path / "cut", partition_length=3333)
    for path in (tmp_path / "whole").glob("*.tsv"):
        assert (tmp_path / "cut" / path.name).read_text() == path.read_text()


def test_a_hopeless_cluster_is_bounded_and_says_so(client, tmp_path):
    sequence = "C" + "A" * 400 + "CGT" * 100
    truth, calls = (
        [Edit(at, at, "A" * (at % 23 + 1), (0, 1)) for at in range(first, 300, 6)]
        for first in (2, 5)
    )
    snp = [Edit(600, 601, "A", (0, 1))]
    contigs = {"c": sequence}
    sides = (records(contigs, {"c": edits}) for edits in (truth + snp, calls[:9]))
    found = compared(client, *files(tmp_path, contigs, *sides))
    assert found.errors.groupby("type").unsure.mean().to_dict() == {"indel": 1, "snp": 0}
    assert found.summary.unsure.tolist() == [0, len(found.errors) - 1]
    assert "too dense" in found.notes()[-1]


@pytest.mark.parametrize(("ploidy", "expected"), [(8, (2, 0, 0)), (9, (0, 1, 2))])
def test_haplotypes_are_searched_up_to_a_ploidy_of_eight(ploidy, expected, client, tmp_path):
    genotype = "/".join("1" + "0" * (ploidy - 1))
    truth = [line("c", 2, "C", "T", genotype), line("c", 3, "GT", "G", genotype)]
    calls = [line("c", 2, "CGT", "TG", genotype)]
    found = compared(client, *files(tmp_path, {"c": "ACGTACC"}, truth, calls))
    assert counts(found) == expected
    assert found.errors.unsure.all()


@pytest.mark.parametrize(("length", "expected"), [(2000, False), (2001, True)])
def test_a_path_is_given_up_when_it_is_too_far_out_of_step(length, expected):
    columns = [0, 2], [1], [0, 1], [1, 1], [1, 1], [2, 2], [1, 1], [1, 1]
    clusters = search.Clusters(*map(np.array, columns), Ragged.of(["A" * length] * 2))
    is_matched, is_bounded = search.match_haplotypes(np.frombuffer(b"CGT", np.uint8), clusters)
    assert (is_bounded.all(), is_matched.all()) == (expected, not expected)


def test_a_cluster_ends_at_a_gap_of_over_forty_bases():
    left = np.array([100, 141, 183])
    assert Extents(left, left + 1).clusters()[0].tolist() == [0, 0, 1]


@pytest.mark.parametrize(("last", "cuts"), [(2 * CELL - 1, []), (2 * CELL, [7030])])
def test_a_cluster_is_cut_only_where_it_runs_through_a_cell(last, cuts):
    left = np.r_[CELL - 1, CELL:7001:10, 7030:last:10, last]
    assert Extents(left, left + 1).clusters()[1].tolist() == cuts
