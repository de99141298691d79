"""One person's SNPs, indels and changes of tandem repeats, drawn at about a human's rates."""

import re
from typing import NamedTuple

import pysam

TRANSITION = dict(zip("ACGT", "GTAC", strict=True))
TANDEM_REPEAT = re.compile(r"([ACGT])\1{6,}|([ACGT]{2,4}?)\2{4,}")
UNITS_GAINED = {-3: 0.04, -2: 0.1, -1: 0.36, 1: 0.36, 2: 0.1, 3: 0.04}
BASES_PER_SNP, BASES_PER_INDEL = 900, 14_000
MARGIN = 500  # no variant lies this near a contig's end
CLEAR_OF_GAPS = 400


class Variant(NamedTuple):
    start: int
    ref: str
    alts: list[str]
    genotype: tuple[int, int]


def draw_variants(rng, sequence):
    """Draw the variants of one contig. They are sorted, and do not overlap."""

    def positions(one_in):
        return rng.integers(MARGIN, len(sequence) - MARGIN, len(sequence) // one_in).tolist()

    snps = positions(BASES_PER_SNP)
    snps += [at + int(rng.geometric(0.15)) for at in snps[::12]]  # clusters
    drawn = [_snp(rng, sequence, at) for at in snps]
    drawn += [_indel(rng, sequence, at) for at in positions(BASES_PER_INDEL)]
    for repeat in TANDEM_REPEAT.finditer(sequence, MARGIN, len(sequence) - MARGIN):
        if rng.random() < min(0.6, 0.012 * (len(repeat[0]) - 5) ** 1.3):
            drawn.append(_repeat_change(rng, sequence, repeat))
    kept, free_from = [], 0
    for variant in sorted(drawn, key=lambda variant: variant.start):
        flanks = sequence[variant.start - CLEAR_OF_GAPS : variant.start + CLEAR_OF_GAPS]
        if variant.start >= free_from and "N" not in flanks:
            kept.append(variant)
            free_from = variant.start + len(variant.ref)
    return kept


def haplotype(sequence, variants, copy):
    """Spell the first or the second copy of a contig."""
    pieces, at = [], 0
    for start, ref, alts, genotype in variants:
        pieces += [sequence[at:start], [ref, *alts][genotype[copy]]]
        at = start + len(ref)
    return "".join([*pieces, sequence[at:]])


def write_vcf(path, contigs, variants, has_genotypes):
    """Write each contig's variants to `path`.gz, with an index."""
    with path.open("w") as vcf:
        vcf.write('##fileformat=VCFv4.2\n##FORMAT=<ID=GT,Number=1,Type=String,Description="GT">\n')
        vcf.writelines(f"##contig=<ID={name},length={len(b)}>\n" for name, b in contigs.items())
        vcf.write("#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO")
        vcf.write("\tFORMAT\tSIM\n" if has_genotypes else "\n")
        for name in contigs:
            for start, ref, alts, genotype in sorted(variants[name], key=lambda one: one.start):
                vcf.write(f"{name}\t{start + 1}\t.\t{ref}\t{','.join(alts)}\t.\tPASS\t.")
                vcf.write("\tGT\t{}|{}\n".format(*genotype) if has_genotypes else "\n")
    pysam.tabix_index(str(path), preset="vcf", force=True)


def _genotype(rng):
    return [(0, 1), (1, 0), (1, 1)][rng.choice(3, p=[0.31, 0.31, 0.38])]


def _snp(rng, sequence, at):
    base = sequence[at]
    transition = TRANSITION.get(base, "A")
    transversions = [other for other in "ACGT" if other not in (base, transition)]
    alt = transition if rng.random() < 0.68 else str(rng.choice(transversions))
    return Variant(at, base, [alt], _genotype(rng))


def _indel(rng, sequence, at):
    length = min(int(rng.zipf(1.7)), 60)
    if rng.random() < 0.5:
        return Variant(at, sequence[at : at + length + 1], [sequence[at]], _genotype(rng))
    alt = sequence[at] + "".join(rng.choice(list("ACGT"), length))
    return Variant(at, sequence[at], [alt], _genotype(rng))


def _repeat_change(rng, sequence, repeat):
    """Add or drop a few units. In one repeat in five, the two copies change differently."""
    unit, at = repeat[1] or repeat[2], repeat.start() - 1
    gains = rng.choice(list(UNITS_GAINED), 2, replace=False, p=list(UNITS_GAINED.values()))
    gains = gains[: 2 if rng.random() < 0.2 else 1]
    spanned = max(0, -min(gains))
    alts = [sequence[at] + unit * (spanned + gain) for gain in gains]
    genotype = (1, 2) if len(alts) == 2 else _genotype(rng)
    return Variant(at, sequence[at] + unit * spanned, alts, genotype)
