"""Plants structural variants in real sequence, and writes them as VCF.

Positions are offsets into the contigs laid end to end. Events neither overlap nor touch.
"""

import bisect
import itertools
from typing import NamedTuple

import numpy as np
from structural_repeats import mobile_elements, repeat_pairs, reverse_complement

from gpfdask.reads.genome import BASE_LETTERS

KINDS = {"DEL": 0.36, "DUP": 0.23, "INS": 0.17, "INV": 0.2, "BND": 0.04}  # of the plain events
RECOMBINATIONS = {"DEL": 0.5, "DUP": 0.3, "INV": 0.2}
SIZE_EDGES, SIZE_SHARES = (50, 300, 1000, 10**4, 10**5, 10**6), (0.3, 0.22, 0.3, 0.15, 0.03)
LONGEST_INSERTION, L1_SHARE = 10_000, 0.25
APART = 1500  # from other events, and from the ends of contigs
TRIES = 2000
GENOTYPES = "", "1|0", "0|1", "1|1"
HEADER = """##fileformat=VCFv4.2
##INFO=<ID=SVTYPE,Number=1,Type=String,Description="Type">
##INFO=<ID=END,Number=1,Type=Integer,Description="Last base">
##INFO=<ID=SVLEN,Number=1,Type=Integer,Description="Change in length; of an inversion, its length">
##INFO=<ID=MATEID,Number=1,Type=String,Description="The other breakend">
##INFO=<ID=ORIGIN,Number=1,Type=String,Description="plain, ALU, L1, or repeats if between two">
##INFO=<ID=SVINSSEQ,Number=1,Type=String,Description="Bases added at the junction">
##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">
"""


class Reference(NamedTuple):
    bases: bytes
    edges: list[int]  # of the contigs

    def locate(self, offset):
        """The contig's name, and the position from 1 of the base before an offset."""
        number = bisect.bisect_left(self.edges, offset)
        return f"chr{number}", offset - self.edges[number - 1]


class Event(NamedTuple):
    """A translocation (BND) is reciprocal, between cuts at `start` and `end`."""

    kind: str
    start: int
    end: int
    origin: str = "plain"
    added: bytes = b""  # an insertion, or what is added at a junction
    is_inverted: bool = False  # a translocation that joins the two left parts, and the two right
    copies: int = 0  # a bit for each haplotype

    @property
    def spans(self):
        is_cut = self.kind == "BND"
        return [(self.start,) * 2, (self.end,) * 2] if is_cut else [(self.start, self.end)]


