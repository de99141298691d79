"""A BLAST database, and the aliases through which BLAST+ sees only some of its sequences.

Nothing is copied, and an alias carries the size of the whole, so the E-values stay the same.
A sequence is known by its OID: its place in the database, from 0.
"""

import bisect
import functools
import itertools
import os
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gpfdask.blast import fasta, programs
from gpfdask.blast.flags import ALPHABET_NAMES, Alphabet
from gpfdask.blast.volumes import Volume
from gpfdask.errors import InputError
from gpfdask.files import PathLike, existing
from gpfdask.formats.derived import Derived

ALIAS = "part"  # the name of the alias that a search is given
TOTALS = re.compile(r"^\t([\d,]+) sequences; ([\d,]+) total", re.MULTILINE)
NAMES = re.compile(r'"[^"]+"|\S+')


@dataclass(frozen=True)
class Database:
    """A handle that is cheap to send. Its files must be where all workers see them."""

    name: str  # as it was given
    alphabet: Alphabet
    sources: tuple[Path, ...]  # the databases that it joins, without their suffixes
    volumes: tuple[Volume, ...]
    sequences: int
    letters: int
    search_path: str  # where BLAST+ would look for the names of taxa

    @staticmethod
    def open(db: PathLike, alphabet: Alphabet) -> "Database":
        """Find it as BLAST+ would, or else take `db` for a FASTA file and build it, once."""
        name = os.fspath(db)
        folders = [Path.cwd(), *map(Path, os.environ.get("BLASTDB", "").split(os.pathsep))]
        folders = [folder.absolute() for folder in folders]
        sources = tuple(sorted(_sources(name, alphabet, folders)))
        volumes, sequences, letters = _describe(name, sources, alphabet)
        search_path = os.pathsep.join(map(str, folders))
        return Database(name, alphabet, sources, volumes, sequences, letters, search_path)

    @property
    def size(self) -> int:
        """The bytes that a search reads."""
        return sum(volume.size for volume in self.volumes)

    @property
    def longest(self) -> int:
        return max(volume.longest for volume in self.volumes)

    @property
    def files(self) -> list[Path]:
        """Those that an output must not replace."""
        bases = {*self.sources, *(volume.index_file.with_suffix("") for volume in self.volumes)}
        paths = itertools.chain(*(folder.iterdir() for folder in {base.parent for base in bases}))
        own = [path for path in paths if path.with_suffix("") in bases and _is_blast_file(path)]
        return [*own, *filter(Path.is_file, [Path(self.name).expanduser()])]

    def parts(self, count: int) -> dict[range, int]:
        """Up to `count` runs of OIDs, as equal as whole sequences allow, with their letters."""
        cuts = {self._cut_near(self.size * number // count) for number in range(1, count)}
        edges = sorted({(0, 0), *cuts, (self._first_oids[-1], self.size)})
        return {
            range(first, last): (end - start) * self.letters // self.size
            for (first, start), (last, end) in itertools.pairwise(edges)
        }

    def first_part(self, share: float) -> tuple[range, int]:
        """About that share of the database, but at least one sequence, with its letters."""
        last, end = self._cut_near(min(int(share * self.size), self.size - 1))
        return (range(last), end * self.letters // self.size) if last else (range(1), self.longest)

    def write_alias(self, folder: Path, subjects: range | Collection[int]) -> None:
        """Let -db ALIAS mean these OIDs, for a program that runs in the folder."""
        whole = _link(self.sources, folder)
        if isinstance(subjects, range):
            content = _within(whole, subjects)
        else:
            content = {"DBLIST": " ".join(self._write_masks(folder, whole, subjects))}
        totals = {"NSEQ": self.sequences, "LENGTH": self.letters}
        _write_alias(folder / ALIAS, self.alphabet, content | totals)

    def find(self, seqids: Collection[str]) -> set[int]:
        """The OIDs of sequences in a database that was made with -parse_seqids."""
        with programs.workplace() as folder:
            entries = (seqid if "|" in seqid else f"lcl|{seqid}" for seqid in seqids)
            (folder / "entries").write_text("\n".join(entries))
            whole = ["-db", _link(self.sources, folder), "-dbtype", self.alphabet]
            command = ["blastdbcmd", *whole, "-entry_batch", "entries", "-outfmt", "%o"]
            programs.run(command, folder / "oids")
            return set(map(int, (folder / "oids").read_text().split()))

    @functools.cached_property
    def _first_oids(self) -> list[int]:
        return [0, *itertools.accumulate(volume.sequences for volume in self.volumes)]

    def _cut_near(self, byte: int) -> tuple[int, int]:
        """The OID that starts nearest to a byte of all the volumes, and where it starts."""
        starts = [0, *itertools.accumulate(volume.size for volume in self.volumes)]
        number = bisect.bisect(starts, byte) - 1
        offsets, byte = self.volumes[number].offsets(), byte - starts[number]
        after = bisect.bisect_left(offsets, byte)
        place = min(max(after - 1, 0), after, key=lambda at: abs(int(offsets[at]) - byte))
        return self._first_oids[number] + place, starts[number] + int(offsets[place]) * (place > 0)

    def _write_masks(self, folder: Path, whole: str, oids: Collection[int]) -> list[str]:
        """A mask counts from the start of a volume, so each gets an alias. Return their names."""
        wanted, names = np.array(list(oids)), []
        for first, last in itertools.pairwise(self._first_oids):
            if len(inside := wanted[(first <= wanted) & (wanted < last)]):
                names.append(name := f"from{first}")
                bits = np.zeros(-(-(last - first) // 32) * 32, bool)
                bits[inside - first] = True
                head = (last - first - 1).to_bytes(4, "big")
                (folder / f"{name}.msk").write_bytes(head + np.packbits(bits).tobytes())
                content = _within(whole, range(first, last)) | {"OIDLIST": f"{name}.msk"}
                _write_alias(folder / name, self.alphabet, content)
        return names


def _sources(name: str, alphabet: Alphabet, folders: Sequence[Path]) -> set[Path]:
    if found := _existing_database(name, alphabet, folders):
        return {found}
    if not os.path.exists(os.path.expanduser(name)):  # noqa: PTH110, PTH111 (as files.existing)
        several = [_existing_database(n.strip('"'), alphabet, folders) for n in NAMES.findall(name)]
        if several and all(several):
            return set(filter(None, several))
        other: Alphabet = "prot" if alphabet == "nucl" else "nucl"
        if _existing_database(name, other, folders):
            have, need = ALPHABET_NAMES[other], ALPHABET_NAMES[alphabet]
            raise InputError(
                f"{name}: this is a {have} database, but the program needs a {need} one"
            )
        raise InputError(f"{name}: there is no such BLAST database or FASTA file")
    built = Derived(path := existing(name), f"blast-{alphabet}")
    return {built.ensure(functools.partial(_build, path, built.name, alphabet)) / built.name}


def _existing_database(name: str, alphabet: Alphabet, folders: Sequence[Path]) -> Path | None:
    for base in (folder / os.path.expanduser(name) for folder in folders):  # noqa: PTH111
        if any(os.path.isfile(f"{base}.{alphabet[0]}{end}") for end in ("al", "in")):  # noqa: PTH113
            if '"' in base.name:
                raise InputError(f"{base}: BLAST+ cannot open a database with a quote in its name")
            return base
    return None


def _build(path: Path, name: str, alphabet: Alphabet, folder: Path) -> None:
    letters = 0
    with (folder / "clean.fa").open("wb") as clean:
        for record in fasta.checked(fasta.read(path), alphabet, path):
            clean.write(b">%b\n%b\n" % record)
            letters += len(record.letters)
    if not letters:
        raise InputError(f"{path}: there is no sequence in it to search")
    command = ["makeblastdb", "-in", "clean.fa", "-dbtype", alphabet, "-title", name, "-out", name]
    programs.run(command, folder / "log")
    for scratch in ("clean.fa", "log"):
        (folder / scratch).unlink()


def _describe(
    name: str, sources: Sequence[Path], alphabet: Alphabet
) -> tuple[tuple[Volume, ...], int, int]:
    """The volumes in their order, and the sequences and letters that E-values are based on."""
    with programs.workplace() as folder:
        command = ["blastdbcmd", "-db", _link(sources, folder), "-dbtype", alphabet, "-info"]
        try:
            programs.run(command, folder / "info")
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
        info, _, paths = os.fsdecode((folder / "info").read_bytes()).rpartition("\nVolumes:\n")
        indexes = [folder / f"{line.strip()}.{alphabet[0]}in" for line in paths.splitlines()]
        volumes = tuple(Volume.open(index.resolve()) for index in indexes)
    sequences, letters = (int(total.replace(",", "")) for total in TOTALS.findall(info)[0])
    if not letters:
        raise InputError(f"{name}: there is no sequence in it to search")
    return volumes, sequences, letters


def _link(sources: Sequence[Path], folder: Path) -> str:
    """Name the databases through links in the folder, whatever is in their real paths."""
    for number, source in enumerate(sources):
        (folder / f"in{number:04}").symlink_to(source.parent)
    return " ".join(f'"in{number:04}/{source.name}"' for number, source in enumerate(sources))


def _within(databases: str, oids: range) -> dict[str, object]:
    return {"DBLIST": databases, "FIRST_OID": oids.start + 1, "LAST_OID": oids.stop}


def _write_alias(base: Path, alphabet: Alphabet, content: dict[str, object]) -> None:
    lines = (f"{key} {value}\n" for key, value in ({"TITLE": base.name} | content).items())
    base.with_suffix(f".{alphabet[0]}al").write_bytes(os.fsencode("".join(lines)))


def _is_blast_file(path: Path) -> bool:
    return bool(re.fullmatch(r"\.[np][a-z]{2}", path.suffix)) and path.is_file()
