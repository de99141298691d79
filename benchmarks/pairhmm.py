"""The pair-HMM against the plain recurrence, for one read and one haplotype at a time."""

import time

import numpy as np

from gpfdask.haplotypes.pairhmm import CHANCE, Segments, likelihoods
from gpfdask.jit import helper, kernel
from gpfdask.reads.ragged import Ragged, row


@helper
def scalar_likelihood(reads, read, haplotype):
    match, insertion = np.zeros(len(haplotype) + 1), np.zeros(len(haplotype) + 1)
    deletion = np.full(len(haplotype) + 1, 1 / len(haplotype))
    for at in range(reads.bases.offsets[read], reads.bases.offsets[read + 1]):
        base, error = reads.bases.values[at], CHANCE[reads.quality[at]]
        insert, delete = CHANCE[reads.insertion[at]], CHANCE[reads.deletion[at]]
        extend = CHANCE[reads.extension[at]]
        stay, close = 1 - insert - delete, 1 - extend
        entering = deletion[0] * close
        last_match = last_deletion = deletion[0] = 0.0
        for column in range(1, len(match)):
            last_deletion = last_match * delete + last_deletion * extend
            last_match = entering * (1 - error if base == haplotype[column - 1] else error / 3)
            entering = match[column] * stay + (insertion[column] + deletion[column]) * close
            insertion[column] = match[column] * insert + insertion[column] * extend
            match[column], deletion[column] = last_match, last_deletion
    return np.log10(match.sum() + insertion.sum())


@kernel
def scalar(reads, haplotypes):
    result = np.empty((len(haplotypes.offsets) - 1, len(reads.bases.offsets) - 1))
    for number in range(result.shape[0]):
        for read in range(result.shape[1]):
            result[number, read] = scalar_likelihood(reads, read, row(haplotypes, number))
    return result


def gcups(function, reads, haplotypes):
    function(reads, haplotypes)
    best = np.inf
    for _ in range(20):
        start = time.process_time()
        function(reads, haplotypes)
        best = min(best, time.process_time() - start)
    return len(reads.bases.values) * len(haplotypes.values) / best / 1e9


def main():
    rng = np.random.default_rng(0)
    versions = np.tile(rng.integers(0, 4, 300, np.uint8), (8, 1))
    versions[np.arange(8), rng.integers(0, 300, 8)] ^= 1
    haplotypes = Ragged.of([version.tobytes() for version in versions])
    cuts = zip(rng.integers(0, 150, 60), rng.integers(30, 151, 60), strict=True)
    bases = Ragged.of([versions[0, start:][:length].tobytes() for start, length in cuts])
    phreds = (rng.integers(low, high, len(bases.values), np.uint8) for low, high in RANGES)
    reads = Segments(bases, *phreds)
    np.testing.assert_allclose(likelihoods(reads, haplotypes), scalar(reads, haplotypes), atol=1e-4)
    slow, fast = gcups(scalar, reads, haplotypes), gcups(likelihoods, reads, haplotypes)
    print("60 reads of 30 to 150 bases, 8 like haplotypes of 300; billions of cells a second")
    print(f"scalar {slow:.2f}, vector {fast:.2f}: {fast / slow:.1f} times")


RANGES = (20, 41), (30, 46), (30, 46), (10, 11)  # qualities, insertions, deletions, extensions

if __name__ == "__main__":
    main()
