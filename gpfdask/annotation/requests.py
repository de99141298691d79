"""What `--annotate FILE:FIELD,...` asks for, and where that file and its index lie."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from gpfdask.errors import InputError
from gpfdask.storage.files import existing, fingerprint
from gpfdask.storage.remote_files import Mirror
from gpfdask.storage.remote_reading import RemoteRanges
from gpfdask.storage.urls import address_of, is_url, name_of, public
from gpfdask.variants.frames import KEY

# FIELD, or NEW=FIELD; bcftools writes NEW:=FIELD.
ITEM = r"\s*(?:(?:INFO/)?([\w.+-]+):?=)?((?:INFO/)?[\w.+-]+)\s*"
REQUEST = re.compile(rf"(?P<file>.+?):(?P<items>{ITEM}(?:,{ITEM})*),?")
INDEX_MARK = "##idx##"  # as htslib lets a name be followed by that of its index
INDEX_SUFFIXES = ".csi", ".tbi"


class Wanted(NamedTuple):
    field: str
    name: str | None  # unless it is to keep its own


class Request(NamedTuple):
    address: str  # a URL only if it has an index, and so need not be fetched
    index_path: Path | None
    wanted: tuple[Wanted, ...]

    @staticmethod
    def parse(text: "str | os.PathLike[str] | Request") -> "Request":
        """Within a `Mirror`, the file may be a URL."""
        if isinstance(text, Request):
            return text
        if not (found := REQUEST.fullmatch(text := os.fspath(text))):
            raise InputError(
                f"'{text}' is not FILE:FIELD,... such as gnomad.vcf.gz:AF,nhomalt or peaks.bed:peak"
            )
        wanted = [Wanted(field, name or None) for name, field in re.findall(ITEM, found["items"])]
        for name in filter(None, (one.name for one in wanted)):
            if not KEY.fullmatch(name):
                raise InputError(f"'{name}' cannot name a field; use letters, digits and _")
        address, _, index = found["file"].partition(INDEX_MARK)
        return Request(*_located(address_of(address), index), tuple(dict.fromkeys(wanted)))

    @property
    def name(self) -> str:
        return name_in_header(self.address)

    @property
    def files(self) -> list[Path]:
        """The local ones."""
        own = [] if is_url(self.address) else [Path(self.address)]
        return own + ([self.index_path] if self.index_path else [])

    @property
    def recorded(self) -> dict[str, object]:
        """As the record of a run keeps it, with facts that change when the file does."""
        if is_url(self.address):
            with RemoteRanges(self.address) as file:
                facts = {"path": public(self.address), **file.version._asdict()}
        else:
            facts = fingerprint(Path(self.address))
        return facts | {"fields": ["=".join(filter(None, one[::-1])) for one in self.wanted]}


def name_in_header(address: str) -> str:
    """A file's name, as a VCF's header can hold it."""
    return re.sub(r'["\\]|[^ -~]', "_", name_of(address))


def _located(address: str, index: str) -> tuple[str, Path | None]:
    mirror = Mirror.current()
    if not (is_url(address) and mirror):
        path = existing(address)
        # Of two indexes, one may be left from an earlier file of that name.
        beside = filter(Path.is_file, (Path(f"{path}{suffix}") for suffix in INDEX_SUFFIXES))
        newest = max(beside, key=lambda one: one.stat().st_mtime, default=None)
        return str(path), existing(index) if index else newest
    if index:
        return address, existing(mirror.input(index))
    stem, mark, query = address.partition("?")
    for suffix in INDEX_SUFFIXES[::-1]:
        with suppress(InputError):  # a bucket may say "forbidden" of what is not there
            return address, existing(mirror.input(stem + suffix + mark + query))
    return str(existing(mirror.input(address))), None
