"""The caller's settings."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import ClassVar

from gpfdask.errors import InputError
from gpfdask.formats.gvcf import MOST_PLOIDY
from gpfdask.storage.files import PathLike


@dataclass(frozen=True)
class CallSettings:
    """The keywords of `call`, and the `settings` of a HaplotypeCallerProcess."""

    ploidy: int | None = None  # of all contigs. By default 2, but by sex on a human X and Y
    ploidy_regions: PathLike | None = None  # BED with a ploidy in its fourth column, which prevails
    intervals: PathLike | None = None  # BED or an interval list: where to call
    padding: int = 0  # around each interval
    hard_filters: bool = False  # add GATK's thresholds to FILTER
    circular: Collection[str] = field(default=(), kw_only=True)  # contigs, besides mitochondria
    low_fraction: bool = field(default=False, kw_only=True)  # call alleles at any fraction

    # Where fractions are estimated, enough reads are kept to show an allele as rare as this.
    lowest_fraction: ClassVar[float] = 0.001

    def __post_init__(self) -> None:
        names = [self.circular] if isinstance(self.circular, str) else self.circular
        object.__setattr__(self, "circular", tuple(names))
        if self.ploidy is not None and not 1 <= self.ploidy <= MOST_PLOIDY:
            raise InputError(f"the ploidy must lie between 1 and {MOST_PLOIDY}")
        if self.padding < 0 or (self.padding and not self.intervals):
            raise InputError("padding needs intervals, and cannot be negative")

    def check_gvcf(self, is_asked_for: bool) -> None:
        if is_asked_for and self.low_fraction:
            raise InputError(
                "--low-fraction writes no gVCF, whose blocks rule out genotypes and not rare"
                " alleles. Give all samples to one run, which calls them jointly"
            )
