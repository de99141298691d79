"""Simulates a patient's tumour and normal as FASTQ, with errors that base qualities do not tell."""

import itertools
from typing import NamedTuple

import numpy as np
from xopen import xopen

from gpfdask.formats.fastq import to_text
from gpfdask.haplotypes.events import Event, left_aligned, spell
from gpfdask.haplotypes.repeats import tracts_in
from gpfdask.reads.genome import BASE_CODES, BASE_LETTERS
from gpfdask.reads.ragged import Ragged
from gpfdask.workflows import simulation

FRACTIONS = (0.05, 0.1, 0.2, 0.4)
DUPLICATIONS = (15, 24, 39, 60, 90, 150, 210, 300)  # bases; all at a fraction of 0.1
LENGTH, BATCH = 150, 20_000
QUALITIES = np.repeat([37, 25, 11], [230, 18, 8]).astype(np.uint8)  # binned, as a NovaSeq's
PCR_ERRORS = 5e-5


class Mutation(NamedTuple):
    event: Event
    kind: str  # "SNV", "indel" or "duplication"
    fraction: float


class Library(NamedTuple):
    depth: float
    tumour: float  # the share of its molecules that are the tumour's
    deamination: float = 0  # C>T, and four times as much at CpG
    oxidation: float = 0  # G>T


