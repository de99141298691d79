"""A BLAST database, and the aliases through which BLAST+ sees only some of its sequences.

Nothing is copied, and an alias carries the size of the whole, so the E-values stay the same.
A sequence is known by its OID: its place in the database, from 0.
"""

import bisect
import itertools
import os
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from propcache.api import cached_property

from gpfdask.blast import programs, sources
from gpfdask.blast.flags import Alphabet
from gpfdask.blast.volumes import Volume
from gpfdask.errors import InputError
from gpfdask.storage.files import PathLike

ALIAS = "part"  # the name of the alias that a search is given
TOTALS = re.compile(rb"^\t([\d,]+) sequences; ([\d,]+) total", re.MULTILINE)


@dataclass(frozen=True)
class Database:
    """An opened BLAST database, which is cheap to send. All workers must see its files."""

    name: str  # as it was given
    alphabet: Alphabet
    bases: tuple[Path, ...]  # the databases that it joins, without their suffixes
    volumes: tuple[Volume, ...]
    lists: Mapping[str, Path]  # of the subjects to search, by their keys in an alias
    sequences: int
    letters: int
    search_path: tuple[Path, ...]  # for the names of taxa, and for -filtering_db

    @staticmethod
    def open(db: PathLike, alphabet: Alphabet) -> "Database":
        """Find it as BLAST+ would, or else take `db` for a FASTA file and build it, once."""
        finder = sources.Finder(alphabet, folders := programs.search_path())
        bases = finder.find_or_build(name := os.fspath(db))
        sequences, letters = _totals(name, bases, finder)
        if not letters:
            raise InputError(f"{name}: there is no sequence in it to search")
        volumes = tuple(map(Volume.open, finder.volume_indexes(bases)))
        lists = finder.lists(bases)
        return Database(name, alphabet, bases, volumes, lists, sequences, letters, folders)

    @property
    def size(self) -> int:
        """The bytes that a search reads."""
        return sum(volume.size for volume in self.volumes)

    @property
    def longest(self) -> int:
        return max(volume.longest for volume in self.volumes)

    @property
    def files(self) -> list[Path]:
        """The database's files, which an output must not replace."""
        bases = {*self.bases, *(volume.index_file.with_suffix("") for volume in self.volumes)}
        beside = (path for folder in {base.parent for base in bases} for path in folder.iterdir())
        own = [
            path
            for path in filter(sources.is_database_file, beside)
            if path.with_suffix("") in bases
        ]
        return list(filter(os.path.isfile, [*own, sources.expanded(self.name)]))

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
        whole = sources.link(self.bases, folder)
        if isinstance(subjects, range):
            content = _within(whole, subjects)
        else:
            content = {"DBLIST": " ".join(self._write_masks(folder, whole, subjects))}
        for key, path in self.lists.items():
            (folder / key).symlink_to(path)
            content[key] = key
        totals = {"NSEQ": self.sequences, "LENGTH": self.letters}
        _write_alias(folder / ALIAS, self.alphabet, content | totals)

    def find(self, seqids: Collection[str]) -> set[int]:
        """The OIDs of sequences in a database that was made with -parse_seqids."""
        with programs.workplace() as folder:
            entries = (seqid if "|" in seqid else f"lcl|{seqid}" for seqid in seqids)
            (folder / "entries").write_text("\n".join(entries))
            whole = ["-db", sources.link(self.bases, folder), "-dbtype", self.alphabet]
            command = ["blastdbcmd", *whole, "-entry_batch", "entries", "-outfmt", "%o"]
            programs.run(command, folder / "oids", self.search_path)
            return set(map(int, (folder / "oids").read_text().split()))

    @cached_property
    def _first_oids(self) -> list[int]:
        return [0, *itertools.accumulate(volume.sequences for volume in self.volumes)]

    def _cut_near(self, byte: int) -> tuple[int, int]:
        """The OID that starts nearest to a byte of all the volumes, and where it starts."""
        starts = [0, *itertools.accumulate(volume.size for volume in self.volumes)]
        number = bisect.bisect(starts, byte) - 1
        place, start = self.volumes[number].sequence_near(byte - starts[number])
        return self._first_oids[number] + place, starts[number] + start

    def _write_masks(self, folder: Path, whole: str, oids: Collection[int]) -> list[str]:
        """Write an alias with a mask of OIDs for each volume, and return the aliases' names."""
        wanted, names = np.array(list(oids)), []
        for first, last in itertools.pairwise(self._first_oids):
            if len(inside := wanted[(first <= wanted) & (wanted < last)]):
                names.append(name := f"from{first}")
                bits = np.zeros(-(-(last - first) // 32) * 32, bool)
                bits[inside - first] = True
                head = (last - first - 1).to_bytes(4, "big")
                (folder / f"{name}.msk").write_bytes(head + np.packbits(bits).tobytes())
                content = _within(whole, range(first, last)) | {"OIDLIST": f"{name}.msk"}
                if len(names) > 1:  # BLAST+ sums these over the aliases, and each has the whole
                    content |= {"STATS_NSEQ": 0, "STATS_TOTLEN": 0}
                _write_alias(folder / name, self.alphabet, content)
        return names


def _totals(name: str, bases: Sequence[Path], finder: sources.Finder) -> tuple[int, int]:
    """The sequences and the letters that E-values are based on."""
    with programs.workplace() as folder:
        whole = ["-db", sources.link(bases, folder), "-dbtype", finder.alphabet]
        try:
            programs.run(["blastdbcmd", *whole, "-info"], folder / "info", finder.folders)
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
        sequences, letters = TOTALS.findall((folder / "info").read_bytes())[0]
    return int(sequences.replace(b",", b"")), int(letters.replace(b",", b""))


def _within(databases: str, oids: range) -> dict[str, object]:
    return {"DBLIST": databases, "FIRST_OID": oids.start + 1, "LAST_OID": oids.stop}


def _write_alias(base: Path, alphabet: Alphabet, content: dict[str, object]) -> None:
    lines = (f"{key} {value}\n" for key, value in ({"TITLE": base.name} | content).items())
    base.with_suffix(f".{alphabet[0]}al").write_bytes(os.fsencode("".join(lines)))
