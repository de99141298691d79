"""A gVCF's lines: its sites, and the reference blocks between them."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpfdask.caller.confidence import Blocks
from gpfdask.caller.records import Formatter
from gpfdask.caller.reference_model import ReferenceModel
from gpfdask.caller.sites import NON_REF, Site
from gpfdask.formats.gvcf import MOST_PLOIDY
from gpfdask.reads.genome import BASE_CODES, BASE_LETTERS, Spans, coordinate
from gpfdask.reads.ragged import Array, Ragged


def gvcf_lines(
    sites: Sequence[Site], model: ReferenceModel, spans: Spans, formatter: Formatter
) -> bytes:
    """Cover each position of the spans once, by a site or a block, but where the ploidy is 0."""
    (contig, start, _), blocks, copies = model.blocks(0, spans)
    names = pa.array(formatter.contigs, pa.string()).take(contig)
    block_lines = _lines(blocks, names, blocks.start - start, copies, model.genome.bases)
    places = np.r_[coordinate(contig, start), [(site.contig << 32) + site.pos for site in sites]]
    lines = pa.concat_arrays([block_lines, pa.array(map(formatter.line, sites), pa.string())])
    return Ragged.from_arrow(lines.take(np.argsort(places))).values.tobytes()


def _lines(
    blocks: Blocks, contigs: pa.Array, origin: Array, copies: Array, bases: Array
) -> pa.Array:
    def text(numbers: Array) -> pa.Array:
        return pa.array(numbers).cast(pa.string())

    is_used = np.arange(blocks.pl.shape[1]) <= copies[:, None]
    pl = pa.ListArray.from_arrays(np.r_[0, np.cumsum(copies + 1)], text(blocks.pl[is_used]))
    genotypes = pa.array(["/".join("0" * count) for count in range(MOST_PLOIDY + 1)]).take(copies)
    letters = pa.array(list(BASE_LETTERS.tobytes().decode())).take(BASE_CODES[bases[blocks.start]])
    mean_depth = np.round(blocks.depth / (blocks.end - blocks.start)).astype(np.int64)
    return pc.binary_join_element_wise(
        *(
            contigs,
            "\t",
            text(blocks.start - origin + 1),
            "\t.\t",
            letters,
            f"\t{NON_REF}\t.\t.\tEND=",
        ),
        *(
            text(blocks.end - origin),
            "\tGT:DP:GQ:MIN_DP:PL\t",
            genotypes,
            ":",
            text(mean_depth),
            ":",
        ),
        *(text(np.minimum(blocks.pl[:, 1], 99)), ":", text(blocks.least_depth), ":"),
        *(pc.binary_join(pl, ","), "\n", ""),
    )
