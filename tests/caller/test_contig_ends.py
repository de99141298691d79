"""Variants near the end of a linear contig or a run of Ns, where the aligner clips the reads."""

import numpy as np
import pytest

from gpfdask.haplotypes.events import Event
from gpfdask.workflows import simulation
from gpfdask.workflows.simulation import Variant
from tests.caller.people import call, callable_in, genome, sequence, snp

LENGTH, BEYOND = 800, 300
PLACES = 0, 1, 3, 7, LENGTH - 8, LENGTH - 4, LENGTH - 2, LENGTH - 1
CONTIGS = genome(6, **{f"c{pos}_{copies}": LENGTH for pos in PLACES for copies in (1, 2)})
CONTIGS |= genome(7, plain=LENGTH)
SNPS = [snp(CONTIGS, f"c{pos}_{1 + one}", pos, (one, 1)) for pos in PLACES for one in (0, 1)]


@pytest.fixture(scope="module")
def found(client, tmp_path_factory):
    """The reads run on beyond the contigs, as they do beyond those of a draft assembly."""
    folder, flanks = (
        tmp_path_factory.mktemp("ends"),
        genome(8, **dict.fromkeys(CONTIGS, 2 * BEYOND)),
    )
    whole = {n: flanks[n][:BEYOND] + bases + flanks[n][BEYOND:] for n, bases in CONTIGS.items()}
    moved = [
        Variant(name, Event(start + BEYOND, end + BEYOND, bases), genotype)
        for name, (start, end, bases), genotype in SNPS
    ]
    paths = folder / "1.fq", folder / "2.fq"
    simulation.write_reads(np.random.default_rng(0), paths, whole, moved, depth=80)
    return call(client, simulation.write_fasta(folder / "ref.fa", CONTIGS), *paths)


def test_snps_at_the_ends_are_called_and_nothing_else(found):
    calls = {
        place: (record.alts, tuple(sorted(record.samples[0]["GT"])), list(record.filter))
        for place, record in found.items()
    }
    assert calls == {
        (name, event.start): ((event.bases.decode(),), genotype, ["PASS"])
        for name, event, genotype in SNPS
    }


EDGE, GAP, SURE = 500, 60, 20
# The bases that are lost, those that are gained, and those between the change and the edge.
CHANGES = [(1, b"", 2), (5, b"", 1), (9, b"", 4), (0, b"TG", 1), (0, b"TAAG", 7), (0, b"", 0)]
FAR = 3, b"", 40


@pytest.mark.parametrize("step", [1, -1], ids=["before the edge", "after it"])
def test_an_indel_at_an_edge_is_neither_a_sure_record_nor_callable(client, tmp_path, step):
    """The gap is longer than its Ns, as in most assemblies."""
    changes = {f"{edge}{n}": c for edge in ("end", "gap") for n, c in enumerate([*CHANGES, FAR])}
    contigs, people = {}, {}
    for name, whole in genome(9, **dict.fromkeys(changes, 2 * EDGE)).items():
        lost, gained, between = changes[name]
        beyond = b"N" * GAP + whole[EDGE + GAP + 20 :] if "gap" in name else b""
        contigs[name] = (whole[:EDGE] + beyond)[::step]
        people[name] = (whole[: EDGE - between - lost] + gained + whole[EDGE - between :])[::step]
    simulation.write_fasta(tmp_path / "ref.fa", contigs)
    found = call(client, *sequence(tmp_path, people, [], depth=60), ploidy=1).values()
    sure = [(r.contig, r.rlen - len(r.alts[0])) for r in found if r.samples[0]["GQ"] >= SURE]
    assert sure == [(name, FAR[0]) for name, change in changes.items() if change == FAR]
    assert not [r for r in found if changes[r.contig] == (0, b"", 0)]
    for name, is_callable in callable_in(tmp_path / "out", contigs).items():
        lost, gained, between = changes[name]
        if (lost or gained) and changes[name] != FAR:
            assert not is_callable[::step][EDGE - between - lost - 1 : EDGE - between + 1].all()
