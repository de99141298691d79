"""Aligned pairs of molecules, of which chosen shares have an allele, an error or damage."""

import numpy as np

from gpfdask.reads.genome import BASE_CODES, BASE_LETTERS

LENGTH = 100


def other_base(bases, pos, step=2):
    return chr(BASE_LETTERS[(BASE_CODES[bases[pos]] + step) % 4])


def pairs(contig, bases, depth, shares, seed=0, quality=35, hidden=0.0, damage=0.0, step=2):
    """Rows of SAM. `shares` are those of SNPs by position, or by a tuple of linked positions.

    `hidden` errors are in good bases, and `damage` turns C into T on the strand that was copied.
    """
    rng, codes = np.random.default_rng(seed), BASE_CODES[np.frombuffer(bases, np.uint8)]
    rows = []
    for number in range(round(depth * len(bases) / (2 * LENGTH))):
        size, is_flipped = int(rng.integers(150, 350)), int(rng.integers(2))
        start = int(rng.integers(len(bases) - size + 1))
        molecule = codes[start : start + size].copy()
        for linked, share in shares.items():
            inside = [pos - start for pos in np.ravel(linked) if 0 <= pos - start < size]
            if inside and rng.random() < share:
                molecule[inside] = (molecule[inside] + step) % 4
        if damage:
            molecule[(molecule == 1 + is_flipped) & (rng.random(size) < damage)] ^= 2
        molecule = _with_errors(rng, molecule, hidden)
        ends = start, start + size - LENGTH
        for side, flag in enumerate([(99, 147), (163, 83)][is_flipped]):
            read = _with_errors(rng, molecule[ends[side] - start :][:LENGTH], 10 ** (-quality / 10))
            place = contig, ends[side] + 1, 60, f"{LENGTH}M", "=", ends[1 - side] + 1
            texts = BASE_LETTERS[read].tobytes().decode(), chr(33 + quality) * LENGTH
            rows.append(
                [f"{contig}:{seed}:{number}", flag, *place, -size if side else size, *texts]
            )
    return rows


def _with_errors(rng, codes, rate):
    if count := rng.binomial(len(codes), rate):
        codes, wrong = codes.copy(), rng.integers(len(codes), size=count)
        codes[wrong] = (codes[wrong] + rng.integers(1, 4, count)) % 4
    return codes


def passing(records):
    return {place: record for place, record in records.items() if "PASS" in record.filter}
