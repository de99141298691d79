"""Sorts the templates of libraries with UMIs into molecules, and writes those into MI."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpfdask.cleaner.duplicates.groups import Groups
from gpfdask.cleaner.duplicates.templates import FRAGMENT, PAIR, PAIRED_END
from gpfdask.cleaner.duplicates.umi_errors import mixed, molecules_of
from gpfdask.cleaner.duplicates.umis import IN_NAME, count_letter, in_names, other_strand
from gpfdask.reads.ragged import Array, Ragged, gather, hash_rows, join
from gpfdask.reads.schema import Reads
from gpfdask.reads.tags import text_tag, with_tags, without_tag

MOST_UNREAD = 1  # N in a UMI. With more, a template has none
SUFFIXES = "", "/A", "/B"  # of MI, for the strands of a duplex, as fgbio writes them

LABELS = pa.schema(
    {
        "chunk": pa.int32(),
        "row": pa.int32(),
        "is_duplicate": pa.bool_(),
        "molecule": pa.int64(),  # 0 in a library without UMIs
        "suffix": pa.int8(),
    }
)


def with_molecules(library: pa.Table, name: str) -> pa.Table:
    """Add to one library's `TEMPLATES` the columns by which they are judged and labelled.

    A template's `family` are its rivals: the copies of its `molecule`. One without a UMI may be
    a copy of any molecule with its ends, so it joins the family of one. A fragment `is_beaten`
    if a pair of its molecule is there.
    """
    kind, end, mate_end = (library[column].to_numpy() for column in ("kind", "end", "mate_end"))
    is_swapped = library["is_swapped"].to_numpy()
    umis = Ragged.from_arrow(library["umi"])
    has_umi = (umis.lengths > 0) & (count_letter(umis, "N") <= MOST_UNREAD)
    umis = gather(umis.values, umis.offsets[:-1], umis.lengths * has_umi)
    swapped, has_halves = other_strand(umis)

    places = mixed(hash_rows(Ragged.of([name])) + kind, end, mate_end)
    rows = np.flatnonzero(kind != PAIRED_END)
    upright = Ragged.concat([umis, swapped]).take(rows + umis.size * is_swapped[rows])
    molecule = np.zeros(len(kind), np.int64)
    molecule[rows] = molecules_of(mixed(places, is_swapped & ~has_halves)[rows], upright)

    is_duplex = np.isin(molecule, np.intersect1d(molecule[is_swapped], molecule[~is_swapped]))
    has_suffix = has_umi & has_halves & (is_duplex | (count_letter(umis, "-") > 0))
    either_way = hash_rows(umis) + hash_rows(swapped)
    columns = {
        "molecule": molecule,
        "suffix": (has_suffix * (1 + is_swapped)).astype(np.int8),
        "is_duplex": is_duplex & has_umi,
        "family": _families(places, molecule, has_umi),
        "is_beaten": _beaten_fragments(library, molecule, either_way, has_umi),
    }
    return pa.table(dict(zip(library.column_names, library.columns, strict=True)) | columns)


def count_molecules(library: pa.Table) -> dict[str, int]:
    molecule, family = library["molecule"].to_numpy(), library["family"].to_numpy()
    is_counted = (molecule == family) & (molecule != 0) & ~library["is_beaten"].to_numpy()
    masks = {"molecules": is_counted, "duplex_molecules": library["is_duplex"].to_numpy()}
    return {name: len(np.unique(molecule[is_counted & mask])) for name, mask in masks.items()}


def labels_of(library: pa.Table, duplicates: pa.Table) -> pa.Table:
    """The `LABELS` of all records of a library with molecules, or else of its duplicates."""
    if "molecule" not in library.column_names:
        blanks = (np.full(len(duplicates), value) for value in (True, 0, 0))
        return pa.table([*duplicates.columns, *blanks], LABELS.names).cast(LABELS)
    kind, names = library["kind"].to_numpy(), ["chunk", "row", "molecule", "suffix"]
    mates = library.select(["mate_chunk", "mate_row", *names[2:]]).rename_columns(names)
    records = pa.concat_tables(
        [library.select(names).filter(kind != PAIRED_END), mates.filter(kind == PAIR)]
    )
    is_duplicate = np.isin(_addresses(records), _addresses(duplicates))
    return records.append_column("is_duplicate", pa.array(is_duplicate)).select(LABELS.names)


def tagged(reads: Reads, molecule: Array, suffix: Array, groups: Groups) -> Reads:
    """With MI anew in the libraries that have UMIs, and RX where the UMIs are in the names."""
    numbers = Ragged.from_arrow(pc.cast(molecule, pa.large_string()))
    labels = text_tag("MI", join(numbers, Ragged.of(SUFFIXES).take(suffix)), molecule != 0)
    named = np.flatnonzero(groups.umi_source[reads.read_group] == IN_NAME)
    umis = Ragged.of([""]).take(np.zeros(reads.size, np.int64))
    umis = umis.replace(named, in_names(reads.name.take(named)))
    others = without_tag(reads.tags, "MI", groups.has_umis(groups.library[reads.read_group]))
    new = join(text_tag("RX", umis, umis.lengths > 0), labels)
    return reads._replace(tags=with_tags(others, new))


def _families(places: Array, molecule: Array, has_umi: Array) -> Array:
    family = molecule.copy()
    if has_umi.any():
        known = np.flatnonzero(has_umi)[np.lexsort([molecule[has_umi], places[has_umi]])]
        hosts = known[places[known].searchsorted(places).clip(max=len(known) - 1)]
        is_guest = ~has_umi & (places[hosts] == places)
        family[is_guest] = molecule[hosts[is_guest]]
    return family


def _beaten_fragments(library: pa.Table, molecule: Array, umi: Array, has_umi: Array) -> Array:
    kind, end, mate_end = (library[column].to_numpy() for column in ("kind", "end", "mate_end"))
    is_fragment, is_pair = kind == FRAGMENT, kind == PAIR
    paired_ends = np.r_[end[~is_fragment], mate_end[is_pair]]
    paired_umis = np.r_[umi[~is_fragment], umi[is_pair]]
    end, umi, own = end[is_fragment], umi[is_fragment], molecule[is_fragment]
    is_met = np.isin(mixed(end, umi), mixed(paired_ends, paired_umis))
    is_met |= ~has_umi[is_fragment] & np.isin(end, paired_ends)
    return np.isin(molecule, own[is_met])


def _addresses(records: pa.Table) -> Array:
    return records["chunk"].to_numpy().astype(np.int64) << 32 | records["row"].to_numpy()
