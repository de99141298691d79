"""The sweep's samples: a contig for each planted variant, and reads from five kinds of library."""

import itertools
import random
import re
from typing import NamedTuple

import numpy as np
from sweep_score import Edit, leeway, spell

KINDS = "SNP", "MNP", "insertion", "deletion", "duplication"
CONTEXTS = "plain", "homopolymer", "STR", "tandem repeat"
LENGTHS = (1, 1), (2, 5), (6, 20), (21, 50), (51, 150), (151, 300)
SHEARED = "shotgun", "short insert"
FLANK = 650
ANCHOR = 10  # bases that a read needs on each side of what it spans
ADAPTERS = "AGATCGGAAGAGCACACGTCTGAACTCCAGTCAC", "AGATCGGAAGAGCGTCGTGTAGGGAAAGAGTGT"
COMPLEMENT = str.maketrans("ACGT", "TGCA")


class Setup(NamedTuple):
    library: str = "shotgun"
    depth: int = 30
    read_length: int = 150
    ploidy: int = 2
    divergence: float = 0.001


class Locus(NamedTuple):
    """A contig. Positions are on its reference, from 0."""

    reference: str
    kind: str
    context: str
    zygosity: str
    unit: str
    tract: range  # the repeat; empty in a plain context
    planted: list[Edit | None]  # by copy
    background: list[Edit]  # on all copies
    ends: range  # of the amplicon, or from the cut site on

    @property
    def length(self):
        return max(max(edit.end - edit.start, len(edit.bases)) for edit in self.planted if edit)

    @property
    def edits(self):
        return [sorted([*self.background, *filter(None, [edit])]) for edit in self.planted]

    def reach(self, edit):
        """The end of the repeat, or of what a planted allele replaces or copies."""
        is_copy = self.kind == "duplication" and edit.bases.replace(self.unit, "") != ""
        return max(self.tract.stop, edit.end + len(edit.bases) * is_copy)


def dna(rng, length):
    return "".join(rng.choices("ACGT", k=length))


def changed(rng, bases):
    return "".join(rng.choice("ACGT".replace(base, "")) for base in bases)


def plant(rng, setup):
    """A locus whose alleles each change some read. An amplicon's unread middle hides others."""
    while True:
        locus = _locus(rng, setup)
        plain = _fixed_reads(setup, locus, locus.background)
        carriers = itertools.compress(locus.edits, locus.planted)
        if setup.library in SHEARED or all(
            _fixed_reads(setup, locus, e) != plain for e in carriers
        ):
            return locus


def _fixed_reads(setup, locus, edits):
    """What is read from the ends that all molecules share."""
    left, right = (_moved(position, edits) for position in (locus.ends.start, locus.ends.stop))
    bases = spell(locus.reference, edits)[left:right]
    return bases[: setup.read_length], setup.library != "RAD" and bases[-setup.read_length :]


def _locus(rng, setup):
    kind, context = rng.choice(KINDS), rng.choice(CONTEXTS)
    unit, repeat = _repeat(rng, context)
    tract = range(FLANK, FLANK + len(repeat))
    reference = dna(rng, FLANK) + repeat + dna(rng, FLANK + 300)
    zygosity = rng.choice(("0/1", "1/1", "1/2")) if setup.ploidy > 1 else "1/1"
    start = rng.choice(tract or [FLANK])
    first = second = _allele(rng, kind, reference, start, unit, tract)
    while zygosity == "1/2" and spell(reference, [second]) == spell(reference, [first]):
        second = _allele(rng, kind, reference, start, unit, tract)
    carriers = setup.ploidy if zygosity == "1/1" else rng.randrange(1, setup.ploidy)
    planted = [first] * carriers + [None if zygosity == "0/1" else second] * setup.ploidy
    copied = max(len(first.bases), len(second.bases)) * (kind == "duplication" and len(unit) < 2)
    site = range(FLANK, max(first.end, second.end, tract.stop, start + copied))
    reference = reference[: site.stop + FLANK]
    ends, inside = _ends(rng, setup, site, min(first.start, second.start), len(reference))
    taken = range(min(first.start, second.start) - 4, max(first.end, second.end) + 1)
    background = list(_background(rng, reference, setup.divergence, inside, taken))
    planted = [edit and _as_copied(reference, edit, background) for edit in planted[: setup.ploidy]]
    return Locus(reference, kind, context, zygosity, unit, tract, planted, background, ends)