class Patient:
    """One contig. The last fifth of the tumour has lost the copy that has no mutations."""

    def __init__(self, bases, seed=0, spacing=2000):
        self.rng, self.bases = np.random.default_rng(seed), bases
        self.germline = simulation.random_variants(self.rng, {"chr1": bases}, spacing=900)
        taken = np.array([variant.event.start for variant in self.germline])
        self.loss = len(bases) * 4 // 5
        kinds = itertools.cycle(
            [(kind, f) for kind in ("SNV", "SNV", "indel") for f in FRACTIONS]
            + [("duplication", 0.1)]
        )
        self.mutations, self._lengths = [], itertools.cycle(DUPLICATIONS)
        for start in range(1000, len(bases) - 2000, spacing):
            kind, fraction = next(kinds)
            event = self._event(start + int(self.rng.integers(spacing // 4)), kind)
            # Beside an inherited variant, a mutation has several spellings that are equally right.
            if not (abs(taken - event.start) < 35 + abs(event.growth)).any():
                self.mutations.append(Mutation(event, kind, fraction))

    def sequence(self, paths, library):
        """Write a library's two FASTQ files."""
        number, edges = 0, [0, *FRACTIONS, 0.5, 1]
        with xopen(paths[0], "wb", threads=0) as one, xopen(paths[1], "wb", threads=0) as other:
            for low, high in itertools.pairwise(edges):
                for is_tumour, share in (True, library.tumour), (False, 1 - library.tumour):
                    codes = self._haplotype(low, is_tumour)
                    depth = library.depth * share * (high - low)
                    for reads in self._pairs(codes, depth, library) if depth else ():
                        names = Ragged.of([f"r{number + n}" for n in range(len(reads[0][0]))])
                        number, offsets = number + names.size, np.arange(names.size + 1) * LENGTH
                        for file, columns in zip((one, other), reads, strict=True):
                            file.write(
                                to_text(names, *(Ragged(x.ravel(), offsets) for x in columns))
                            )

    def _event(self, start, kind):
        size, bases = min(int(self.rng.zipf(1.7)), 20), self.bases
        if kind == "SNV":
            base = BASE_LETTERS[(BASE_CODES[bases[start]] + self.rng.integers(1, 4)) % 4]
            return Event(start, start + 1, bytes([base]))
        if kind == "duplication":
            event = Event(start, start, bases[start : start + next(self._lengths)])
        elif self.rng.random() < 0.6:
            event = Event(start, start + size, b"")
        else:
            event = Event(start, start, BASE_LETTERS[self.rng.integers(0, 4, size)].tobytes())
        return left_aligned(event, memoryview(bases), start - 400)

    def _haplotype(self, rank, is_tumour):
        """That of the molecules at a rank from 0 to 1. The lowest have the most mutations."""
        events = [own.event for own in self.mutations if is_tumour and rank < own.fraction]
        for _, event, genotype in self.germline:
            is_lost = is_tumour and event.start > self.loss
            events += [event] * genotype[int(rank >= 0.5 and not is_lost)]
        letters = spell(sorted(events), memoryview(self.bases), 0, len(self.bases))
        return BASE_CODES[np.frombuffer(letters, np.uint8)]

    def _pairs(self, codes, depth, library):
        rng = self.rng
        count = rng.poisson(depth * len(codes) / (2 * LENGTH))
        sizes = rng.normal(380, 70, count).clip(LENGTH, 700).astype(int)
        starts = np.sort(rng.integers(4, len(codes) - 710, count))
        slip_at, slip = self._slips(codes, starts, sizes)
        for first in range(0, count, BATCH):
            own = slice(first, first + BATCH)
            ends = np.stack([starts[own], starts[own] + sizes[own] - LENGTH])
            places = ends[..., None] + np.arange(LENGTH)
            places += (places >= slip_at[own, None]) * slip[own, None]
            is_flipped = rng.random(ends.shape[1]) < 0.5
            reads = self._damaged(codes, places, is_flipped, library)
            reads[1] = 3 - reads[1, :, ::-1]
            reads[:, is_flipped] = reads[::-1, is_flipped]
            yield list(map(self._sequenced, reads))

    def _slips(self, codes, starts, sizes):
        """Where each molecule loses (positive) or gains a unit. Each repeat has its own rate."""
        letters = BASE_LETTERS[codes]
        letters.flags.writeable = False
        start, end, period = tracts_in(letters, np.array([0]), np.array([len(codes)]))
        rate = np.minimum(
            1e-4 * 1.7 ** ((end - start) / period - np.where(period == 1, 6, 3)), 0.05
        )
        words = sum(codes[start - back].astype(int) << 2 * back for back in range(1, 6))
        rate *= np.random.default_rng(0).lognormal(0, 0.5, 1 << 12)[words]
        first, last = starts.searchsorted(start - 700), starts.searchsorted(start - 4)
        tract = np.repeat(np.arange(len(start)), self.rng.binomial(last - first, rate))
        molecule = self.rng.integers(first[tract], last[tract])
        is_over = starts[molecule] + sizes[molecule] > end[tract]
        tract, molecule = tract[is_over], molecule[is_over]
        at, by = np.zeros((2, len(starts)), int)
        at[molecule] = start[tract] + period[tract]
        by[molecule] = period[tract] * self.rng.choice([1, 1, -1], len(tract))
        return at, by

    def _damaged(self, codes, places, is_flipped, library):
        """The molecules' bases. Mates that overlap share these changes."""
        reads, highest = codes[places], PCR_ERRORS + 4 * library.deamination + library.oxidation
        span = places[1, :, -1] - places[0, :, 0] + 1
        molecule = np.repeat(np.arange(len(span)), self.rng.binomial(span, highest))
        place = places[0, molecule, 0] + self.rng.integers(span[molecule])
        flip, draw = 3 * is_flipped[molecule], highest * self.rng.random(len(place))
        base, following = codes[place] ^ flip, codes[place + np.where(flip, -1, 1)] ^ flip
        deamination = library.deamination * np.where(following == 2, 4, 1)
        is_damaged = draw - PCR_ERRORS < (base == 1) * deamination + (base == 2) * library.oxidation
        changed = (base + self.rng.integers(1, 4, len(place))) % 4
        new = np.select([draw < PCR_ERRORS, is_damaged], [changed, 3], base) ^ flip
        for side in range(2):
            offset = (place - places[side, molecule, 0]).clip(0, LENGTH - 1)
            is_read = (places[side, molecule, offset] == place) & (new != codes[place])
            reads[side, molecule[is_read], offset[is_read]] = new[is_read]
        return reads

    def _sequenced(self, codes):
        qual = QUALITIES[self.rng.integers(0, 256, codes.shape, np.uint8)]
        chances = (10 ** (np.arange(42) / -10)).astype(np.float32)
        is_wrong = self.rng.random(codes.shape, np.float32) < chances[qual]
        codes[is_wrong] = (codes[is_wrong] + self.rng.integers(1, 4, is_wrong.sum())) % 4
        return BASE_LETTERS[codes], qual
