"""Finds out which read groups have UMIs, and where, from a sample that is chosen by name."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from gpfdask.cleaner.duplicates import umis
from gpfdask.cleaner.duplicates.groups import Groups
from gpfdask.messages import some_of
from gpfdask.reads.blocks import unpack
from gpfdask.reads.codecs import Packing
from gpfdask.reads.flags import NOT_PRIMARY, SECOND
from gpfdask.reads.ragged import Array, Ragged, hash_rows
from gpfdask.reads.schema import Reads
from gpfdask.reads.tags import text_values

SAMPLE_SIZE = 1000  # templates of each read group
WHERE = {umis.IN_TAG: "RX", umis.IN_NAME: "the read names"}
# A sample's index is one sequence but for errors, or one of a few. With enough templates to tell,
# so many sequences must not make up most of them.
FEW_SEQUENCES, ENOUGH, MOST = {umis.IN_TAG: 2, umis.IN_NAME: 8}, 100, 0.8


class Finding(NamedTuple):
    """What one read group has."""

    source: int = umis.NOWHERE
    shape: str = ""  # the lengths of its UMIs, as in "8+8"
    constant: str = ""  # where it has something that only looks like UMIs


def sample_chunk(chunk: pa.Table, packing: Packing) -> Reads:
    reads = unpack(chunk, packing, ["name", "tags"])
    return _lowest(reads, np.flatnonzero(reads.flag & (NOT_PRIMARY | SECOND) == 0))


def joined_samples(one: Reads, other: Reads) -> Reads:
    return _lowest(Reads.concat([one, other]), np.arange(one.size + other.size))


def findings_in(sample: Reads) -> dict[int, Finding]:
    """By the number of each read group that has reads. RX goes before the name."""
    groups = np.unique(sample.read_group).tolist()
    return {group: _finding(sample.take(sample.read_group == group)) for group in groups}


def with_sources(groups: Groups, findings: dict[int, Finding]) -> Groups:
    sources = np.zeros_like(groups.library)
    sources[list(findings)] = [finding.source for finding in findings.values()]
    return groups._replace(umi_source=sources)


def notes_on(
    samples: Sequence[str], groups: Sequence[Groups], findings: Sequence[dict[int, Finding]]
) -> Iterator[str]:
    """What the run assumes. Samples of which the same holds share a note."""
    subjects = defaultdict[str, dict[str, None]](dict)
    for sample, own, found in zip(samples, groups, findings, strict=True):
        for number, (source, shape, constant) in found.items():
            if source:
                text = f"UMIs of {shape} bases are in {WHERE[source]} of {{}}, so duplicates are"
                subjects[f"{text} judged by molecule"][sample or "the input"] = None
            elif own.has_umis(own.library[number]):
                subjects[
                    "The read group {} has no UMIs, though others of its library do, so its reads"
                    " count only where no molecule has their ends. If it was prepared apart, give"
                    " it a library of its own"
                ][(*own.ids, "(none)")[number]] = None
            elif constant:
                text = f"The bases in {constant} of {{}} hardly vary, like a sample's index, so"
                subjects[f"{text} they are not taken for UMIs"][sample or "the input"] = None
    return (text.format(some_of(list(names))) for text, names in subjects.items())


def _lowest(reads: Reads, rows: Array) -> Reads:
    hashes, chosen = hash_rows(reads.name), [rows[:0]]
    for group in np.unique(reads.read_group).tolist():
        own = rows[reads.read_group[rows] == group]
        is_small = len(own) <= SAMPLE_SIZE
        chosen.append(own if is_small else own[hashes[own].argpartition(SAMPLE_SIZE)[:SAMPLE_SIZE]])
    return reads.take(np.concatenate(chosen))


def _finding(reads: Reads) -> Finding:
    candidates = {
        umis.IN_TAG: umis.in_tags(text_values(reads.tags, "RX")),
        umis.IN_NAME: umis.in_names(reads.name),
    }
    constant = ""
    for source, column in candidates.items():
        counts = _tally(column)
        if 2 * counts.total() < reads.size:
            continue
        few = FEW_SEQUENCES[source] if counts.total() >= ENOUGH else 1
        if sum(count for _, count in counts.most_common(few)) < MOST * counts.total():
            shapes = Counter("+".join(str(len(x)) for x in umi.split("-")) for umi in counts)
            return Finding(source, shapes.most_common(1)[0][0])
        constant = constant or WHERE[source]
    return Finding(constant=constant)


def _tally(column: Ragged) -> Counter[str]:
    return Counter(sorted(filter(None, column.to_strings().to_pylist())))
