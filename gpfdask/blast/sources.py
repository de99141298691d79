"""What -db names: BLAST databases, or a FASTA file of which one is built."""

import functools
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from gpfdask.blast import fasta, programs
from gpfdask.blast.flags import ALPHABET_NAMES, Alphabet
from gpfdask.errors import InputError
from gpfdask.files import existing
from gpfdask.formats.derived import Derived

NAMES = re.compile(r'"[^"]+"|\S+')
SUFFIX = re.compile(r"\.[np](al|in|hr|sq|db|os|ot|tf|to|og|js|[ns][id])")
SETTING = re.compile(r"^[ \t]*(\w+)[ \t]+(.*\S)", re.MULTILINE)


def search_path() -> list[Path]:
    """Where BLAST+ looks for databases, and for the names of taxa."""
    folders = ["", *os.environ.get("BLASTDB", "").split(os.pathsep)]
    return [Path(folder).absolute() for folder in folders]


def find_or_build(name: str, alphabet: Alphabet) -> tuple[Path, ...]:
    """The paths of the databases, without their suffixes."""
    if found := _find(name, alphabet):
        return (found,)
    if os.path.lexists(expanded(name)):
        if is_database_file(Path(name)):
            raise InputError(f"{name}: give the name of the database without this suffix")
        built = Derived(path := existing(name), f"blast-{alphabet}")
        return (built.ensure(functools.partial(_build, path, built.name, alphabet)) / built.name,)
    several = [_find(one, alphabet) for one in _names(name)]
    if several and all(several):
        return tuple(sorted(set(filter(None, several))))
    for other, kind in ALPHABET_NAMES.items():
        if _find(name, other):
            need = ALPHABET_NAMES[alphabet]
            raise InputError(
                f"{name}: this is a {kind} database, but the program needs a {need} one"
            )
    raise InputError(f"{name}: there is no such BLAST database or FASTA file")


def expanded(name: str) -> Path:
    return Path(os.path.expanduser(name))  # noqa: PTH111 (Path's fails on "~$a.fa")


def is_database_file(path: Path) -> bool:
    return bool(SUFFIX.fullmatch(path.suffix))


def link(bases: Sequence[Path], folder: Path) -> str:
    """Name the databases through links in the folder, whatever is in their real paths."""
    for number, base in enumerate(bases):
        (folder / f"in{number:04}").symlink_to(base.parent)
    return " ".join(f'"in{number:04}/{base.name}"' for number, base in enumerate(bases))


def volume_indexes(bases: Sequence[Path], alphabet: Alphabet) -> list[Path]:
    """In the order of their OIDs."""
    volumes = {base for base, alias in _walk(bases, alphabet) if not alias}
    in_order = sorted(volumes, key=lambda base: (base.name, str(base)))  # as BLAST+ sorts them
    return [Path(f"{base}.{alphabet[0]}in") for base in in_order]


def lists(bases: Sequence[Path], alphabet: Alphabet) -> dict[str, Path]:
    """The files that restrict an alias. BLAST+ overlooks them under another alias with a range."""
    found = {}
    for base, alias in _walk(bases, alphabet):
        for key in alias.keys() & {"SEQIDLIST", "TAXIDLIST"}:
            if [base] != list(bases):
                raise InputError(f"{base}: an alias with a {key} can be searched only on its own")
            found[key] = base.parent / alias[key]
    return found


def _walk(
    bases: Sequence[Path], alphabet: Alphabet, above: tuple[Path, ...] = ()
) -> Iterator[tuple[Path, dict[str, str]]]:
    """Each alias with its settings, and each volume with none. The two may share a name."""
    for base in bases:
        path = Path(f"{base}.{alphabet[0]}al")
        if base in above or not os.path.lexists(path):
            yield base, {}
            continue
        alias = dict(SETTING.findall(os.fsdecode(path.read_bytes())))
        yield base, alias
        members = [_member(base, name, alphabet) for name in _names(alias.get("DBLIST", ""))]
        yield from _walk(members, alphabet, (*above, base))


def _member(alias: Path, name: str, alphabet: Alphabet) -> Path:
    beside = Path(os.path.normpath(alias.parent / name))
    return beside if _is_database(beside, alphabet) else _find(name, alphabet) or beside


def _names(text: str) -> list[str]:
    return [name.strip('"') for name in NAMES.findall(text)]


def _is_database(base: Path, alphabet: Alphabet) -> bool:
    return any(os.path.lexists(f"{base}.{alphabet[0]}{end}") for end in ("al", "in"))


def _find(name: str, alphabet: Alphabet) -> Path | None:
    for folder in search_path():
        base = Path(os.path.normpath(folder / expanded(name)))
        if _is_database(base, alphabet):
            if '"' in base.name:
                raise InputError(f"{base}: BLAST+ cannot open a database with a quote in its name")
            return base
    return None


def _build(path: Path, name: str, alphabet: Alphabet, folder: Path) -> None:
    letters = 0
    with (folder / "clean.fa").open("wb") as clean:
        for record in fasta.checked(fasta.read(path), alphabet, path):
            if not (letters or record.title):  # so that not every text passes for a protein
                raise InputError(f"{path}: not a FASTA file: it should start with '>' and a name")
            clean.write(b">%b\n%b\n" % record)
            letters += len(record.letters)
    if not letters:
        raise InputError(f"{path}: there is no sequence in it to search")
    command = ["makeblastdb", "-in", "clean.fa", "-dbtype", alphabet, "-title", name, "-out", name]
    programs.run(command, folder / "log")
    for scratch in ("clean.fa", "log"):
        (folder / scratch).unlink()
