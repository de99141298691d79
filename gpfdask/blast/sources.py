"""What -db names: BLAST databases, or a FASTA file of which one is built."""

import functools
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from gpfdask.blast import fasta, programs
from gpfdask.blast.flags import ALPHABET_NAMES, Alphabet
from gpfdask.errors import InputError
from gpfdask.storage.derived import Derived
from gpfdask.storage.files import existing

NAMES = re.compile(r'"[^"]+"|\S+')
SUFFIX = re.compile(r"\.[np](al|in|hr|sq|db|os|ot|tf|to|og|js|[ns][id])")
SETTING = re.compile(r"^[ \t]*(\w+)[ \t]+(.*\S)", re.MULTILINE)


class Finder(NamedTuple):
    """Finds databases as BLAST+ does. A database's base is its path without a suffix."""

    alphabet: Alphabet
    folders: Sequence[Path]

    def find_or_build(self, name: str) -> tuple[Path, ...]:
        if found := self._find(name):
            return (found,)
        if os.path.lexists(expanded(name)):
            if is_database_file(Path(name)):
                raise InputError(f"{name}: give the name of the database without this suffix")
            built = Derived(path := existing(name), f"blast-{self.alphabet}")
            build = functools.partial(_build, path, built.name, self.alphabet)
            return (built.ensure(build) / built.name,)
        several = [self._find(one) for one in _names(name)]
        if several and all(several):
            return tuple(sorted(set(filter(None, several))))
        for other, kind in ALPHABET_NAMES.items():
            if Finder(other, self.folders)._find(name):
                need = ALPHABET_NAMES[self.alphabet]
                raise InputError(
                    f"{name}: this is a {kind} database, but the program needs a {need} one"
                )
        raise InputError(f"{name}: there is no such BLAST database or FASTA file")

    def volume_indexes(self, bases: Sequence[Path]) -> list[Path]:
        """The index files of all the volumes, in the order of their OIDs."""
        volumes = {base for base, alias in self._walk(bases) if not alias}
        in_order = sorted(volumes, key=lambda base: (base.name, str(base)))  # as BLAST+ sorts them
        return [self._file(base, "in") for base in in_order]

    def lists(self, bases: Sequence[Path]) -> dict[str, Path]:
        """The files that restrict an alias. BLAST+ overlooks them under an alias with a range."""
        found = {}
        for base, alias in self._walk(bases):
            for key in alias.keys() & {"SEQIDLIST", "TAXIDLIST"}:
                if [base] != list(bases):
                    raise InputError(
                        f"{base}: an alias with a {key} can be searched only on its own"
                    )
                found[key] = base.parent / alias[key]
        return found

    def _walk(
        self, bases: Sequence[Path], above: tuple[Path, ...] = ()
    ) -> Iterator[tuple[Path, dict[str, str]]]:
        """Each alias with its settings, and each volume with none. The two may share a name."""
        for base in bases:
            path = self._file(base, "al")
            if base in above or not os.path.lexists(path):
                yield base, {}
                continue
            alias = dict(SETTING.findall(os.fsdecode(path.read_bytes())))
            yield base, alias
            members = [self._member(base, name) for name in _names(alias.get("DBLIST", ""))]
            yield from self._walk(members, (*above, base))

    def _member(self, alias: Path, name: str) -> Path:
        beside = Path(os.path.normpath(alias.parent / name))
        return beside if self._is_database(beside) else self._find(name) or beside

    def _find(self, name: str) -> Path | None:
        bases = (Path(os.path.normpath(folder / expanded(name))) for folder in self.folders)
        base = next(filter(self._is_database, bases), None)
        if base and '"' in base.name:
            raise InputError(f"{base}: BLAST+ cannot open a database with a quote in its name")
        return base

    def _is_database(self, base: Path) -> bool:
        return any(os.path.lexists(self._file(base, end)) for end in ("al", "in"))

    def _file(self, base: Path, end: str) -> Path:
        return Path(f"{base}.{self.alphabet[0]}{end}")


def expanded(name: str) -> Path:
    if "\0" in name:
        raise InputError(f"{name!r} is no file's name; is an alias file damaged?")
    return Path(os.path.expanduser(name))  # noqa: PTH111 (Path's fails on "~$a.fa")


def is_database_file(path: Path) -> bool:
    return bool(SUFFIX.fullmatch(path.suffix))


def link(bases: Sequence[Path], folder: Path) -> str:
    """Name the databases through links in the folder, whatever is in their real paths."""
    for number, base in enumerate(bases):
        (folder / f"in{number:04}").symlink_to(base.parent)
    return " ".join(f'"in{number:04}/{base.name}"' for number, base in enumerate(bases))


def _names(text: str) -> list[str]:
    return [name.strip('"') for name in NAMES.findall(text)]


def _build(path: Path, name: str, alphabet: Alphabet, folder: Path) -> None:
    letters = 0
    with (folder / "clean.fa").open("wb") as clean:
        for record in fasta.checked(fasta.read(path), alphabet, path):
            if not (letters or record.title):  # so that not every text passes for a protein
                raise InputError(f"{path}: not a FASTA file: it should start with '>' and a name")
            clean.write(b">%b\n%b\n" % record)
            letters += record.length
    if not letters:
        raise InputError(f"{path}: there is no sequence in it to search")
    command = ["makeblastdb", "-in", "clean.fa", "-dbtype", alphabet, "-title", name, "-out", name]
    programs.run(command, folder / "log")
    for scratch in ("clean.fa", "log"):
        (folder / scratch).unlink()
