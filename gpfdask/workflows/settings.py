"""What the ready pipelines can be told. The command line has a flag for each."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from gpfdask.annotation.requests import Request
from gpfdask.bundles.saved_reads import codec_names
from gpfdask.caller.settings import CallSettings
from gpfdask.engine.resource import as_list
from gpfdask.errors import InputError
from gpfdask.qc.verdicts import Thresholds
from gpfdask.reads.codecs import Packing
from gpfdask.storage.files import PathLike, Paths, existing

OPTIONAL_STAGES = ("markdup", "realign", "recalibrate", "phase", "structural", "quality")


@dataclass(frozen=True)
class Settings(CallSettings):
    """The further keywords of `germline` and of the stages alone."""

    known_sites: Paths = ()  # VCF files, for realignment, recalibration and the ID column
    sample: str | None = None  # by default from the FASTQ's name, or from the read groups
    sex: str | None = None  # "XX" or "XY", of a single sample
    pedigree: PathLike | None = field(default=None, kw_only=True)  # PED: who is whose child
    germline_resource: PathLike | None = field(default=None, kw_only=True)  # VCF with AF
    panel_of_normals: PathLike | None = field(default=None, kw_only=True)  # VCF of artifacts
    genes: PathLike | None = field(default=None, kw_only=True)  # GFF3 or GTF, for consequences
    annotate: str | Sequence[str | Request] = field(default=(), kw_only=True)  # FILE:FIELD,...
    primers: PathLike | None = field(default=None, kw_only=True)  # BED, of a scheme of amplicons
    consensus: bool = field(default=False, kw_only=True)  # write each sample's sequence too
    skip: Collection[str] = ()  # some of OPTIONAL_STAGES
    thresholds: Thresholds | Mapping[str, float] = field(
        default_factory=Thresholds, kw_only=True
    )  # of the verdicts

    quality_encoding: str | None = None
    umi: str | None = field(default=None, kw_only=True)  # where FASTQ's bases hold UMIs: "3M2S+T"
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
        # Several processes read these, so they must outlast one pass, as a glob does not.
        object.__setattr__(self, "known_sites", tuple(as_list(self.known_sites)))
        object.__setattr__(self, "annotate", tuple(self._requests))
        object.__setattr__(self, "thresholds", Thresholds.of(self.thresholds))
        if unknown := set(as_list(self.skip)) - set(OPTIONAL_STAGES):
            stages = ", ".join(OPTIONAL_STAGES)
            raise InputError(f"'{min(unknown)}' cannot be skipped; only these can: {stages}")
        if (self.quality_bins or self.keep_original_qualities) and not self.runs("recalibrate"):
            raise InputError("quality bins and original qualities need recalibration")

    @property
    def recorded(self) -> dict[str, object]:
        """As the record of a run keeps them."""
        thresholds = vars(Thresholds.of(self.thresholds))
        spelled = {"packing": codec_names(self.packing), "thresholds": thresholds}
        return vars(self) | spelled | {"annotate": [one.recorded for one in self._requests]}

    @property
    def files(self) -> list[Path]:
        """The inputs that the settings name."""
        paths = *as_list(self.known_sites), self.intervals, self.ploidy_regions, self.pedigree
        paths += self.germline_resource, self.panel_of_normals, self.primers
        sources = (path for request in self._requests for path in request.files)
        return [existing(path) for path in (*paths, self.genes, *sources) if path]

    @property
    def annotates(self) -> bool:
        return bool(self.genes or self.annotate)

    @property
    def _requests(self) -> list[Request]:
        return list(map(Request.parse, as_list(self.annotate)))

    @property
    def skipped(self) -> list[str]:
        return [stage for stage in OPTIONAL_STAGES if not self.runs(stage)]

    def runs(self, stage: str) -> bool:
        return stage not in as_list(self.skip)
