"""What contamination, sex chromosomes and duplicates mean for a sample's verdict."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

import pandas as pd

from gpfdask.caller.contamination.estimate import Contamination
from gpfdask.caller.somatic.matching import is_other_person
from gpfdask.messages import some_of
from gpfdask.qc.identity.sex_chromosomes import SexChromosomes
from gpfdask.qc.verdicts import Finding, Thresholds, level_above, percent

MIXTURE = 0.3  # from this share on, neither individual is clearly the sample's own


def on_contamination(
    sample: str, found: Contamination | None, limits: Thresholds
) -> Iterator[Finding]:
    if not found or not found.is_sure:
        return
    share = found.share
    if level := level_above(
        share, limits.warn_contamination_above, limits.fail_contamination_above
    ):
        reason = f"About {percent(share)} of its reads are of another individual"
        question = "; were two samples merged?" if share >= MIXTURE else "."
        yield Finding(sample, level, reason + question)


def on_possible_mixture(
    sample: str, found: Contamination | None, limits: Thresholds
) -> Iterator[Finding]:
    """A sample does not pass if it is likelier than not to deserve a failure."""
    if found and not found.is_sure and found.share > limits.fail_contamination_above:
        reason = f"It may be a mixture: about {percent(found.share)} of its reads seem to be of"
        yield Finding(sample, "warn", f"{reason} another individual, but its SNPs leave a doubt.")


def on_polyploid(
    sample: str, found: Contamination, is_usual: bool, limits: Thresholds
) -> Iterator[Finding]:
    """One sample's reads cannot tell a polyploid from a mixture, but few of a run are mixtures.

    `is_usual` says that there are several such samples, and that they are most of those judged.
    """
    mixed = f"about {percent(found.share)} of its reads are of another individual"
    if is_usual:
        reason = (
            "Like most samples here it seems to be polyploid, but was taken for a diploid:"
            f" give --ploidy. Otherwise it is a pool, or {mixed}."
        )
    else:
        reason = (
            f"Its alleles do not fit two copies. Either {mixed}, as when two samples were merged,"
            " or it is polyploid and needs --ploidy."
        )
    for finding in on_contamination(sample, found, limits):
        yield finding._replace(reason=reason)


def on_strains(sample: str, found: Contamination | None, limits: Thresholds) -> Iterator[Finding]:
    for finding in on_contamination(sample, found, limits):
        assert found
        reason = f"It is mixed: about {percent(found.share)} of its reads are of a second strain"
        ending = ", unless it is no haploid." if found.share >= MIXTURE else "."
        yield finding._replace(reason=reason + ending)


def on_divergence(sample: str, share: float, limits: Thresholds) -> Iterator[Finding]:
    if level := level_above(share, limits.warn_divergence_above):
        reason = f"It differs from the reference at {percent(share)} of the bases:"
        yield Finding(
            sample, level, f"{reason} it is another species, or needs a closer reference."
        )


def on_tumour(
    tumour: str, normal: str | None, found: Contamination | None, limits: Thresholds
) -> Iterator[Finding]:
    if is_other_person(found):
        reason = f"It is not of the same individual as its normal, {normal}; were samples swapped?"
        yield Finding(tumour, "fail", reason)
    else:
        yield from on_contamination(tumour, found, limits)


def on_sex_chromosomes(sample: str, found: SexChromosomes) -> Iterator[Finding]:
    if found.name not in (None, "XX", "XY"):
        yield Finding(sample, "warn", f"Its sex chromosomes look like {found.name}.")


def on_duplicates(pairs: pd.DataFrame, patients: Mapping[str, str]) -> Iterator[Finding]:
    """Samples that the sheet gives to one patient are expected to match."""
    twins = defaultdict[str, list[str]](list)
    for a, b in pairs.loc[pairs.relationship == "duplicate", ["sample_a", "sample_b"]].to_numpy():
        if not patients.get(a) or patients.get(a) != patients.get(b):
            twins[a].append(b)
            twins[b].append(a)
    for sample, others in twins.items():
        reason = f"Its genotypes are those of {some_of(others, 4)}: the same individual, or a twin."
        yield Finding(sample, "warn", reason)
