"""What the germline pipeline needs, as far as the sizes of its files tell."""

from collections.abc import Sequence
from pathlib import Path

from gpfdask.aligner.process import INDEX_BYTES_PER_BASE
from gpfdask.engine.preflight import Needs
from gpfdask.formats.samplesheet import Sample

BASES_PER_BYTE_OF_TEXT, BASES_PER_COMPRESSED_BYTE = 0.4, 1.3  # binned qualities give more
PACKED_BYTES_PER_BASE = 0.35  # at least
BASES_PER_BYTE_OF_FASTA = 0.95  # at least
CORE_HOURS_PER_GIGABASE = 0.1  # by benchmarks/scale_model.py
TEXT_SUFFIXES = (".fq", ".fastq", ".txt", ".sam")


def needs_of(reference: Path, samples: Sequence[Sample], others: Sequence[Path]) -> Needs:
    reads = [path for sample in samples for path in sample.paths]
    bases, genome = sum(map(_bases, reads)), BASES_PER_BYTE_OF_FASTA * reference.stat().st_size
    memory = {"the reference": int(genome)}
    if any(sample.lanes for sample in samples):
        memory["the index"] = int(INDEX_BYTES_PER_BASE * genome)
    packed, hours = int(PACKED_BYTES_PER_BASE * bases), CORE_HOURS_PER_GIGABASE * bases / 1e9
    return Needs([reference, *reads, *others], memory, packed, hours)


def _bases(path: Path) -> float:
    is_text = path.suffix.lower() in TEXT_SUFFIXES
    return path.stat().st_size * (BASES_PER_BYTE_OF_TEXT if is_text else BASES_PER_COMPRESSED_BYTE)
