"""Finds all the contigs that a user's file names in the reference, and says how that went."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from gpfdask.formats.contig_synonyms import MOST_SHOWN, note_on
from gpfdask.formats.fasta import Reference
from gpfdask.messages import some_of
from gpfdask.reads.ragged import Array


class ContigMatches(NamedTuple):
    found: dict[str, str]  # the reference's names, by the file's
    lacking: dict[str, str]  # the others, each with the reason to doubt a likely match, or ""

    @staticmethod
    def of(
        names: Iterable[str], lengths: Mapping[str, int], reference: Reference
    ) -> "ContigMatches":
        """`lengths` are those that the file's header gives."""
        every = {name: reference.synonyms.find(name, lengths.get(name)) for name in names}
        found = {name: ours for name, (ours, _) in every.items() if ours}
        return ContigMatches(found, {n: doubt for n, (ours, doubt) in every.items() if not ours})

    @property
    def doubts(self) -> list[str]:
        return list(filter(None, self.lacking.values()))

    @property
    def notes(self) -> list[str]:
        """A note on the names that were taken for others, if any were."""
        renamed = {name: ours for name, ours in self.found.items() if ours != name}
        return [note_on(renamed)] if renamed else []

    def describe_lacking(self) -> str:
        return "; ".join([some_of(list(self.lacking), MOST_SHOWN), *self.doubts[:1]])

    def describe_mismatch(self, reference: Reference) -> str:
        """Why the file is taken to be for another reference."""
        theirs, ours = (some_of(list(x), MOST_SHOWN) for x in (self.lacking, reference.contigs))
        return next(iter(self.doubts), f"it names {theirs}, against {ours}")


def contig_numbers(names: pa.Array, lengths: Mapping[str, int], reference: Reference) -> Array:
    """The reference's number for each of a file's names, or -1. `lengths` are its header's."""
    distinct, synonyms = names.dictionary_encode(), reference.synonyms
    found = (synonyms.find(name, lengths.get(name)) for name in distinct.dictionary.to_pylist())
    numbers = [synonyms.numbers[match.name] if match.name else -1 for match in found]
    return np.array(numbers, np.int64)[distinct.indices.to_numpy()]
