"""The samples of a run, from whichever kind of input was given."""

import dataclasses
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from gpfdask.bundles.loader import FileLoader
from gpfdask.bundles.partition_process import Paths, as_list
from gpfdask.bundles.resources import SAMBundle
from gpfdask.errors import InputError
from gpfdask.files import PathLike, existing, refuse_repeats
from gpfdask.formats.alignments import AlignmentFile
from gpfdask.formats.fastq import Lane
from gpfdask.formats.samplesheet import Sample, read_samplesheet
from gpfdask.workflows.settings import Settings


def find_samples(
    fastq: Sequence[PathLike | None], bam: Paths, samplesheet: PathLike | None, settings: Settings
) -> list[Sample]:
    first, second = fastq
    if [first is not None, bool(as_list(bam)), samplesheet is not None].count(True) != 1 or (
        second and not first
    ):
        raise InputError("give the reads in one way: FASTQ (-1, -2), --bam, or --samplesheet")
    if samplesheet is not None:
        if settings.sample:
            raise InputError("the sample sheet names the samples, so --sample cannot")
        samples = read_samplesheet(samplesheet, settings.quality_encoding)
    elif first is not None:
        lane = Lane.of(
            first, second, sample=settings.sample, quality_encoding=settings.quality_encoding
        )
        samples = [Sample(lane.sample, [lane])]
    else:
        samples = _by_sample(list(map(existing, as_list(bam))), settings.sample)
    refuse_repeats([path for sample in samples for path in sample.paths])
    if settings.sex:
        if len(samples) > 1:
            raise InputError("--sex is for one sample; give several in a sample sheet")
        samples[0].sex = settings.sex
    return samples


def load_alignments(
    sample: Sample, name: str, reference: PathLike, settings: Settings, rename: bool
) -> SAMBundle:
    """With `rename`, all its read groups are given the sample's name."""
    reads = FileLoader.load_sam(sample.alignments, reference, packing=settings.packing)
    if rename:
        reads = dataclasses.replace(reads, header=reads.header.with_sample(sample.name))
    return SAMBundle.defined(name, reads)


def _by_sample(paths: Sequence[Path], given: str | None) -> list[Sample]:
    """Files of one sample are lanes, whose duplicates are marked together."""
    files = defaultdict[str, list[Path]](list)
    for path in paths:
        names = sorted(set(AlignmentFile.read_header(path).samples_by_group()) - {""})
        if not names and not given:
            raise InputError(
                f"{path} has no read group (@RG) with a sample (SM); name it with --sample"
            )
        if len(names) > 1 and given:
            raise InputError(
                f"{path} holds several samples, so --sample cannot name it: {', '.join(names)}"
            )
        files["+".join(names)].append(path)
    if given and len(files) > 1:
        raise InputError(
            f"the files hold several samples, so --sample cannot name them: {', '.join(filter(None, files))}"
        )
    return [Sample(given or name, alignments=own) for name, own in files.items()]
