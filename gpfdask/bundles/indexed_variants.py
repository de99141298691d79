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
    tables = [schema.empty_table(file.header)]
    for contig, start, end in np.column_stack(info.spans(rank)).tolist():
        for table in file.tables([(file.header.contigs.names[contig], start, end)]):
            tables.append(table.filter(np.maximum(table["pos"].to_numpy(), 0) >= start))
    return pa.concat_tables(tables)
