"""A gVCF's records: its sites, and the reference blocks between them."""

import numpy as np
import pyarrow as pa

from gpfdask.caller.records import integers
from gpfdask.caller.reference_model import ReferenceModel
from gpfdask.caller.sample_columns import MOST_GQ
from gpfdask.caller.sites import NON_REF
from gpfdask.reads.genome import BASE_CODES, BASE_LETTERS, Spans
from gpfdask.variants import genotypes, schema
from gpfdask.variants.header import VcfHeader


def with_blocks(
    variants: pa.Table, model: ReferenceModel, spans: Spans, header: VcfHeader
) -> pa.Table:
    """Add reference blocks on what the sites leave of the spans, except where the ploidy is 0."""
    (contig, start, end), blocks, copies = model.blocks(0, spans)
    ones, letters = np.ones(len(copies), np.int64), pa.array(list(BASE_LETTERS.tobytes().decode()))
    ploidies = np.arange(copies.max(initial=0) + 1)
    by_ploidy = genotypes.from_alleles(np.zeros(ploidies.sum(), np.int64), ploidies, ploidies < 0)
    is_used = np.arange(blocks.pl.shape[1]) <= copies[:, None]
    snp_gq = np.minimum(blocks.snp_gq, MOST_GQ)
    is_surer = snp_gq > blocks.pl[:, 1]
    entries = {
        "GT": by_ploidy.take(copies),
        "DP": integers(np.round(blocks.depth / (end - start)).astype(np.int64)),
        "GQ": integers(np.minimum(blocks.pl[:, 1], MOST_GQ)),
        "MIN_DP": integers(blocks.least_depth),
        "PL": schema.lists_of(copies + 1, integers(blocks.pl[is_used])),
    }
    columns = {
        "contig": contig,
        "pos": start,
        "ref": letters.take(BASE_CODES[model.genome.bases[blocks.start]]),
        "alt": schema.lists_of(ones, pa.repeat(NON_REF, len(ones))),
        f"{schema.INFO}END": end,
        f"{schema.INFO}BOUNDED": np.zeros(len(ones), bool),
        f"{schema.FORMAT}SNP_GQ": schema.lists_of(ones * is_surer, integers(snp_gq[is_surer])),
    } | {schema.FORMAT + key: schema.lists_of(ones, own) for key, own in entries.items()}
    table = pa.concat_tables([schema.table_of(header, columns), variants])
    return table.take(np.argsort(schema.coordinates(table), kind="stable"))
