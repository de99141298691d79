"""The table of false and missed variants, each spelled as a normalised VCF record would be."""

import numpy as np
import pyarrow as pa

from gpfdask.comparison.alleles import CALLS, FILTERED, NO_GENOTYPE, TRUTH, Alleles
from gpfdask.comparison.matching import ALL_COPIES, Verdicts
from gpfdask.comparison.scores import TYPES, type_of
from gpfdask.formats.fasta import Reference
from gpfdask.reads.ragged import Array, gather, join

ERRORS = "fn", "fp"  # by side
CAUSES = "missed", "false", "genotype", "filtered"  # the first two by side


def error_table(
    verdicts: Verdicts, is_counted: Array, alleles: Alleles, reference: Reference
) -> pa.Table:
    rows, side = np.nonzero((verdicts.is_wrong[:FILTERED] & is_counted).T)
    genome, start, end = reference.genome, verdicts.start[rows], verdicts.end[rows]
    contig = np.searchsorted(genome.starts, start, "right") - 1
    bases, pos = verdicts.bases.take(rows), start - genome.starts[contig]
    is_padded = (start == end) | (bases.lengths == 0)
    before, after = (is_padded & (pos > 0)) * 1, (is_padded & (pos == 0)) * 1
    pads = gather(genome.bases, start - before, before), gather(genome.bases, end, after)

    share, allele = verdicts.share[:, rows], verdicts.allele[:, rows]
    is_filtered = (side == TRUTH) & (share[FILTERED] > 0)
    cause = np.select([share[:FILTERED].all(axis=0), is_filtered], [2, 3], side)
    call = np.where(share[CALLS] > 0, allele[CALLS], allele[FILTERED])
    lacks_qual = ~share[CALLS:].any(axis=0) | np.isinf(alleles.qual[call])
    columns = {
        "contig": _names(reference.synonyms.contigs.names, contig),
        "pos": pos + 1 - before,
        "ref": gather(genome.bases, start - before, end - start + before + after).to_strings(),
        "alt": join(pads[0], bases, pads[1]).to_strings(),
        "type": _names(TYPES, type_of(verdicts)[rows]),
        "error": _names(ERRORS, side),
        "cause": _names(CAUSES, cause),
        "truth_gt": _genotypes(share[TRUTH], alleles.ploidy[allele[TRUTH]]),
        "calls_gt": _genotypes(share[CALLS], alleles.ploidy[allele[CALLS]]),
        "qual": pa.array(alleles.qual[call], mask=lacks_qual),
        "record_pos": alleles.pos[verdicts.allele[side, rows]],
        "unsure": verdicts.is_unsure[rows],
    }
    return pa.table(columns)


def _names(names: tuple[str, ...], numbers: Array) -> pa.Array:
    used, places = np.unique(numbers, return_inverse=True)
    return pa.array([names[number] for number in used], pa.string()).take(places)


def _genotypes(share: Array, ploidy: Array) -> pa.Array:
    """As if the variant had a record of its own. Null where the side lacks it."""
    copies = -(-share * ploidy // ALL_COPIES)
    kinds, places = np.unique(copies << 32 | ploidy, return_inverse=True)
    texts = [spelled_genotype(*divmod(kind, 1 << 32)) for kind in kinds.tolist()]
    return pa.array(texts, pa.string()).take(pa.array(places, mask=share == 0))


def spelled_genotype(copies: int, ploidy: int) -> str:
    return "." if ploidy == NO_GENOTYPE else "/".join("0" * (ploidy - copies) + "1" * copies)
