"""Lone SNPs are genotyped in batches, and must get the very sites that a search would give them."""

import numpy as np
import pytest

from gpfdask.caller import calling
from gpfdask.caller.lone_snps import batches_among
from gpfdask.caller.ploidy import Ploidy, Rule
from gpfdask.caller.read_support import recorded_sample
from gpfdask.haplotypes.pile import pile_up
from gpfdask.haplotypes.unmapped_mates import UnmappedMates
from gpfdask.reads.genome import Genome, Spans
from tests import sam
from tests.caller.molecules import pairs
from tests.caller.people import genome

PLAIN, UNIT = genome(5, plain=2900, unit=25).values()
BASES = PLAIN[:2000] + 4 * UNIT + PLAIN[2000:]
# A chain of SNPs is cut at its widest gaps, which leaves one alone with neighbours in its flanks.
IN_CHAIN, IN_REPEAT, CLIPPED = 499, 2060, 2500
CHAIN = *range(345, 486, 10), IN_CHAIN, *range(513, 650, 10)
SHARES = {CHAIN: 0.5, IN_REPEAT: 0.5, CLIPPED: 0.5, len(BASES) - 10: 1}
SHARES |= {pos: [0.1, 0.25, 0.5, 1][pos // 70 % 4] for pos in range(800, 1900, 70)}


@pytest.fixture(scope="module")
def reads():
    """Of three samples. The last has transversions, where the others have nothing."""
    rows = [
        pairs("c", BASES, 12, SHARES, seed=0, quality=25),
        pairs("c", BASES, 30, SHARES, seed=1, quality=25),
        pairs("c", BASES, 12, dict.fromkeys(range(835, 1900, 140), 0.5), seed=2, step=1),
    ]
    for row in rows[1]:
        if 40 < (kept := CLIPPED + 5 - row[3]) < 80:
            row[5], row[9] = f"{kept}M{100 - kept}S", row[9][:kept] + "A" * (100 - kept)
            row[10] = "I" * 100
    lines = (" ".join(map(str, row)) for own in rows for row in own)
    _, parsed = sam.parse("\n".join([f"@SQ SN:c LN:{len(BASES)}", *lines]))
    return parsed, np.repeat(np.arange(3), [len(own) for own in rows])


def plain(value):
    if isinstance(value, np.ndarray):
        return np.nan_to_num(value, nan=-999).tolist()
    return [plain(part) for part in value] if isinstance(value, tuple | list) else value


@pytest.mark.parametrize("are_molecules", [False, True])
@pytest.mark.parametrize("ploidies", [(2, 2, 2), (1, 1, 1), (0, 2, 4)])
def test_batches_give_the_sites_of_a_search(reads, ploidies, are_molecules, monkeypatch):
    (reads, sample_of), reference = reads, Genome.of(BASES.decode())
    samples = [
        recorded_sample("s", 2, None)._replace(
            ploidy=Ploidy.of(copies, [Rule(0, 1500, 1700, 1)]), contamination=0.03 * number
        )
        for number, copies in enumerate(ploidies)
    ]
    pile = pile_up(reads, sample_of, np.zeros(3), reference)
    mates, whole = UnmappedMates.of(reads, sample_of, reference), [[0], [0], [len(BASES)]]
    is_molecule, batched = np.ones(reads.size, bool) if are_molecules else None, []

    def sites(choose):
        monkeypatch.setattr(calling, "batches_among", choose)
        spans = Spans(*np.array(whole))
        return calling.call(pile, mates, reference, spans, samples, (), True, True, is_molecule)[:2]

    def noted(loci, *others):
        for batch in batches_among(loci, *others):
            batched.extend(loci[number].extent.start for number in batch)
            yield batch

    searched = sites(lambda *_: [])
    assert plain(sites(noted)) == plain(searched)
    assert {IN_CHAIN, 975, IN_REPEAT, CLIPPED} <= set(batched)
    assert sum(site.pos in batched for site in searched[0]) >= 5
