"""Variants in the first and last bases of a linear contig, where the aligner clips the reads."""

import numpy as np
import pytest

from gpfdask.haplotypes.events import Event
from gpfdask.workflows import simulation
from gpfdask.workflows.simulation import Variant
from tests.caller.people import call, genome, snp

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
