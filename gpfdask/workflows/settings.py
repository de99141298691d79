"""What the ready pipelines can be told. The command line has a flag of the same name for each."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from gpfdask.bundles.partition_process import Paths, as_list
from gpfdask.caller.process import CallSettings
from gpfdask.errors import InputError
from gpfdask.reads.codecs import Packing

OPTIONAL_STAGES = ("markdup", "realign", "recalibrate")


@dataclass(frozen=True)
class Settings(CallSettings):
    known_sites: Paths = ()  # VCF files, for realignment, recalibration and the ID column
    sample: str | None = None  # names FASTQ reads, and records without a read group
    sex: str | None = None  # "XX" or "XY", of a single sample
    skip: Collection[str] = ()  # some of OPTIONAL_STAGES

    quality_encoding: str | None = None
    aligner: str = "minibwa"
    optical_distance: int = 100
    quality_bins: Sequence[int] = ()
    keep_original_qualities: bool = False

    # These change the time and the memory, and never the result.
    partition_length: int | None = None
    chunk_bases: int | None = None
    packing: Packing = field(default_factory=Packing)

    def __post_init__(self) -> None:
        super().__post_init__()
        if unknown := set(as_list(self.skip)) - set(OPTIONAL_STAGES):
            raise InputError(
                f"'{min(unknown)}' cannot be skipped; {', '.join(OPTIONAL_STAGES)} can"
            )

    def runs(self, stage: str) -> bool:
        return stage not in as_list(self.skip)
