"""Tells which primers make an amplicon: by their names, else by their strands or their order."""

import re

import numpy as np
import pandas as pd

LEFT, RIGHT, EITHER = "+", "-", "."  # the side of its amplicon on which a primer lies
NAMES = [
    # As in nCoV-2019_7_LEFT_alt0 and SARS-CoV-2_400_1_RIGHT_1; then 400_3_out_L* and exon2F.
    r"(?P<key>.*)(?<![a-z])(?:(?P<left>left|forward|fwd|fw)|right|reverse|rev|rv)(?![a-z])",
    r"(?P<key>.*[\W\d_])(?:(?P<left>[lf])|r)(?:[\W\d_]|alt)*$",
]
LONGEST_AMPLICON = 20_000
NEAR = 100  # the primers on one side of an amplicon start within so many bases
LONGEST_OVERLAP = 200  # of tiled amplicons
MOST_UNEVEN = 3  # the longest amplicon over the shortest, beyond which pairing by order has slipped
COLUMNS = ["amplicon", "pool", "contig", "start", "insert_start", "insert_end", "end"]


def paired(primers: pd.DataFrame) -> pd.DataFrame:
    """Add to each primer the `key` and the number of its `amplicon`, which is -1 if it has none.

    Its `role` is the side that it is taken to have there, even if its `side` is not known.
    """
    primers = _with_spares_joined(_with_names_read(primers))
    if not _are_keys_sound(primers):
        by_strand = (primers.side != EITHER).all() and primers.side.nunique() == 2
        primers = _by_strand(primers) if by_strand else _by_order(primers.assign(side=EITHER))
    groups = primers.groupby(["contig", "key"], sort=False)
    is_whole = (groups.role.transform("nunique") == 2) & (primers.key != "")
    numbers = primers[is_whole].groupby(["contig", "key"], sort=False).ngroup()
    return primers.assign(amplicon=numbers.reindex(primers.index, fill_value=-1))


def amplicons_of(primers: pd.DataFrame) -> pd.DataFrame:
    """A row for each amplicon. One that ends before it starts crosses the origin of a circle."""
    left, right = (
        primers[(primers.amplicon >= 0) & (primers.role == role)].groupby("amplicon")
        for role in (LEFT, RIGHT)
    )
    columns = [
        *(left[name].first() for name in ("key", "pool", "contig")),
        *(left.start.min(), left.end.max(), right.start.min(), right.end.max()),
    ]
    return pd.DataFrame(dict(zip(COLUMNS, columns, strict=True))).reset_index(drop=True)


def _with_names_read(primers: pd.DataFrame) -> pd.DataFrame:
    """Names prevail over strands, which some files give as + throughout."""
    for pattern in NAMES:
        parts = primers.name.str.extract(f"^{pattern}", flags=re.IGNORECASE)
        if parts.key.notna().all() and parts.left.notna().nunique() == 2:
            sides = np.where(parts.left.notna(), LEFT, RIGHT)
            return primers.assign(side=sides, role=sides, key=parts.key.str.rstrip("_-. "))
    return primers.assign(role=primers.side, key="")


def _with_spares_joined(primers: pd.DataFrame) -> pd.DataFrame:
    """Take 24-2_LEFT for a spare of 24_LEFT, as QIAseq names them, if it lies near that one."""
    stems = primers.key.str.replace(r"-\d+$", "", regex=True)
    starts = primers.groupby(["contig", "key", "role"]).start.min()
    originals = starts.reindex(pd.MultiIndex.from_arrays([primers.contig, stems, primers.role]))
    is_spare = abs(primers.start - originals.to_numpy()) <= NEAR
    return primers.assign(key=stems.where(is_spare, primers.key))


def _are_keys_sound(primers: pd.DataFrame) -> bool:
    """Whether the names tell the amplicons apart, and give most of them both their primers."""
    starts = primers.groupby(["contig", "key", "role"]).start
    sides = primers.groupby(["contig", "key"]).role.nunique()
    are_near = (starts.max() - starts.min() <= NEAR).mean() > 0.5
    return bool((primers.key != "").all() and are_near and (sides == 2).mean() > 0.5)


def _by_strand(primers: pd.DataFrame) -> pd.DataFrame:
    """Pair the first left primer of a contig with its first right one, and so on."""
    ordered = primers.sort_values(["contig", "side", "start"])
    lanes = [ordered.contig, ordered.side]
    is_new = ~(ordered.start < ordered.end.groupby(lanes).cummax().groupby(lanes).shift())
    ranks = is_new.groupby(lanes).cumsum()
    return _keyed(primers.assign(role=primers.side), ranks, np.inf)


def _by_order(primers: pd.DataFrame) -> pd.DataFrame:
    """Pair each primer with the next, and take overlapping rows for one primer and its spares.

    A file is either in the order of its amplicons, or sorted. In a sorted one, a tiled amplicon's
    left primer comes just before the right one of the amplicon before it.
    """
    places = pd.Series(0, primers.index)
    for _, own in primers.groupby("contig"):
        is_new = ~((own.start < own.end.shift()) & (own.end > own.start.shift()))
        starts = own.start[is_new].to_numpy()
        order = np.arange(len(starts))
        if (np.diff(starts) > 0).all():
            tiled = order[1:-1:2][np.diff(starts)[1::2] < LONGEST_OVERLAP]
            order[tiled], order[tiled + 1] = tiled + 1, tiled
        places[own.index] = order[is_new.cumsum() - 1]
    return _keyed(primers.assign(role=np.where(places % 2, RIGHT, LEFT)), places // 2, MOST_UNEVEN)


def _keyed(primers: pd.DataFrame, ranks: pd.Series, most_uneven: float) -> pd.DataFrame:
    """Name the pairs by their places. If one cannot be an amplicon, none is believed."""
    start, end = (
        primers[edge].where(primers.role == role).groupby([primers.contig, ranks]).transform(how)
        for edge, role, how in (("start", LEFT, "min"), ("end", RIGHT, "max"))
    )
    lengths = end - start
    if not lengths.between(1, LONGEST_AMPLICON).all() or (
        lengths.max() > most_uneven * lengths.min()
    ):
        return primers.assign(key="")
    places = zip(primers.contig, start.astype(int) + 1, end.astype(int), strict=True)
    return primers.assign(key=["{}:{}-{}".format(*place) for place in places])
