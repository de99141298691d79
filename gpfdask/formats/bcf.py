"""BCF, which htslib turns into VCF text for our readers."""

import itertools
import uuid
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from isal import igzip

from gpfdask.errors import InputError
from gpfdask.storage.files import naming_full_disk

MAGIC = b"BCF\x02"
RECORDS_IN_A_MEMBER = 10_000  # of the gzip copy, which can be entered at each member


def is_bcf(path: Path) -> bool:
    """By its first bytes, whether or not it is compressed."""
    with path.open("rb") as file:
        start = file.read(1 << 12)
    with suppress(zlib.error):
        start = zlib.decompressobj(wbits=31).decompress(start, len(MAGIC))
    return start.startswith(MAGIC)


def copy_as_vcf(path: Path, scratch: Path) -> Path:
    """Write the records as compressed VCF in the scratch folder, and return that file."""
    copy = scratch / f"{uuid.uuid4().hex}.vcf.gz"
    with naming_full_disk(scratch), copy.open("wb") as target:
        for text in _texts(path):
            target.write(igzip.compress(text.encode(), 1))
    return copy


def _texts(path: Path) -> Iterator[str]:
    import pysam  # here, since every reader of text imports this module

    try:
        with path.open("rb") as raw, pysam.VariantFile(raw) as file:  # a name would seek an index
            yield str(file.header)
            while text := "".join(map(str, itertools.islice(file, RECORDS_IN_A_MEMBER))):
                yield text
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: the file is cut short or damaged ({error})") from None
