"""Small cases as files, and a plain, slow comparison that tries every subset and phasing."""

import itertools
from typing import NamedTuple

import gpfdask as gpf

COLUMNS = "#CHROM POS ID REF ALT QUAL FILTER INFO"


class Edit(NamedTuple):
    """`bases` replace those from `start` to `end` on the haplotypes that are 1 in `genotype`."""

    start: int
    end: int
    bases: str
    genotype: tuple

    def record(self, contig, sequence, qual="."):
        """As VCF, with the base before it."""
        ref, pad = sequence[self.start : self.end], sequence[self.start - 1]
        pad *= len(ref) != len(self.bases)
        fields = contig, self.start + 1 - len(pad), pad + ref, pad + self.bases
        return line(*fields, "/".join(map(str, self.genotype)), qual)


def line(contig, pos, ref, alt, genotype, qual=".", filters="PASS"):
    return f"{contig} {pos} . {ref} {alt} {qual} {filters} . GT {genotype}"


def write_vcf(path, lines, samples="s", header=()):
    columns = f"{COLUMNS} FORMAT {samples}" if samples else COLUMNS
    text = "\n".join(["##fileformat=VCFv4.2", *header, columns, *lines, ""])
    path.write_text(text.replace(" ", "\t"))
    return path


def write_fasta(path, contigs):
    path.write_text("".join(f">{name}\n{bases}\n" for name, bases in contigs.items()))
    return path


def compared(client, *files, **settings):
    pipeline = gpf.compare(*files, **settings)
    pipeline.run(client)
    return pipeline["comparison"].value


def compared_lines(client, reference, folder, truth, calls, regions=None, **settings):
    """Compare the lines of two VCF files, within `regions` as the text of a BED file."""
    paths = write_vcf(folder / "truth.vcf", truth), write_vcf(folder / "calls.vcf", calls)
    if regions:
        (folder / "regions.bed").write_text(regions)
        settings["regions"] = folder / "regions.bed"
    return compared(client, reference, *paths, **settings)


def counts(comparison):
    """tp, fp and fn, of SNPs and indels together."""
    return tuple(comparison.summary[["tp", "fp", "fn"]].sum())


def spell(sequence, edits):
    """None if the edits overlap, as two indels after one base do."""
    edits = sorted(edits)
    for one, later in itertools.pairwise(edits):
        if later.start < one.end or (later.start == one.start and not is_snp(later)):
            return None
    for edit in reversed(edits):
        sequence = sequence[: edit.start] + edit.bases + sequence[edit.end :]
    return sequence


def is_snp(edit):
    return edit.end - edit.start == len(edit.bases)


def haplotypes(sequence, edits, ploidy):
    """Each set of haplotypes that the edits spell in some phasing."""
    for phasing in itertools.product(*(set(itertools.permutations(e.genotype)) for e in edits)):
        spelled = [
            spell(sequence, itertools.compress(edits, [genotype[copy] for genotype in phasing]))
            for copy in range(ploidy)
        ]
        if None not in spelled:
            yield tuple(sorted(spelled))


def most_matched(sequence, truth, calls, ploidy):
    """The most edits of both sides together that spell the same haplotypes."""
    true, called = (
        {
            spelled: size
            for size in range(len(edits) + 1)
            for subset in itertools.combinations(edits, size)
            for spelled in haplotypes(sequence, subset, ploidy)
        }
        for edits in (truth, calls)
    )
    return max(true[spelled] + called[spelled] for spelled in true.keys() & called.keys())
