"""Calls within intervals: every variant that can touch a target is kept, and no other."""

import numpy as np
import pytest

import gpfdask as gpf
from gpfdask.haplotypes.events import Event
from gpfdask.workflows.simulation import Variant
from tests.caller.people import call, genome, records, sequence, snp, without_phase

# Targets start on the edges of partitions, so that another partition owns what lies before.
START, END = 1000, 1100
HET, HOM = (0, 1), (1, 1)
# The reference just before and just after a target's start, the change, and whether it touches.
CASES = {
    "deletes_the_first_bases": (b"CAGT", b"CATGG", Event(-3, 4, b""), HET, True),
    "deletes_them_twice": (b"CAGT", b"CATGG", Event(-3, 4, b""), HOM, True),
    "deletes_the_first_base": (b"CAGT", b"GC", Event(-3, 1, b""), HET, True),
    "starts_with_the_target": (b"CAGT", b"CATGG", Event(0, 4, b""), HET, True),
    "deletes_it_from_afar": (b"TA" + b"GATTC" * 2, b"CAT", Event(-11, 1, b""), HET, True),
    "ends_before_it": (b"CAGT", b"CC", Event(-3, 0, b""), HET, False),
    "shortens_a_repeat_in_it": (b"GCACACA", b"CT", Event(-6, -4, b""), HET, True),
    "shortens_a_repeat_before_it": (b"GCACACA", b"TT", Event(-6, -4, b""), HET, False),
    "lengthens_a_repeat_in_it": (b"GCACACA", b"CAT", Event(-6, -6, b"CA"), HET, True),
    "inserts_beside_it": (b"CAGT", b"CC", Event(0, 0, b"GAA"), HET, True),
    "inserts_a_base_earlier": (b"CAGT", b"CC", Event(-1, -1, b"GAA"), HET, False),
}
CONTIGS = {
    name: bases[: START - len(CASES[name][0])] + b"".join(CASES[name][:2]) + bases[START:]
    for name, bases in genome(**dict.fromkeys(CASES, 2000)).items()
}
VARIANTS = {
    name: Variant(name, Event(START + event.start, START + event.end, event.bases), genotype)
    for name, (_, _, event, genotype, _) in CASES.items()
}


@pytest.fixture(scope="module")
def person(client, tmp_path_factory):
    """The calls without intervals, and the settings for those with."""
    folder = tmp_path_factory.mktemp("panel")
    outside = [snp(CONTIGS, name, pos) for name in CASES for pos in (START - 60, END)]
    files = sequence(folder, CONTIGS, [*VARIANTS.values(), *outside])
    (bed := folder / "targets.bed").write_text("".join(f"{n}\t{START}\t{END}\n" for n in CASES))
    reads = {"reference": files[0], "reads": folder / "out/person.bam", "intervals": bed}
    return call(client, *files, keep="bam"), reads


@pytest.mark.parametrize("length", [1000, 1_000_000])
def test_keeps_just_the_variants_that_can_touch_a_target(client, person, tmp_path, length):
    everywhere, settings = person
    gpf.call(**settings, output=tmp_path / "a.vcf", partition_length=length).run(client)
    places = {name: (name, variant.event.anchor) for name, variant in VARIANTS.items()}
    assert set(places.values()) < set(everywhere)
    found = records(tmp_path / "a.vcf")
    assert {place: without_phase(record) for place, record in found.items()} == {
        place: without_phase(everywhere[place]) for name, place in places.items() if CASES[name][-1]
    }


def test_a_gvcf_has_those_variants_and_covers_each_target_once(client, person, tmp_path):
    gpf.call(**person[1], output=tmp_path / "a.vcf", gvcf=True, partition_length=1000).run(client)
    covered, found = {name: np.zeros(2000, int) for name in CASES}, set()
    for record in records(tmp_path / "a.vcf").values():
        covered[record.contig][record.start : record.stop] += 1
        found |= {record.contig} if len(record.alts) > 1 else set()
    assert found == {name for name, case in CASES.items() if case[-1]}
    assert all((own[START:END] == 1).all() and not own[END:].any() for own in covered.values())
