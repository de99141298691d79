"""Clips some of a run's kept reads again, as the run did before it called from them."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from gpfdask.cleaner.primers import sites
from gpfdask.cleaner.primers.trimming import Amplified, without_primers
from gpfdask.engine.record import RunRecord
from gpfdask.formats.fasta import Reference
from gpfdask.formats.header import Contigs
from gpfdask.formats.primers.reading import read_scheme
from gpfdask.reads.ragged import Array
from gpfdask.reads.schema import Reads

LIBRARIES = "amplified_libraries"  # the record's table of the samples whose primers were clipped
LIBRARY_COLUMNS = ["sample", "is_guessed", "read_length", "loses_duplicates"]


def clipped_again(
    reads: Reads, samples: Sequence[str], record: RunRecord, reference: Reference, contigs: Contigs
) -> Reads:
    """The reads, row for row. `samples` is by read. A scheme that is gone has to be guessed."""
    if (table := record.tables.get(LIBRARIES)) is None or not table["sample"].isin(samples).any():
        return reads
    path, scheme = Path(record.about.get("settings", {}).get("primers") or ""), None
    if path.is_file():
        scheme = sites.listed(read_scheme(path, reference), contigs.names)
    names, rows, libraries = np.array(samples), list[Array](), []
    for name, is_guessed, *others in table[table["sample"].isin(samples)].itertuples(index=False):
        rows.append(np.flatnonzero(names == name))
        libraries.append(Amplified(None if is_guessed else scheme, *others))
    made = without_primers(list(map(reads.take, rows)), libraries, reference.genome_for(contigs))
    sources = np.arange(reads.size)
    sources[np.concatenate(rows)] = reads.size + np.arange(sum(map(len, rows)))
    return Reads.concat([reads, *made]).take(sources)
