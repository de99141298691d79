"""How one machine is best divided for a reference."""

from gpfdask.aligner.process import INDEX_BYTES_PER_BASE
from gpfdask.clusters.local import best_processes
from gpfdask.formats.fasta import most_bases
from gpfdask.storage.files import PathLike


def processes_for(reference: PathLike | None, cores: int | None, memory: int | str | None) -> int:
    return best_processes(cores, memory, footprint(reference))


def footprint(reference: PathLike | None) -> int:
    """Each worker process holds its own copy of the index, and maps the bases."""
    return int((INDEX_BYTES_PER_BASE + 1) * most_bases(reference)) if reference else 0