class Planter:
    def __init__(self, reference, rng):
        self.reference, self.rng, self.events = reference, rng, []
        self.taken = [(edge, edge) for edge in reference.edges]
        self.longest = min(SIZE_EDGES[-1], len(reference.bases) // 20)

    def plant(self, count):
        """A third are mobile elements or lie between repeats. The longest get their place first."""
        bases, edges = self.reference
        elements = mobile_elements(bases)
        contigs = itertools.pairwise(edges)
        pairs = np.vstack([repeat_pairs(bases[a:b]) + np.array([a, a, 0]) for a, b in contigs])
        ninth = -(-count // 9)
        plain = [(self._choose(KINDS), self._size()) for _ in range(count - 3 * ninth - 1)]
        for kind, size in sorted([("DEL", self.longest), *plain], key=lambda one: -one[1]):
            self._place(self._plain, kind, size)
        for _ in range(ninth):
            self._place(self._recombination, pairs, self._choose(RECOMBINATIONS))
            self._place(self._element_deleted, elements)
            self._place(self._element_inserted, elements)
        return sorted(self.events, key=lambda event: event.start)

    def _place(self, draw, *arguments):
        for _ in range(TRIES):
            if (event := draw(*arguments)) and all(map(self._is_free, event.spans)):
                copies = self.rng.integers(1, 3 if event.kind == "BND" else 4)
                self.events.append(event._replace(copies=int(copies)))
                self.taken = sorted(self.taken + event.spans)
                return
        raise SystemExit("the sequence has no room for so many events, or too few Alu and L1")

    def _is_free(self, span):
        after = bisect.bisect_left(self.taken, span)
        return 0 < after < len(self.taken) and (
            self.taken[after - 1][1] + APART <= span[0] and span[1] + APART <= self.taken[after][0]
        )

    def _choose(self, shares):
        return str(self.rng.choice(list(shares), p=list(shares.values())))

    def _size(self):
        band = self.rng.choice(len(SIZE_SHARES), p=SIZE_SHARES)
        size = round(np.exp(self.rng.uniform(*np.log(SIZE_EDGES[band : band + 2]))))
        return size if size <= self.longest else self._size()

    def _position(self):
        return int(self.rng.integers(len(self.reference.bases)))

    def _dna(self, length):
        return BASE_LETTERS[self.rng.integers(0, 4, length)].tobytes()

    def _plain(self, kind, size):
        """A fifth of the junctions have bases added, and two fifths a microhomology."""
        start, junction = self._position(), self.rng.random()
        if kind == "INS":
            size = size if size <= LONGEST_INSERTION else self._size()
            is_short = size <= LONGEST_INSERTION
            return is_short and Event(kind, start, start, added=self._dna(size))
        end, is_inverted = start + size, kind == "INV"
        if kind == "BND":
            start, end = sorted((start, self._position()))
            is_inverted = self.rng.random() < 0.5
            if self.reference.locate(start)[0] == self.reference.locate(end)[0]:
                return None
        if junction > 0.6 and size < 0.8 * self.longest:
            shared = self.reference.bases[start : start + self.rng.integers(2, 7)]
            word = reverse_complement(shared) if is_inverted else shared
            end = self.reference.bases.find(word, end, end + size // 4)
            if end < 0:
                return None
            end += len(word) * is_inverted
        added = self._dna(self.rng.integers(1, 25)) if junction < 0.2 else b""
        return Event(kind, start, end, added=added, is_inverted=is_inverted)

    def _recombination(self, pairs, kind):
        size, apart = self._size(), pairs[:, 1] - pairs[:, 0]
        fits = (size <= apart) & (apart <= min(2 * size, self.longest))
        rows = np.flatnonzero(fits & (pairs[:, 2] == (kind == "INV")))
        return len(rows) and Event(kind, *pairs[self.rng.choice(rows), :2].tolist(), "repeats")

    def _element(self, elements):
        family = "L1" if self.rng.random() < L1_SHARE else "ALU"
        own = [element for element in elements if element.family == family]
        return own and own[self.rng.integers(len(own))]

    def _element_deleted(self, elements):
        element = self._element(elements)
        return element and Event("DEL", element.start, element.end, element.family)

    def _element_inserted(self, elements):
        """With a tail of A, on either strand, between two copies of its target site."""
        if not (element := self._element(elements)):
            return None
        start, copy = self._position(), element.bases + b"A" * self.rng.integers(12, 45)
        copy = reverse_complement(copy) if self.rng.random() < 0.5 else copy
        target_site = self.reference.bases[start - self.rng.integers(7, 21) : start]
        return Event("INS", start, start, element.family, copy + target_site)


def write_vcf(path, reference, records):
    """A record is: the offset after its first base, ID, REF, ALT, INFO and GT."""
    with path.open("w") as file:
        file.write(HEADER)
        for contig, length in map(reference.locate, reference.edges[1:]):
            file.write(f"##contig=<ID={contig},length={length}>\n")
        file.write("#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\ttruth\n")
        for offset, name, ref, alt, info, genotype in sorted(records):
            cells = *reference.locate(offset), name, ref, alt, ".", "PASS", info, "GT", genotype
            print(*cells, sep="\t", file=file)


def to_records(events, reference):
    for number, event in enumerate(events):
        kind, start, end, origin, added, _, copies = event
        info, genotype = f"SVTYPE={kind};ORIGIN={origin}", GENOTYPES[copies]
        if kind == "BND":
            for offset, name, alt, mate in _breakends(f"BND{number}", event, reference):
                ref = chr(reference.bases[offset - 1])
                yield offset, name, ref, alt.format(ref), f"{info};MATEID={mate}", genotype
            continue
        ref, length = chr(reference.bases[start - 1]), end - start or len(added)
        info += f";END={reference.locate(end)[1]};SVLEN={-length if kind == 'DEL' else length}"
        if added and kind != "INS":
            info += f";SVINSSEQ={added.decode()}"
        alt = ref + added.decode() if kind == "INS" else f"<{kind}>"
        yield start, f"{kind}{number}", ref, alt, info, genotype


def junctions(event):
    """A translocation's two, each as two sides: a cut, and whether the bases before it are kept."""
    for keeps_left in (True, False):
        yield (event.start, keeps_left), (event.end, keeps_left == event.is_inverted)


def _breakends(name, event, reference):
    for number, sides in enumerate(junctions(event)):
        for side, added in enumerate((event.added, reverse_complement(event.added))):
            (cut, keeps_left), (other, other_keeps_left) = sides[side], sides[1 - side]
            bracket = "]" if other_keeps_left else "["
            mate = (
                bracket + "{}:{}".format(*reference.locate(other + 1 - other_keeps_left)) + bracket
            )
            if keeps_left:
                alt = "{}" + added.decode() + mate
            else:
                alt = mate + reverse_complement(added).decode() + "{}"
            names = f"{name}.{number}.{side}", f"{name}.{number}.{1 - side}"
            yield cut + 1 - keeps_left, names[0], alt, names[1]
