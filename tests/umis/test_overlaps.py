"""Where the two ends of a molecule overlap, it counts once."""

from types import SimpleNamespace

import numpy as np

from gpfdask.caller.likelihoods import OUTLIER
from gpfdask.caller.mate_overlaps import counted_once
from gpfdask.haplotypes.evidence import COUNTED_BY_MATE
from gpfdask.haplotypes.pile import READ

REF, ALT, BLIND, STRAY = (0, -4), (-4, 0), (0, 0), (-30, -20)


def shown(*pairs, are_molecules=True):
    """For each mate of some pairs: R or A for its allele, ? if it is unclear, - if it is unused."""
    rows, pile = np.arange(2 * len(pairs)), np.zeros(2 * len(pairs), READ)
    pile["row"], pile["template"] = rows, rows // 2
    reads = SimpleNamespace(in_pile=rows, mate=np.where(rows % 2, COUNTED_BY_MATE, rows + 1))
    logs, is_molecule = np.array(pairs, float).reshape(-1, 2).T, np.full(len(rows), are_molecules)
    ref, alt = counted_once(logs, reads, SimpleNamespace(reads=pile), is_molecule)
    cases = [np.maximum(ref, alt) < OUTLIER, ref > alt, alt > ref]
    return "".join(np.select(cases, list("-RA"), "?"))


def test_the_more_telling_mate_speaks_for_both():
    assert shown((ALT, BLIND), (BLIND, REF), (STRAY, ALT)) == "A--R-A"
    assert sorted(shown((REF, ALT))) == ["-", "?"]
    assert shown((ALT, ALT), are_molecules=False) == "AA"


def test_ties_favour_neither_strand():
    assert shown((ALT, ALT), (ALT, ALT)) == "-AA-"
