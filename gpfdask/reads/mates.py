"""The fields in which a record describes its mate."""

import numpy as np

from gpfdask.reads import cigar
from gpfdask.reads.flags import MATE_REVERSE, MATE_UNMAPPED, REVERSE, UNMAPPED
from gpfdask.reads.ragged import Array, join
from gpfdask.reads.schema import Reads
from gpfdask.reads.tags import integer_tag, text_tag, with_tags


def with_mate_fields(reads: Reads, mates: Array) -> Reads:
    """Describe row `mates[i]` in row i: flags, RNEXT, PNEXT, TLEN, MC and MQ. -1 skips a row.

    An unmapped read takes its mate's place. TLEN runs between the 5' ends, as bwa and Picard
    have it.
    """
    has_mate = mates >= 0
    mates = np.where(has_mate, mates, np.arange(reads.size))
    is_mapped, is_reverse = reads.flag & UNMAPPED == 0, reads.flag & REVERSE != 0
    mate_is_mapped = has_mate & is_mapped[mates]
    placed_by = np.where(~is_mapped & mate_is_mapped, mates, np.arange(reads.size))
    contig, pos = reads.contig[placed_by], reads.pos[placed_by]

    five_prime = pos + is_reverse * (cigar.reference_lengths(reads.cigar) - 1)
    distance = five_prime[mates] - five_prime
    tlen = (distance + np.sign(distance)) * (is_mapped & mate_is_mapped & (contig == contig[mates]))
    mate_bits = MATE_UNMAPPED * ~is_mapped[mates] | MATE_REVERSE * is_reverse[mates]
    flag = reads.flag & ~np.uint16(MATE_UNMAPPED | MATE_REVERSE) | mate_bits
    tags = join(
        text_tag("MC", cigar.to_text(reads.cigar).take(mates), mate_is_mapped),
        integer_tag("MQ", reads.mapq[mates], mate_is_mapped),
    )
    return reads._replace(
        flag=np.where(has_mate, flag, reads.flag).astype(np.uint16),
        contig=contig,
        pos=pos,
        mate_contig=np.where(has_mate, contig[mates], reads.mate_contig),
        mate_pos=np.where(has_mate, pos[mates], reads.mate_pos),
        tlen=np.where(has_mate, tlen, reads.tlen).astype(np.int32),
        tags=with_tags(reads.tags, tags),
    )
