"""The variants that fit modes of inheritance, as a dataframe."""

import logging
import tempfile
from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from gpfdask.bundles.resources import VCFBundle
from gpfdask.engine.resource import as_list
from gpfdask.engine.runner import current_runner
from gpfdask.engine.tasks import shared, tasks
from gpfdask.errors import InputError
from gpfdask.families.checks import Pedigree
from gpfdask.families.compound import Heterozygotes, compound_fits, has_genes, heterozygotes_in
from gpfdask.families.fields import COMPOUND, DE_NOVO, MODES
from gpfdask.families.modes import Fits, fits_in
from gpfdask.families.pieces import Piece, Pieces
from gpfdask.families.relatives import Relatives
from gpfdask.reads.ragged import Array
from gpfdask.storage.files import PathLike, existing
from gpfdask.storage.remote_files import Mirror
from gpfdask.variants.frames import to_frame
from gpfdask.variants.header import VcfHeader

Condition = Callable[[pd.DataFrame], pd.Series]
STEP = "candidates"


class _Question(NamedTuple):
    header: VcfHeader
    relatives: Relatives
    modes: Sequence[str]
    where: Condition | None
    unsure: bool

    def wanted(self, piece: Piece) -> Array:
        if self.where is None:
            return piece.is_owned
        holds = pd.Series(self.where(to_frame(piece.table, self.header)), dtype="boolean")
        return piece.is_owned & holds.to_numpy(bool, na_value=False)


def family_candidates(
    variants: VCFBundle | PathLike,
    pedigree: PathLike,
    modes: str | Collection[str] | None = None,
    *,
    where: Condition | None = None,
    unsure: bool = False,
) -> pd.DataFrame:
    """The variants of a run or a VCF that fit modes of inheritance, by who is affected.

    `modes` are some of "de_novo", "recessive", "compound_heterozygous", "dominant" and "x_linked";
    by default all that the variants allow. There is a row for each variant, `sample` and `mode`.
    `where` takes a frame of variants and gives a mask of those to consider, also as halves of a
    pair. With `unsure`, those come too that fit only if a missing or unsure genotype does, or
    whose phase is unknown; `is_sure` tells them apart.
    """
    note = logging.getLogger("gpfdask").warning
    if unknown := set(as_list(modes or ())) - set(MODES):
        raise InputError(
            f"'{min(unknown)}' is no mode of inheritance; these are: {', '.join(MODES)}"
        )
    with ExitStack() as stack:
        mirror = Mirror.current() or stack.enter_context(Mirror.for_output(None, Path()))
        family = Pedigree(mirror.input(pedigree))
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        runner = stack.enter_context(current_runner())
        if isinstance(variants, VCFBundle):
            pieces = Pieces.of(variants.value)
        else:
            pieces = Pieces.of_file(existing(mirror.input(variants)), scratch)
        relatives = family.checked(STEP, pieces, runner, note)
        chosen = _possible(as_list(modes or ()), pieces.header, relatives, family.path, note)
        question = _Question(pieces.header, relatives, chosen, where, unsure)
        pairs: list[list[Fits]] = [[] for _ in pieces.parts]
        if COMPOUND in chosen:
            halves = tasks("halves", _halves, pieces.parts, shared(question))
            pairs = compound_fits(runner.gather(f"{STEP}: pair variants", halves), relatives)
        frames = runner.gather(STEP, tasks(STEP, _rows, pieces.parts, pairs, shared(question)))
    return pd.concat(frames, ignore_index=True)


def _possible(
    asked: list[str],
    header: VcfHeader,
    relatives: Relatives,
    path: Path,
    note: Callable[[str], None],
) -> list[str]:
    """Refuse a mode that is asked for and cannot be told. If none is asked for, leave those out."""
    causes = {}
    if not has_genes(header):
        causes[COMPOUND] = (
            "the variants have no genes; add them with --genes, or `gpfdask annotate`"
        )
    if not any(one.is_affected for one in relatives.values()):
        cause = f"{path} has no sample as affected, which takes a 2 in its sixth column"
        causes = {mode: cause for mode in MODES if mode != DE_NOVO}
    for mode in (mode for mode in asked if mode in causes):
        raise InputError(f"there can be no {mode} candidates: {causes[mode]}")
    for cause in () if asked else set(causes.values()):
        note(f"{', '.join(causes)} left out: {cause}")
    return asked or [mode for mode in MODES if mode not in causes]


def _halves(piece: Piece, question: _Question) -> Heterozygotes:
    return heterozygotes_in(piece.calls(), question.wanted(piece), question.relatives)


def _rows(piece: Piece, pairs: Sequence[Fits], question: _Question) -> pd.DataFrame:
    is_wanted = question.wanted(piece)
    found = pd.DataFrame(
        [
            (row, fits.who.name, fits.mode, is_sure)
            for fits in (*fits_in(piece.calls(), question.relatives), *pairs)
            if fits.mode in question.modes
            for row, is_sure in zip(fits.row.tolist(), fits.is_sure.tolist(), strict=True)
            if is_wanted[row] and (is_sure or question.unsure)
        ],
        columns=["row", "sample", "mode", "is_sure"],
    ).astype({"row": np.int64, "sample": "str", "mode": "str", "is_sure": bool})
    found = found.sort_values("row", kind="stable", ignore_index=True)
    records = to_frame(piece.table.take(found.pop("row").to_numpy()), question.header)
    return pd.concat([found, records], axis=1)
