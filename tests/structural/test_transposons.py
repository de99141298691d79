"""What a plant's draft assembly has: young retrotransposons, and gaps."""

import gpfdask as gpf
from gpfdask.reads.genome import Genome
from gpfdask.structural import candidates
from gpfdask.structural.breakends import Junction, right_of
from gpfdask.workflows import simulation
from tests.caller.people import genome
from tests.structural.rearranged import Planted, haplotype, matches, passing, sequence, turned

PARTS = genome(7, unique=42_000, terminal=300, inner=1200)
ELEMENT = PARTS["terminal"] + PARTS["inner"] + PARTS["terminal"]


def test_a_retrotransposon_with_copies_on_its_chromosome_is_one_insertion(client, tmp_path):
    chr1 = ELEMENT.join(PARTS["unique"][at : at + 10_500] for at in range(0, 42_000, 10_500))
    events = [
        Planted("INS", at, at, 2, way(ELEMENT) + chr1[at - 5 : at])
        for at, way in ((5000, bytes), (17_000, turned), (30_000, bytes), (42_000, turned))
    ]
    reads = sequence(tmp_path, "plant", [haplotype(chr1, events, copy) for copy in range(4)], 10)
    reference, out = simulation.write_fasta(tmp_path / "ref.fa", {"chr1": chr1}), tmp_path / "out"
    gpf.germline(reference, *reads, ploidy=4, output=out, skip=["quality"]).run(client)
    found = passing(out / "structural.vcf.gz")
    assert len(found) == len(events) and all(map(matches, found, events))


def test_mates_in_a_gap_make_no_insertion_out_of_the_clips_of_one_side():
    bases = PARTS["unique"].decode()
    draft = Genome.of(bases[:2000] + "N" * 100 + bases[2100:4000])

    def is_event(pos, closing):
        cut = right_of(0, pos)
        junction = Junction(-cut, cut, opening=ELEMENT[:60], closing=closing)
        return candidates._is_event(junction, draft, 600)

    assert is_event(1000, b"") and is_event(1900, ELEMENT[-60:])
    assert not is_event(1900, b"") and not is_event(2500, b"")
