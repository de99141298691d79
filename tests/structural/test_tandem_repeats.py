"""Insertions that lengthen a tandem repeat, which reads may or may not span."""

import pytest

import gpfdask as gpf
from gpfdask.formats.fasta import Reference
from gpfdask.reads.genome import Genome
from gpfdask.structural import assembly
from gpfdask.structural.breakends import Junction, right_of
from gpfdask.workflows import simulation
from tests.caller.people import genome
from tests.structural.rearranged import Planted, haplotype, sequence

UNIQUE, FOREIGN = genome(7, unique=7500, foreign=300).values()
UNITS = [FOREIGN[20 * n :][:20] for n in range(3)]
CHR1 = (
    b"".join(UNIQUE[1500 * n :][:1500] + unit * 2 for n, unit in enumerate(UNITS)) + UNIQUE[4500:]
)


def test_an_insertion_in_a_repeat_has_a_length_only_if_reads_span_it(client, tmp_path):
    added = [unit * count for unit, count in zip(UNITS, (7, 10, 14), strict=True)]
    places = [1500, 3040, 4580, 6000]
    pairs = zip(places, [*added, FOREIGN[100:220]], strict=True)
    planted = [Planted("INS", at, at, 2, bases) for at, bases in pairs]
    reads = sequence(tmp_path, "s", [haplotype(CHR1, planted)], 30)
    reference = simulation.write_fasta(tmp_path / "ref.fa", {"chr1": CHR1})
    pipeline = gpf.germline(reference, *reads, output=tmp_path, skip=["quality"])
    events = pipeline["events"].keep()  # with those that pass as small variants too
    pipeline.run(client)

    found = events.to_pandas()
    assert found.pos.tolist() == pytest.approx(places, abs=5) and set(found.SVTYPE) == {"INS"}
    assert found.SVLEN.fillna(0).tolist() == [0, 0, 0, 120]
    assert found.SVINSSEQ.notna().tolist() == [False, False, False, True]
    for bases, known in zip(added, found.LEFT_SVINSSEQ[:3], strict=True):
        assert len(known) >= 50 and bases.decode().startswith(known)


@pytest.mark.parametrize(("added", "is_vague"), [(UNITS[0] * 10, True), (FOREIGN[100:], False)])
def test_ends_that_overlap_in_several_ways_give_no_length(added, is_vague, tmp_path):
    reference = Reference.open(simulation.write_fasta(tmp_path / "ref.fa", {"chr1": UNIQUE}))
    cut = right_of(0, 500)
    ends = Junction(-cut, cut, opening=added[:120], closing=added[-120:])
    whole = assembly.closed(ends, reference.genome_for(reference.header.contigs))
    assert not whole.is_open and whole.is_lower_bound == is_vague == (whole.inserted != added)


@pytest.mark.parametrize("site", [15, 30, 45])
def test_a_long_target_site_is_no_second_overlap_of_the_ends(site):
    added, cut = FOREIGN[100:], right_of(0, 500)
    ends = Junction(-cut, cut - site, opening=added[:120], closing=added[-120:])
    whole = assembly.closed(ends, Genome.of(UNIQUE.decode()))
    assert whole == Junction(-cut, cut - site, added)
