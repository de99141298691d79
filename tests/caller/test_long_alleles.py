"""Indels up to the longest that is promised, and long repeats: each is right, or unsure."""

import itertools

import numpy as np
import pytest

from gpfdask.haplotypes.events import LONGEST_INDEL, Event, left_aligned
from gpfdask.workflows.simulation import Variant
from tests.caller.assays import call_rows
from tests.caller.people import alleles, call, genome, records, sequence, snp
from tests.sam import random_bases

HET, HOM = (0, 1), (1, 1)
START, SURE = 900, 20  # so that each long indel lies across an edge of the shortest partitions
KINDS = "deletion", "duplication", "insertion"
INDELS = list(itertools.product(KINDS, (140, 299, 300, 301), (HET, HOM)))


def name_of(kind, length, genotype):
    return f"{kind}{length}_{sum(genotype)}"


CONTIGS = genome(1, **{name_of(*indel): 2100 for indel in INDELS}, over_a_snp=2100)


def planted(kind, length, genotype, name=None):
    bases = CONTIGS[name := name or name_of(kind, length, genotype)]
    novel = random_bases(np.random.default_rng([length, *genotype]), length).encode()
    event = {
        "deletion": Event(START, START + length, b""),
        "duplication": Event(START, START, bases[START : START + length]),
        "insertion": Event(START, START, novel),
    }[kind]
    return Variant(name, left_aligned(event, memoryview(bases), 1), genotype)


OVER_A_SNP = planted("deletion", 290, HET, "over_a_snp")
UNDER = [snp(CONTIGS, "over_a_snp", START + offset, (1, 0)) for offset in (40, 150, 270)]


@pytest.fixture(scope="module", params=[75, 150, 250])
def files(request, tmp_path_factory):
    variants = [*(planted(*indel) for indel in INDELS), OVER_A_SNP, *UNDER]
    folder = tmp_path_factory.mktemp("long")
    return sequence(folder, CONTIGS, variants, length=request.param, depth=40)


@pytest.fixture(scope="module")
def calls(client, files):
    return call(client, *files, skip=["quality"])


def on(calls, contig):
    return [record for (name, _), record in calls.items() if name == contig]


def is_sure(record):
    return record.samples[0]["GQ"] >= SURE and set(record.filter) <= {"PASS"}


@pytest.mark.parametrize("kind", KINDS)
def test_an_indel_up_to_the_limit_is_called_and_nothing_beside_it(calls, kind):
    for length, genotype in itertools.product((140, 299, LONGEST_INDEL), (HET, HOM)):
        contig, pos, ref, alt = planted(kind, length, genotype).record(CONTIGS)
        (record,) = on(calls, contig)
        assert (record.pos, record.alleles) == (pos, (ref, alt))
        if kind == "duplication" and length > 140:  # no read spans it, to tell one copy from two
            assert not is_sure(record)
        elif kind != "duplication" or is_sure(record):
            assert (tuple(sorted(record.samples[0]["GT"])), is_sure(record)) == (genotype, True)


def test_a_longer_indel_makes_no_sure_call(calls):
    contigs = [name_of(*indel) for indel in INDELS if indel[1] > LONGEST_INDEL]
    assert not any(is_sure(record) for contig in contigs for record in on(calls, contig))


def test_snps_opposite_a_long_deletion_have_the_star_allele(calls):
    found = [alleles(record) for record in on(calls, "over_a_snp")[1:]]
    assert found == [["*", variant.event.bases.decode()] for variant in UNDER]


def test_the_records_are_the_same_for_any_partition_length(client, files, calls):
    cut = call(client, *files, skip=["quality"], partition_length=1000)
    assert list(map(str, cut.values())) == list(map(str, calls.values()))


# A unit, its copies in the reference, and those in the person. Reads map to the longest repeat of
# a unit wherever it lies, so each unit is used once.
SPANNED = [("CAG", 19, 30, 36), ("CTT", 8, 25, 30), ("CA", 12, 22, 30), ("GGCCCC", 3, 8, 14)]
UNSPANNED = [("AAC", 19, 22, 70), ("GAT", 19, 19, 100), ("GATA", 10, 45, 60)]


@pytest.fixture(scope="module")
def repeats(client, tmp_path_factory):
    flanks, contigs, variants = genome(2, **{r[0]: 1800 for r in SPANNED + UNSPANNED}), {}, []
    for unit, in_reference, *copies in SPANNED + UNSPANNED:
        edges = [next(base for base in "ACGT" if base != end) for end in (unit[-1], unit[0])]
        repeat = (unit * in_reference).join(edges).encode()
        contigs[unit] = flanks[unit][: START - 1] + repeat + flanks[unit][START:]
        for count, genotype in zip(copies, ((1, 0), (0, 1)), strict=True):
            gained = unit.encode() * (count - in_reference)
            variants.append(Variant(unit, Event(START, START, gained), genotype))
    folder = tmp_path_factory.mktemp("repeats")
    call(client, *sequence(folder, contigs, variants, depth=100), skip=["quality"])
    return records(folder / "out/variants.vcf.gz")


@pytest.mark.parametrize(("unit", "in_reference", "shorter", "longer"), SPANNED)
def test_both_of_two_long_alleles_are_called(repeats, unit, in_reference, shorter, longer):
    (record,) = on(repeats, unit)
    gained = [(len(allele) - len(record.ref)) / len(unit) for allele in alleles(record)]
    assert gained == [shorter - in_reference, longer - in_reference]
    assert is_sure(record)


def test_an_allele_that_no_read_spans_leaves_the_genotype_unsure(repeats):
    assert on(repeats, "AAC")
    assert not any(is_sure(record) for unit, *_ in UNSPANNED for record in on(repeats, unit))


NOVEL = random_bases(np.random.default_rng(50), 120).encode()


@pytest.mark.parametrize(("middles", "expected"), [(1, False), (2, True)])
def test_an_insertion_is_unsure_while_one_read_alone_has_its_middle(
    client, tmp_path, middles, expected
):
    contigs = genome(5, c=700)
    bases = contigs["c"][:300] + NOVEL + contigs["c"][300:]
    rows = []
    for inserted in [100] * middles + list(range(30, 50, 2)):
        left, right = bases[150 + inserted :][:150], bases[420 - inserted :][:150]
        rows += [
            [0, "c", 151 + inserted, 60, f"{150 - inserted}M{inserted}S", "*", 0, 0, left.decode()],
            [16, "c", 301, 60, f"{inserted}S{150 - inserted}M", "*", 0, 0, right.decode()],
        ]
    # Only reads from the left get far into it.
    rows = [[*row, "F" * 150] for row in rows if row[4] != "100S50M"]
    (record,) = call_rows(client, tmp_path, contigs, rows, ploidy=1).values()
    assert (len(record.alts[0]) - 1, is_sure(record)) == (len(NOVEL), expected)


def test_a_tetraploid_has_the_right_copies_of_insertions_longer_than_the_reads(client, tmp_path):
    """Reads that lie inside an insertion do not map, so it has fewer than its length suggests."""
    contigs, rng = (
        genome(6, **{f"c{number}": 1800 for number in range(6)}),
        np.random.default_rng(60),
    )
    events = [Event(START, START, random_bases(rng, 200).encode()) for _ in contigs]
    variants = [Variant(name, event, HET) for name, event in zip(contigs, events, strict=True)]
    files = sequence(tmp_path, contigs, variants, length=75, depth=150)
    found = call(client, *files, ploidy=4, skip=["quality"])
    assert [sum(record.samples[0]["GT"]) for record in found.values()] == [2] * len(contigs)
