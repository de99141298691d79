"""An indexed VCF file as a set of variants, whose partitions are read when they are needed."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from gpfdask.bundles.variant_set import VariantSet
from gpfdask.engine.tasks import shared, tasks
from gpfdask.formats.indexed_vcf import IndexedVcf
from gpfdask.partitions.partition_info import PartitionInfo
from gpfdask.variants import schema
from gpfdask.variants.header import VcfHeader

PARTITION_LENGTH = 10_000_000


def indexed_variants(path: Path, header: VcfHeader) -> VariantSet:
    """The file need not be there yet."""
    info = PartitionInfo.of(header.contigs, PARTITION_LENGTH)
    file = IndexedVcf(path, header)
    return VariantSet(
        header, tasks("read_vcf", _read, shared(file), shared(info), range(len(info))), info
    )


def _read(file: IndexedVcf, info: PartitionInfo, rank: int) -> pa.Table:
    spans, names = info.spans(rank), file.header.contigs.names
    regions = [(names[contig], *edges) for contig, *edges in np.column_stack(spans).tolist()]
    table = pa.concat_tables([schema.empty_table(file.header), *file.tables(regions)])
    # A record that starts before the partition and reaches into it is the neighbour's.
    contig, pos = table["contig"].to_numpy(), table["pos"].to_numpy()
    return table.filter(spans.contain(contig, np.maximum(pos, 0)))
