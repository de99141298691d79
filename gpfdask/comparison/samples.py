"""Chooses the sample to compare in each of the two files."""

from collections.abc import Sequence

from gpfdask.errors import InputError
from gpfdask.formats.vcf_parser import parse_header
from gpfdask.formats.vcf_text import VcfSurvey
from gpfdask.messages import some_of
from gpfdask.variants.header import COLUMNS

FLAGS = "--truth-sample", "--sample"  # by side
MOST_SHOWN = 5


def samples_of(survey: VcfSurvey) -> list[str]:
    return survey.header[-1].split("\t")[len(COLUMNS) :]


def choose_samples(surveys: Sequence[VcfSurvey], wanted: Sequence[str | None]) -> list[str | None]:
    """The one that is wanted, the only one, or else the only one that the other file offers too.

    A file without samples gives None, as does one whose header shows that they have no genotypes.
    """
    offered = []
    for survey, name, flag in zip(surveys, wanted, FLAGS, strict=True):
        samples = samples_of(survey)
        if name is not None and name not in samples:
            raise InputError(f"{survey.path} has no sample '{name}' ({flag}), but {_some(samples)}")
        offered.append([one for one in samples if name in (None, one)])

    chosen = []
    for survey, own, others, flag in zip(surveys, offered, reversed(offered), FLAGS, strict=True):
        fitting = own if len(own) < 2 else list(filter(set(others).__contains__, own))
        if len(own) > 1 and len(fitting) != 1 and not _lacks_genotypes(survey):
            raise InputError(f"{survey.path} has the samples {_some(own)}; choose one with {flag}")
        chosen.append(fitting[0] if len(fitting) == 1 else None)
    return chosen


def _lacks_genotypes(survey: VcfSurvey) -> bool:
    """As do the somatic calls of Manta and Strelka, with a column for tumour and for normal."""
    keys = [field.key for field in parse_header(survey.header).formats]
    return bool(keys) and "GT" not in keys


def _some(names: Sequence[str]) -> str:
    return some_of([f"'{name}'" for name in names], MOST_SHOWN) or "none"
