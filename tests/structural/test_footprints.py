"""What a sample's events mean for its small variants."""

import numpy as np
import pysam
import pytest

import gpfdask as gpf
from gpfdask.caller.rearrangements import UNSURE, Rearranged, limited_by_rearrangements
from gpfdask.caller.sample_columns import MISSING
from gpfdask.caller.sites import Site
from gpfdask.reads.genome import Spans
from gpfdask.structural import joining
from gpfdask.structural.breakends import Junction, right_of
from gpfdask.structural.events import DEPTH_DISAGREES, LOW_QUAL, WEAK_DEPTH, Event
from gpfdask.structural.footprints import footprints
from gpfdask.structural.genotypes import Genotypes
from gpfdask.structural.libraries import Sample
from gpfdask.workflows.simulation import write_fasta
from tests.aligner.test_minibwa import reverse_complement
from tests.sam import random_bases

DIPLOID = np.array([2])


@pytest.fixture
def short_deletion():
    """The footprints of a heterozygous deletion of the bases from 1,000 to 1,200."""
    called = Genotypes.of(np.array([[-9.0, 0, -9]]), DIPLOID)
    junction = Junction(-right_of(0, 1000), right_of(0, 1200))
    event = Event("DEL", 0, 1000, 1200, called, 70, junctions=(junction,))
    return [Rearranged(footprints([event], [Sample("a", None, None, True)]))]


@pytest.mark.parametrize(
    ("pos", "alleles", "is_doubted"),
    [
        (1100, ["A", "C"], True),
        (1100, ["A", "C", "<NON_REF>"], True),
        (1100, ["A", "C", "*"], False),
        (999, ["A" * 201, "A"], False),
        (1200, ["A", "C"], False),
    ],
)
def test_a_site_in_a_short_deletion_is_sure_only_if_it_knows_of_it(
    short_deletion, pos, alleles, is_doubted
):
    site = Site(0, pos, alleles, 90, DIPLOID, np.array([[90, 60, 0, 90, 90, 90]]), None, None)
    (limited,) = limited_by_rearrangements([site], short_deletion)
    assert limited.pl[0, :3].tolist() == [90, UNSURE if is_doubted else 60, 0]


def test_the_reference_is_not_sure_in_a_short_deletion(short_deletion):
    doubted = short_deletion[0].doubted(Spans(*np.array([[0], [0], [5000]])))
    assert np.column_stack(doubted).tolist() == [[0, 1000, 1200]]


@pytest.mark.parametrize(
    ("reason", "spans"),
    [(LOW_QUAL, [[0, 1000, 3000]]), (WEAK_DEPTH, [[0, 1000, 3000]]), (DEPTH_DISAGREES, [])],
)
def test_nor_is_it_in_a_deletion_that_is_only_probable(reason, spans):
    called = Genotypes.of(np.array([[-3.5, 0, -9]]), DIPLOID)
    junction = Junction(-right_of(0, 1000), right_of(0, 3000))
    event = Event("DEL", 0, 1000, 3000, called, 15, (reason,), junctions=(junction,))
    own = Rearranged(footprints([event], [Sample("a", None, None, True)]))
    assert np.column_stack(own.doubted(Spans(*np.array([[0], [0], [5000]])))).tolist() == spans


def test_a_sure_carrier_has_a_genotype_even_if_its_copies_are_in_doubt():
    called = Genotypes.of(np.array([[-9.0, 0, 0], [0, 0, -9], [-1, 0, 0]]), DIPLOID.repeat(3))
    assert called.copies.tolist() == [1, MISSING, MISSING] and not called.quality.any()


def test_a_snp_beside_an_insertion_that_only_the_small_caller_spells_is_kept(client, tmp_path):
    rng = np.random.default_rng(1)
    flanks = [(random_bases(rng, 1500), random_bases(rng, 1500)) for _ in range(6)]
    contigs, reads = {}, []
    for number, (left, right) in enumerate(flanks):
        contigs[f"c{number}"] = f"{left}A{right}".encode()
        own = f"{left}C{right[:12]}{random_bases(rng, 250 + 8 * number)}{right[12:]}"
        for start in rng.integers(len(own) - 500, size=330):
            fragment = own[start : start + int(rng.normal(350, 30))]
            reads += [fragment[:150], reverse_complement(fragment[-150:])]
    reference = write_fasta(tmp_path / "ref.fa", contigs)
    records = (f"@r{at // 2}\n{read}\n+\n{'F' * 150}\n" for at, read in enumerate(reads))
    (tmp_path / "reads.fq").write_text("".join(records))
    gpf.germline(reference, tmp_path / "reads.fq", output=tmp_path / "out").run(client)
    with pysam.VariantFile(tmp_path / "out/variants.vcf.gz") as calls:
        found = {(call.contig, call.pos == 1501, len(call.alts[0]) > 200) for call in calls}
    assert found == {(name, is_snp, not is_snp) for name in contigs for is_snp in (True, False)}


def test_an_insertion_of_21_bases_explains_one_of_unknown_length(client, tmp_path, monkeypatch):
    called, events = Genotypes.of(np.array([[-9.0, -9, 0]]), DIPLOID), []
    for contig in range(3):  # as adapter in the clips leaves them
        junction = Junction(-right_of(contig, 700), right_of(contig, 700), opening=b"ACGT")
        events.append(Event("INS", contig, 700, 700, called, 70, junctions=(junction,)))
    monkeypatch.setattr(joining, "footprints", lambda _, samples: footprints(events, samples))
    rng, contigs, reads = np.random.default_rng(2), {}, []
    for length in (20, 21, 45):
        left, new, right = (random_bases(rng, size) for size in (700, length, 700))
        contigs[str(length)], own = (left + right).encode(), left + new + right
        reads += [own[start : start + 100] for start in rng.integers(len(own) - 100, size=700)]
    reference = write_fasta(tmp_path / "ref.fa", contigs)
    records = (f"@r{at}\n{read}\n+\n{'F' * 100}\n" for at, read in enumerate(reads))
    (tmp_path / "reads.fq").write_text("".join(records))
    gpf.germline(reference, tmp_path / "reads.fq", output=tmp_path / "out").run(client)
    with pysam.VariantFile(tmp_path / "out/variants.vcf.gz") as calls:
        found = {call.contig: str(len(call.alts[0]) - len(call.ref)) for call in calls}
    assert found == {"21": "21", "45": "45"}
