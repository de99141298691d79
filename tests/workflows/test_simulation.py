"""The simulated sample looks like a person's."""

from collections import Counter

import numpy as np

from gpfdask.workflows import simulation


def test_there_are_two_transitions_to_a_transversion_and_every_substitution():
    rng = np.random.default_rng(1)
    contigs = simulation.random_genome(rng, {"chr1": 2_000_000})
    records = (variant.record(contigs) for variant in simulation.random_variants(rng, contigs))
    snps = Counter(ref + alt for _, _, ref, alt in records if len(ref) == len(alt))
    transitions = sum(snps[change] for change in ("AG", "GA", "CT", "TC"))
    assert len(snps) == 12
    assert 1.85 < transitions / (snps.total() - transitions) < 2.15
