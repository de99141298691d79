"""The samples of a run, from whichever kind of input was given."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from gpfdask.engine.resource import as_list
from gpfdask.errors import InputError
from gpfdask.formats.alignments import AlignmentFile
from gpfdask.formats.fasta import Reference
from gpfdask.formats.fastq import Lane
from gpfdask.formats.fastq.umis import read_structures
from gpfdask.formats.pedigree import read_pedigree, require_some, sexes_in
from gpfdask.formats.samplesheet import Sample, check_sample_count, read_samplesheet
from gpfdask.reads.checks import require_short
from gpfdask.reads.flags import UNMAPPED
from gpfdask.reads.schema import Reads
from gpfdask.storage.files import PathLike, Paths, existing, refuse_repeats
from gpfdask.workflows.settings import Settings

GLANCE_BYTES = 2_000_000
FIRST_MATE = re.compile(r"(.*[._]R?)1((?:_\d{3})?\.(?:fastq|fq|txt)(?:\.\w+)?)", re.IGNORECASE)


def find_samples(
    fastq: Sequence[PathLike | None], bam: Paths, samplesheet: PathLike | None, settings: Settings
) -> list[Sample]:
    (first, second), files = fastq, list(map(existing, as_list(bam)))
    ways = [first is not None, bool(files), samplesheet is not None]
    if second and not first:
        raise InputError("-2 needs -1, the FASTQ of first mates")
    if not any(ways):
        raise InputError("no reads were given: give FASTQ (-1, -2), --bam, or --samplesheet")
    if sum(ways) > 1:
        raise InputError("give the reads in one way: FASTQ (-1, -2), --bam, or --samplesheet")
    if samplesheet is not None:
        if settings.sample:
            raise InputError("the sample sheet names the samples, so --sample cannot")
        samples = read_samplesheet(samplesheet, settings.quality_encoding)
    elif first is not None:
        encoding = settings.quality_encoding
        lane = Lane.of(first, second, sample=settings.sample, quality_encoding=encoding)
        samples = [Sample(lane.sample, [lane])]
    else:
        samples = _by_sample(files, settings.sample)
        check_sample_count(len(samples))
    refuse_repeats([path for sample in samples for path in sample.paths])
    if settings.umi is not None:
        _give_umis(samples, settings.umi)
    if settings.sex:
        if len(samples) > 1:
            raise InputError("--sex is for one sample; give several in a sample sheet")
        samples[0].sex = settings.sex
    return samples


def forgotten_mates(first: PathLike | None, second: PathLike | None) -> list[str]:
    """A note if `first` stands alone, though a file beside it is named like its second mates."""
    if first is None or second is not None:
        return []
    path = existing(first)
    if not (named := FIRST_MATE.fullmatch(path.name)):
        return []
    mates = f"{named[1]}2{named[2]}"
    note = f"{mates} is not used. If it holds the mates of {path.name}, give it with -2"
    return [note] if path.with_name(mates).is_file() else []


def lowest_fraction(sample: Sample, settings: Settings) -> float | None:
    """The rarest allele that is sought in a sample; None if only its genotypes are."""
    return settings.lowest_fraction if sample.is_tumour or settings.low_fraction else None


def known_sexes(samples: Sequence[Sample]) -> dict[str, str]:
    return {sample.name: sample.sex for sample in samples if sample.sex}


def normals_of(samples: Sequence[Sample]) -> dict[str, str | None]:
    """Give the name of each tumour's normal: the first that its patient has, or else None.

    The samples without a patient are taken for one person's, if they have one normal at most.
    """
    normals = defaultdict[str, list[str]](list)
    for sample in samples:
        if not sample.is_tumour:
            normals[sample.patient].append(sample.name)
    by_spelling = {patient.casefold(): patient for patient in normals}
    found: dict[str, str | None] = {}
    for tumour in (sample for sample in samples if sample.is_tumour):
        own = normals.get(tumour.patient, [])
        if not tumour.patient and normals and len(own) != 1:
            raise InputError(
                f"which normal does the tumour {tumour.name} belong to? Give each sample a name in"
                " the column 'patient', and a tumour without a normal a name of its own"
            )
        if not own and (alike := by_spelling.get(tumour.patient.casefold())):
            raise InputError(
                f"is the patient {tumour.patient} the same as {alike}? Spell them alike, or apart"
            )
        found[tumour.name] = own[0] if own else None
    return found


def given_sexes(samples: Sequence[Sample], pedigree: PathLike | None) -> dict[str, str]:
    """Those of the samples and of their pedigree, which is refused now if it cannot serve."""
    if not pedigree:
        return known_sexes(samples)
    people = read_pedigree(pedigree)
    names = [name for sample in samples for name in (sample.name, *sample.name.split("+"))]
    require_some(pedigree, people, names)
    return sexes_in(pedigree, people, known_sexes(samples))


def is_unaligned(path: Path, reference: PathLike) -> bool:
    """Some unaligned files list contigs all the same, so their first reads decide."""
    header = AlignmentFile.read_header(path)
    if not header.contigs.names or header.sort_order == "coordinate":
        return not header.contigs.names
    return bool((_first_reads(path, reference).flag & UNMAPPED).all())


def refuse_long_reads(path: Path, reference: PathLike) -> None:
    """Every read is checked later, but only when all of them have been read once."""
    require_short(_first_reads(path, reference), str(path))


def _give_umis(samples: Sequence[Sample], text: str) -> None:
    structures = read_structures(text)
    if not any(sample.lanes for sample in samples):
        raise InputError(
            "--umi is for FASTQ. In SAM, BAM and CRAM, UMIs are found in RX or the names"
        )
    for sample in samples:
        sample.lanes = [replace(lane, structures=structures) for lane in sample.lanes]


def _first_reads(path: Path, reference: PathLike) -> Reads:
    return AlignmentFile.open(path, Reference.open(reference).fasta).first_reads(GLANCE_BYTES)


def _by_sample(paths: Sequence[Path], given: str | None) -> list[Sample]:
    """Files of one sample are lanes, whose duplicates are marked together."""
    files = defaultdict[str, list[Path]](list)
    for path in paths:
        files["+".join(AlignmentFile.read_header(path).samples)].append(path)
    if given:
        if len(names := [name for name in files if name]) > 1:
            raise InputError(f"--sample names one sample, but the files hold {', '.join(names)}")
        return [Sample(given, alignments=list(paths))]
    if nameless := files.get(""):
        raise InputError(
            f"{nameless[0]} has no read group (@RG) with a sample (SM); name it with --sample"
        )
    return [Sample(name, alignments=own) for name, own in files.items()]
