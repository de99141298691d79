"""Simulated people of one population, and their reads as a perfect aligner would place them."""

import numpy as np

from gpfdask.formats import alignments
from gpfdask.formats.header import SamHeader
from gpfdask.reads import flags
from gpfdask.reads.genome import BASE_LETTERS, Genome
from gpfdask.reads.ragged import Ragged
from gpfdask.reads.schema import NUMBERS, Reads
from gpfdask.workflows import simulation

LENGTH = 100  # of a read


class Population:
    """A person is two rows of flags: which of the SNPs each copy has."""

    def __init__(self, seed, lengths, heterozygosity=1e-3):
        self.rng = rng = np.random.default_rng(seed)
        self.lengths, self.size = lengths, sum(lengths.values())
        self.codes = rng.integers(0, 4, self.size).astype(np.uint8)
        self.ends = np.cumsum(list(lengths.values()))
        self.places = np.flatnonzero(rng.random(self.size) < 4.7 * heterozygosity)
        self.frequencies = 0.01 ** rng.random(len(self.places))  # as the neutral model has them
        self.alts = self.codes[self.places] ^ rng.choice([1, 2, 2, 2, 2, 3], len(self.places))

    @property
    def genome(self):
        return Genome.of(*(bases.decode() for bases in self.contigs.values()))

    @property
    def contigs(self):
        pieces = np.split(BASE_LETTERS[self.codes], self.ends[:-1])
        return {name: piece.tobytes() for name, piece in zip(self.lengths, pieces, strict=True)}

    def founder(self):
        return self.rng.random((2, len(self.places))) < self.frequencies

    def child(self, *parents):
        """The genome is a model of a large one: it recombines as often as a human's does."""
        crossings = self.rng.random((2, len(self.places))) < 60 / len(self.places)
        copies = (np.cumsum(crossings, axis=1) + self.rng.integers(2, size=(2, 1))) % 2
        return np.array([np.choose(*pair) for pair in zip(copies, parents, strict=True)])

    def reads(self, person, depth, lane=0, error=0.003):
        """Single reads from each of a person's copies alike."""
        rng, count = self.rng, round(self.size * depth / LENGTH)
        copies = np.tile(self.codes, (len(person), 1))
        copies[:, self.places] = np.where(person, self.alts, self.codes[self.places])
        start = rng.integers(0, self.size - LENGTH, count)
        start = start[
            self.ends.searchsorted(start, "right") == self.ends.searchsorted(start + LENGTH)
        ]
        windows, count = np.lib.stride_tricks.sliding_window_view(copies, LENGTH, 1), len(start)
        codes = windows[rng.integers(len(person), size=count), start].ravel()
        wrong = rng.integers(0, len(codes), rng.binomial(len(codes), error))
        codes[wrong] ^= rng.integers(1, 4, len(wrong), np.uint8)
        contig, rows = self.ends.searchsorted(start, "right"), np.arange(count + 1)
        numbers = {
            "flag": rng.choice([0, flags.REVERSE], count),
            "contig": contig,
            "pos": start - np.r_[0, self.ends][contig],
            "mapq": 60,
            "mate_contig": -1,
            "mate_pos": -1,
            "tlen": 0,
            "read_group": lane,
            "order": rng.integers(0, 1 << 62, count),
        }
        tag = np.frombuffer(f"RGZlane{lane}\0".encode(), np.uint8)
        return Reads(
            **{key: np.full(count, numbers[key], kind) for key, kind in NUMBERS.items()},
            name=Ragged(rng.integers(97, 123, 12 * count, np.uint8), 12 * rows),
            cigar=Ragged(np.full(count, LENGTH << 4, np.uint32), rows),
            seq=Ragged(BASE_LETTERS[codes], LENGTH * rows),
            qual=Ragged(np.full(len(codes), round(-10 * np.log10(error)), np.uint8), LENGTH * rows),
            tags=Ragged(np.tile(tag, count), len(tag) * rows),
        )

    def mixture(self, own, other, share, depth=30):
        parts = self.reads(own, depth * (1 - share)), self.reads(other, depth * share)
        return Reads.concat(parts).sorted()

    def write_reference(self, folder):
        return simulation.write_fasta(folder / "ref.fa", self.contigs)

    def write_sites(self, folder):
        """A catalogue with the alleles' frequencies."""
        contig = self.ends.searchsorted(self.places, "right")
        columns = (
            np.array(list(self.lengths))[contig],
            self.places - np.r_[0, self.ends][contig] + 1,
            *(np.array(list("ACGT"))[codes] for codes in (self.codes[self.places], self.alts)),
            self.frequencies,
        )
        rows = ("{}\t{}\t.\t{}\t{}\t.\t.\tAF={:.3g}".format(*x) for x in zip(*columns, strict=True))
        (path := folder / "known.vcf").write_text("\n".join(["#CHROM\tPOS", *rows, ""]))
        return path

    def write_bam(self, folder, sample, *lanes):
        return write_bam(folder, sample, self.lengths, Reads.concat(lanes))


def write_bam(folder, sample, lengths, reads):
    groups = [{"ID": f"lane{lane}", "SM": sample} for lane in range(reads.read_group.max() + 1)]
    header = SamHeader().with_records("SQ", ({"SN": x, "LN": n} for x, n in lengths.items()))
    header = header.with_records("RG", groups).with_sort_order("coordinate")
    alignments.write_part(reads.sorted(), header, folder / "part", "bam", None)
    alignments.join_parts([folder / "part"], header, path := folder / f"{sample}.bam", "bam", None)
    return path
