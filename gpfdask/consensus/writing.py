"""Joins one sample's letters from the parts of all partitions into a FASTA file."""

import uuid
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from gpfdask.engine.cancellation import end_if_given_up
from gpfdask.reads.ragged import Array
from gpfdask.storage.files import concatenate

WIDTH = 60


def write_fasta(path: Path, label: str, pieces: Array, parts: Path) -> Counter[str]:
    """Write the file, and count its bases. `pieces` has the sample's start and end in each part.

    The `label` ends each record's title.
    """
    counts = Counter(length=0, unknown=0)
    unfinished = parts / uuid.uuid4().hex  # the task may run twice at once
    concatenate(unfinished, _lines(_unpacked(pieces, parts), label, counts))
    unfinished.replace(path)
    return counts


def _unpacked(pieces: Array, parts: Path) -> Iterator[bytes]:
    for rank, (start, end) in enumerate(pieces.tolist()):
        end_if_given_up()
        with (parts / str(rank)).open("rb") as part:
            part.seek(start)
            yield zlib.decompress(part.read(end - start))


def _lines(texts: Iterable[bytes], label: str, counts: Counter[str]) -> Iterator[bytes]:
    held = b""  # less than a line
    for text in texts:
        for number, letters in enumerate(text.split(b">")):
            if number:
                contig, _, letters = letters.partition(b"\n")
                yield _wrapped(held) + b">%s%s\n" % (contig, label.encode())
                held = b""
            counts.update(length=len(letters), unknown=letters.count(b"N"))
            letters = held + letters
            whole = len(letters) // WIDTH * WIDTH
            yield _wrapped(letters[:whole])
            held = letters[whole:]
    yield _wrapped(held)


def _wrapped(letters: bytes) -> bytes:
    lines = [letters[at : at + WIDTH] for at in range(0, len(letters), WIDTH)]
    return b"\n".join([*lines, b""])
