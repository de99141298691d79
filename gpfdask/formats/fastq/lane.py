"""One read group's FASTQ files."""

import re
from dataclasses import dataclass
from pathlib import Path

from gpfdask.errors import InputError
from gpfdask.formats.fastq.umis import Structure, read_structures
from gpfdask.storage.files import PathLike, existing

ENCODINGS = ("phred33", "phred64", "solexa")
FILE_NAME_TAIL = re.compile(
    r"(_S\d+)?(_L\d{3})?([._]R?[12])?(_\d{3})?(\.(fastq|fq|txt))?(\.(gz|bgz|bz2|xz|zst))?$", re.I
)


@dataclass(frozen=True)
class Lane:
    """Two files of mates, or one of single or interleaved reads."""

    paths: tuple[Path, ...]
    sample: str
    library: str
    name: str  # tells the lanes of a sample apart
    quality_encoding: str | None = None  # None: Phred+33, and refuse what looks otherwise
    structures: tuple[Structure, ...] = ()  # of all reads or of each mate, if they hold UMIs

    @staticmethod
    def of(
        first: PathLike,
        second: PathLike | None = None,
        *,
        sample: str | None = None,
        library: str | None = None,
        name: str = "1",
        quality_encoding: str | None = None,
        umi: str | None = None,
    ) -> "Lane":
        """The sample is named after the first file by default, and the library after the sample.

        `umi` says where the reads' bases hold UMIs, in fgbio's notation.
        """
        paths = tuple(existing(path) for path in (first, second) if path is not None)
        if len(paths) == 2 and paths[0].samefile(paths[1]):
            raise InputError(f"{paths[0]} is given for both mates")
        if quality_encoding not in (None, *ENCODINGS):
            raise InputError(f"the quality encoding must be one of {', '.join(ENCODINGS)}")
        if sample is None:
            sample = FILE_NAME_TAIL.sub("", paths[0].name) or "sample"
        for text in (sample, library or sample, name):
            if not text.strip() or not text.isprintable():
                raise InputError(f"{text!r} cannot name a sample, a library or a lane")
        structures = () if umi is None else read_structures(umi)
        return Lane(paths, sample, library or sample, name, quality_encoding, structures)

    def read_group(self, first_read: str) -> dict[str, str]:
        """The fields of its @RG line. Illumina's read names give the flowcell."""
        fields = first_read.split(":")
        library = [self.library] if self.library != self.sample else []
        identifier = ".".join([self.sample, *library, self.name])
        flowcell = fields[2:3] if len(fields) >= 7 else []
        unit = ".".join([*flowcell, identifier])
        return {
            "ID": identifier,
            "PL": "ILLUMINA",
            "PU": unit,
            "SM": self.sample,
            "LB": self.library,
        }
