"""Runs pysam's `bcftools csq`, each time in a process of its own.

In ours it would hold the GIL and redirect stdout, a failed assertion would end the worker, and it
could not be stopped. It also keeps its last position in a static variable, so that a second call
on the same contig takes its input for unsorted.
"""

import os
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from gpfdask.annotation import circles
from gpfdask.annotation.genes import Group
from gpfdask.engine.cancellation import end_if_given_up
from gpfdask.errors import InputError
from gpfdask.formats import bgzf
from gpfdask.formats.line_blocks import line_blocks
from gpfdask.formats.text import bytes_of
from gpfdask.messages import some_of
from gpfdask.storage.files import naming_full_disk, write_whole
from gpfdask.variants.header import COLUMNS

PROGRAM = """
import sys, pysam, pysam.bcftools
try:
    pysam.bcftools.csq(*sys.argv[1:], catch_stdout=False)
except pysam.SamtoolsError as error:
    sys.exit(error.value.partition("stderr=")[2])
"""
MOST_ENTRIES = 120  # that FORMAT/BCSQ points to; csq would stop at 15
BY_HAPLOTYPE = "--phase", "a"  # unphased genotypes count as they are written
EACH_ALONE = *BY_HAPLOTYPE, "--local-csq"
FILTERED = "FILTERED"  # the flag of a record that fails a filter
DECLARATIONS = (
    "##fileformat=VCFv4.2",
    '##INFO=<ID=END,Number=1,Type=Integer,Description="">',
    f'##INFO=<ID={FILTERED},Number=0,Type=Flag,Description="">',
    '##FORMAT=<ID=GT,Number=1,Type=String,Description="">',
    '##FORMAT=<ID=PS,Number=1,Type=String,Description="">',
)
POLL_SECONDS = 0.2


def run_csq(
    pieces: Sequence[Path], samples: int, options: Sequence[str], group: Group, folder: Path
) -> Path:
    """Predict for the records of BGZF pieces, and return the VCF, which lies in a new folder."""
    folder.mkdir()
    given, predicted = folder / "in.vcf.gz", folder / "out.vcf.gz"
    header = _header(group, samples)
    with naming_full_disk(folder), given.open("wb") as file:
        file.write(bgzf.compress(header.encode()))
        for piece in pieces:
            file.writelines(bytes_of(piece))
        file.write(bgzf.EOF)
    if group.circles:
        _write(given, header, circles.moved_on(_lines(given), group.circles))
    words: list[str | Path] = [*options, "--force", "-v", "0", "--ncsq", str(MOST_ENTRIES)]
    words += ["-C", str(group.code), "-f", group.fasta, "-g", group.gff]
    _run([*words, "-Oz1", "-o", predicted, given], group, folder)
    given.unlink()
    if group.circles:
        _write(predicted, header, circles.moved_back(_lines(predicted), group.circles))
    return predicted


def records(path: Path) -> Iterator[pa.Array]:
    """The lines of a VCF that follow its header, in blocks."""
    for lines, _ in line_blocks(path):
        yield lines.filter(pc.invert(pc.starts_with(lines, "#")))


def _lines(path: Path) -> list[str]:
    return [line for lines in records(path) for line in lines.to_pylist()]


def _write(path: Path, header: str, lines: Iterable[str]) -> None:
    text = header + "".join(f"{line}\n" for line in lines)
    write_whole(path, bgzf.compress(text.encode()), bgzf.EOF)


def _run(words: Sequence[str | Path], group: Group, folder: Path) -> None:
    log = folder / "log"
    environment = os.environ | {"TMPDIR": str(folder)}  # where pysam keeps the messages
    with log.open("wb") as messages:
        process = subprocess.Popen(
            [sys.executable, "-c", PROGRAM, *words],
            stdin=subprocess.DEVNULL,
            stdout=messages,
            stderr=messages,
            cwd=folder,
            env=environment,
        )
    if status := _wait(process):
        cause = log.read_text(errors="replace").strip()[-500:] or f"it ended with status {status}"
        raise InputError(f"bcftools csq failed on {some_of(group.contigs, 3)}: {cause}")


def _header(group: Group, samples: int) -> str:
    columns = [*COLUMNS, *map(str, range(samples))] if samples else COLUMNS[:-1]
    contigs = (f"##contig=<ID={name}>" for name in group.contigs)
    return "\n".join([*DECLARATIONS, *contigs, "#" + "\t".join(columns), ""])


def _wait(process: subprocess.Popen[bytes]) -> int:
    try:
        while True:
            with suppress(subprocess.TimeoutExpired):
                return process.wait(POLL_SECONDS)
            end_if_given_up()
    finally:
        process.kill()
        process.wait()