def _as_copied(reference, edit, background):
    """A duplication copies the sample's own bases, not the reference's."""
    end = edit.start + len(edit.bases)
    if edit.growth <= 0 or edit.bases != reference[edit.start : end]:
        return edit
    within = [other for other in background if edit.start < other.start and other.end < end]
    return edit._replace(bases=spell(reference[:end], within)[edit.start :][:300])


def _repeat(rng, context):
    """A unit and its tract. The copies of a long unit differ by a base in a hundred."""
    if context == "plain":
        return "", ""
    if context == "homopolymer":
        return (unit := dna(rng, 1)), unit * rng.randint(6, 25)
    unit = "AA"
    while unit in (unit + unit)[1:-1]:
        unit = dna(rng, rng.randint(2, 6) if context == "STR" else rng.randint(7, 50))
    if context == "STR":
        return unit, unit * max(3, rng.randint(12, 60) // len(unit))
    repeat = unit * rng.randint(2, 5)
    return unit, "".join(changed(rng, base) if rng.random() < 0.01 else base for base in repeat)


def _allele(rng, kind, reference, start, unit, tract):
    """In a repeat, deletions that fit and duplications are of whole units."""
    if kind in ("SNP", "MNP"):
        end = start + (1 if kind == "SNP" else rng.randint(2, 10))
        return Edit(start, end, changed(rng, reference[start:end]))
    length = rng.randint(*rng.choice(LENGTHS))
    if kind == "insertion":
        return Edit(start, start, dna(rng, length))
    units = unit * max(1, length // len(unit)) if unit else ""
    if kind == "deletion":
        if 0 < len(units) < len(tract):
            return Edit(tract.start, tract.start + len(units), "")
        return Edit(start, start + length, "")
    if len(unit) > 1 or 0 < len(units) <= len(tract):
        return Edit(tract.start, tract.start, units)
    return Edit(start, start, reference[start : start + length])


def _ends(rng, setup, site, start, length):
    """Fixed ends that put the variant's start in a read, and what lies between their primers."""
    if setup.library in SHEARED:
        return range(length), range(20, length - 20)
    fixed = 20 if setup.library == "amplicon" else 6  # a primer, or a restriction site
    left = start - rng.randint(fixed + 1, setup.read_length - ANCHOR)
    if setup.library == "amplicon":
        right = site.stop + rng.randint(fixed + 1, setup.read_length - ANCHOR)
    else:
        right = length if setup.library == "RAD" else max(site.stop + 30, left + 350)
    return range(left, right), range(left + fixed, right - fixed)


def _background(rng, reference, divergence, inside, taken):
    """The differences that a strain or a species has from its reference: a tenth are indels."""
    at = inside.start
    while (at := at + 1 + int(rng.expovariate(divergence))) < inside.stop - 3:
        if at in taken:
            continue
        size = rng.randint(1, 3)
        snp = Edit(at, at + 1, changed(rng, reference[at]))
        indels = Edit(at, at + size, ""), Edit(at, at, dna(rng, size))
        yield (edit := snp if rng.random() < 0.9 else rng.choice(indels))
        at = edit.end


def _moved(position, edits):
    """Where a position of the reference lies on a haplotype."""
    return position + sum(edit.growth for edit in edits if edit.end < position)


def _to_span(locus, edit):
    """Where a planted allele lies on its haplotype, with its repeat, and an anchor on each side."""
    places = leeway(locus.reference, edit)
    start, end = min(places.start, locus.tract.start), max(places.stop, locus.reach(edit))
    start, end = (_moved(position, locus.background) for position in (start, end))
    return start - ANCHOR, end + edit.growth + ANCHOR


def _molecule(rng, setup, left, right):
    """The start and end of a molecule of a haplotype that is read from `left` to `right`."""
    if setup.library in ("amplicon", "ddRAD"):
        return left, right
    mean = setup.read_length * 0.9 if setup.library == "short insert" else setup.read_length + 250
    size = min(max(35, int(rng.gauss(mean, mean / 5))), right - left)
    start = left if setup.library == "RAD" else rng.randint(left, right - size)
    return start, start + size


def _stutter(setup, locus, haplotype):
    """Where the repeat starts, and the share of molecules that gain or lose a unit of it."""
    if not 0 < len(locus.unit) <= 6:
        return 0, 0
    runs = re.finditer(f"(?:{locus.unit})+", haplotype)
    start, end = max((run.span() for run in runs), key=lambda s: s[1] - s[0], default=(0, 0))
    per_unit = 0.002 if setup.library in SHEARED else 0.006  # the others are made by PCR
    return start, min(per_unit * ((end - start) // len(locus.unit) - 4), 0.2)


def fragments(rng, setup, locus):
    """A locus's fragments, and whether each planted allele is spanned by one of their reads."""
    length, found, spanned = setup.read_length, [], set()
    per_pair = 2 * length if setup.library != "short insert" else 1.7 * length
    pairs = setup.depth * (len(locus.reference) / per_pair if setup.library in SHEARED else 1)
    copies = rng.choices(range(setup.ploidy), k=round(pairs * rng.gammavariate(50, 1 / 50)))
    for copy, (edit, edits) in enumerate(zip(locus.planted, locus.edits, strict=True)):
        haplotype = spell(locus.reference, edits)
        left, right = _moved(locus.ends.start, edits), _moved(locus.ends.stop, edits)
        low, high = _to_span(locus, edit) if edit else (0, 0)
        slip, stutter = _stutter(setup, locus, haplotype)
        count = copies.count(copy)
        if setup.library in SHEARED:
            count = round(count * len(haplotype) / len(locus.reference))
        for _ in range(count):
            start, end = _molecule(rng, setup, left, right)
            if start <= low and high <= end and min(high - start, end - low) <= length:
                spanned.add(edit)
            bases = haplotype[start:end]
            if start < slip < end - len(locus.unit) and rng.random() < stutter:
                units = locus.unit * rng.choice((0, 0, 2))
                bases = haplotype[start:slip] + units + haplotype[slip + len(locus.unit) : end]
            if "RAD" not in setup.library and rng.random() < 0.5:
                bases = bases.translate(COMPLEMENT)[::-1]
            found += [bases] * (2 if rng.random() < 0.05 else 1)  # PCR duplicates
    return found, spanned >= set(filter(None, locus.planted))


def write_fastq(path, strands, adapter, length, rng):
    """Qualities of 37, 25 and 11, worse in some reads and toward the end, with errors to match."""
    poor = rng.gamma(1.5, 1 / 1.5, (4096, 1)) * np.linspace(0.01, 0.06, length)
    draws = rng.random(poor.shape)
    profiles = np.select([draws < poor, draws < 2.5 * poor], [11, 25], 37).astype(np.uint8)
    error_rates = (10 ** (profiles / -10) * 65536).astype(np.uint16)
    lines = [(profile + 33).tobytes() for profile in profiles]
    tail, letters = adapter + "G" * length, np.frombuffer(b"ACTG", np.uint8)
    text = "".join((strand + tail)[:length] for strand in strands)
    bases = np.frombuffer(bytearray(text, "ascii"), np.uint8).reshape(-1, length)
    chosen = rng.integers(len(profiles), size=len(bases))
    errors = rng.integers(65536, size=bases.shape, dtype=np.uint16) < error_rates[chosen]
    bases[errors] = letters[((bases[errors] >> 1) + rng.integers(1, 4, errors.sum())) % 4]
    with path.open("wb") as file:
        for number, (read, profile) in enumerate(zip(bases, chosen, strict=True)):
            file.write(b"@r%d\n%s\n+\n%s\n" % (number, read.tobytes(), lines[profile]))


def simulate(folder, setup, count, seed):
    """Write ref.fa, 1.fq and 2.fq. Give each contig's locus, and whether reads span it."""
    rng = random.Random(f"{seed} {tuple(setup)}")
    loci, forward = {}, []
    for number in range(count):
        found, is_spanned = fragments(rng, setup, locus := plant(rng, setup))
        loci[f"locus{number}"] = locus, is_spanned
        forward += found
    rng.shuffle(forward)
    contigs = (f">{name}\n{locus.reference}\n" for name, (locus, _) in loci.items())
    (folder / "ref.fa").write_text("".join(contigs))
    backward = [bases.translate(COMPLEMENT)[::-1] for bases in forward]
    errors = np.random.default_rng(rng.getrandbits(64))
    for name, strands, adapter in zip(("1.fq", "2.fq"), (forward, backward), ADAPTERS, strict=True):
        write_fastq(folder / name, strands, adapter, setup.read_length, errors)
    return loci
