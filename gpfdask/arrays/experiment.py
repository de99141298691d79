"""Matrices of features by samples, which stay aligned with what is known of both."""

import warnings
from collections.abc import Iterator, Mapping, MutableMapping, Sequence
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from gpfdask.arrays import exchange
from gpfdask.arrays.array import DelayedArray, as_matrix
from gpfdask.arrays.binding import concatenate
from gpfdask.arrays.block import in_words
from gpfdask.arrays.display import summary
from gpfdask.arrays.exchange import Parts
from gpfdask.arrays.selection import Names, as_array, names_of, positions_of
from gpfdask.engine.display import first_rows
from gpfdask.formats.contig_synonyms import notes_if_apart, unify
from gpfdask.intervals.frames import COORDINATES, counts_by_chromosome, overlaps_any
from gpfdask.storage.files import PathLike

AXES = "row", "column"
MOST_SHOWN = 6


class Assays(MutableMapping[str, DelayedArray]):
    """An experiment's matrices. Each is checked, and given the experiment's names."""

    def __init__(self, experiment: "SummarizedExperiment") -> None:
        self._experiment = experiment
        self._matrices: dict[str, DelayedArray] = {}

    def __getitem__(self, name: str) -> DelayedArray:
        if name not in self._matrices:
            raise KeyError(f"there is no assay '{name}', only {_some(list(self))}")
        return self._matrices[name]

    def __setitem__(self, name: str, data: Any) -> None:
        x, shape = as_matrix(data), self._experiment.shape
        if x.shape != shape:
            raise ValueError(f"assay '{name}' is {in_words(x.shape)}, not {in_words(shape)}")
        for axis, own, known in zip(AXES, x.dimnames, self._experiment.dimnames, strict=True):
            _check_same(own, known, f"the {axis}s of assay '{name}'")
        self._matrices[name] = DelayedArray(x, self._experiment.dimnames)

    def __delitem__(self, name: str) -> None:
        del self._matrices[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._matrices)

    def __len__(self) -> int:
        return len(self._matrices)

    def __repr__(self) -> str:
        return "\n".join(f"{name}: {summary(x.tree)}" for name, x in self._matrices.items())


class SummarizedExperiment:
    """Assays of one shape, with a data frame for their rows and one for their columns.

    The frames' indexes are the names. Where the rows are places in the genome, `row_data` has the
    columns chr, start and stop (from 0, half-open), and perhaps strand.
    """

    def __init__(
        self,
        assays: Mapping[str, Any],
        row_data: pd.DataFrame | None = None,
        col_data: pd.DataFrame | None = None,
        metadata: Mapping[str, Any] | None = None,
    ) -> None:
        if not isinstance(assays, Mapping) or not assays:
            raise ValueError("the assays are one or more matrices by name, such as {'counts': x}")
        matrices = {name: as_matrix(data) for name, data in assays.items()}
        self._frames = [
            _annotations(frame, list(matrices.values()), axis)
            for axis, frame in enumerate((row_data, col_data))
        ]
        self._indexes = [frame.index for frame in self._frames]
        self.metadata = dict(metadata or {})
        self.assays = Assays(self)
        self.assays.update(matrices)

    @property
    def row_data(self) -> pd.DataFrame:
        """Its columns may be changed, but not its rows."""
        return self._frame(0)

    @row_data.setter
    def row_data(self, frame: pd.DataFrame) -> None:
        self._replace_frame(0, frame)

    @property
    def col_data(self) -> pd.DataFrame:
        """Its columns may be changed, but not its rows."""
        return self._frame(1)

    @col_data.setter
    def col_data(self, frame: pd.DataFrame) -> None:
        self._replace_frame(1, frame)

    @property
    def row_ranges(self) -> pd.DataFrame:
        if absent := [name for name in COORDINATES if name not in self.row_data]:
            raise ValueError(f"the rows have no ranges: row_data lacks {', '.join(absent)}")
        return self.row_data.filter([*COORDINATES, "strand"])

    @property
    def shape(self) -> tuple[int, int]:
        return len(self._indexes[0]), len(self._indexes[1])

    @property
    def dimnames(self) -> Names:
        return tuple(map(names_of, self._indexes))

    def __getitem__(self, key: Any) -> "SummarizedExperiment":
        """Rows, or rows and columns, as of a DelayedArray. No axis is ever dropped."""
        keys = key if isinstance(key, tuple) else (key, slice(None))
        if len(keys) != 2:
            raise IndexError("an experiment takes a key for its rows, and one for its columns")
        rows, columns = map(as_array, map(positions_of, keys, self.shape, self.dimnames))
        assays = {name: x[rows, columns] for name, x in self.assays.items()}
        frames = self.row_data.iloc[rows], self.col_data.iloc[columns]
        return SummarizedExperiment(assays, *frames, self.metadata)

    def subset_by_overlaps(self, regions: Any, invert: bool = False) -> "SummarizedExperiment":
        """The rows that overlap one of the regions.

        These are a dataset of `gpfdask.regions`, or a frame with chr, start, stop, perhaps strand.
        """
        regions = _frame_of(regions)
        own, other = map(counts_by_chromosome, (self.row_ranges, regions))
        renamed, notes = unify([own, other])
        for note in notes + notes_if_apart(own, other, renamed):
            warnings.warn(note, stacklevel=2)
        return self[overlaps_any(self.row_ranges, regions, renamed) != invert]

    @staticmethod
    def rbind(experiments: Sequence["SummarizedExperiment"]) -> "SummarizedExperiment":
        """More rows for the same samples."""
        return _bind(experiments, 0)

    @staticmethod
    def cbind(experiments: Sequence["SummarizedExperiment"]) -> "SummarizedExperiment":
        """More samples for the same rows."""
        return _bind(experiments, 1)

    def save(self, path: PathLike, overwrite: bool = False) -> "SummarizedExperiment":
        """Compute the assays into one .h5 or .zarr file. Returns the experiment that reads it."""
        exchange.save(self._parts(), path, overwrite)
        return self.load(path)

    @staticmethod
    def load(
        path: PathLike, storage_options: dict[str, Any] | None = None
    ) -> "SummarizedExperiment":
        """What `save` wrote. The assays stay in the file."""
        return SummarizedExperiment(*exchange.load(path, storage_options))

    @staticmethod
    def from_10x(
        path: PathLike, name: str | None = None, storage_options: dict[str, Any] | None = None
    ) -> "SummarizedExperiment":
        """Cell Ranger's HDF5 file: the assay counts, with the genes' symbols and types."""
        return SummarizedExperiment(*exchange.from_10x(path, name, storage_options))

    def to_anndata(self, x: str | None = None, lazy: bool = False) -> Any:
        """Transposed: the assay `x`, or else the first, is X, and the others are layers.

        They are read into memory or, if `lazy`, become Dask arrays.
        """
        return exchange.to_anndata(self._parts(), x or next(iter(self.assays)), lazy)

    @staticmethod
    def from_anndata(data: Any, x: str = "X") -> "SummarizedExperiment":
        """Its X becomes the assay `x`, and its layers the others. No matrix is read."""
        return SummarizedExperiment(*exchange.from_anndata(data, x))

    def to_xarray(self) -> Any:
        """A lazy Dataset with the dimensions feature and sample."""
        return exchange.to_xarray(self._parts())

    @staticmethod
    def from_xarray(
        data: Any, dims: tuple[str, str] = ("feature", "sample")
    ) -> "SummarizedExperiment":
        """Variables along both `dims` become assays, and those along one its data."""
        return SummarizedExperiment(*exchange.from_xarray(data, dims))

    def __repr__(self) -> str:
        lines = [f"<SummarizedExperiment {in_words(self.shape)}>"]
        lines += [f"assay {line}" for line in repr(self.assays).splitlines()]
        for axis, frame, names in zip(AXES, self._frames, self.dimnames, strict=True):
            lines += [f"{axis} names: {_some(names)}", f"{axis} data: {_some(frame.columns)}"]
        return "\n".join([*lines, f"metadata: {_some(list(self.metadata))}"])

    def _repr_html_(self) -> str:
        """The corners of the first assay, and the first rows of both data frames."""
        parts = [f"<pre>{escape(repr(self))}</pre>"]
        for name in list(self.assays)[:1]:
            parts += [f"<p><b>assay {escape(name)}</b></p>", self.assays[name]._repr_html_()]
        frames = zip(AXES, self._frames, strict=True)
        parts += [first_rows(f"{axis} data", frame) for axis, frame in frames if frame.size]
        return "".join(parts)

    def _parts(self) -> Parts:
        return Parts(self.assays, self.row_data, self.col_data, self.metadata)

    def _frame(self, axis: int) -> pd.DataFrame:
        if not self._frames[axis].index.equals(self._indexes[axis]):
            raise ValueError(
                f"the rows of the {AXES[axis]} data were changed in place, so it no longer fits"
                " the assays; to sort or filter, subset the experiment"
            )
        return self._frames[axis]

    def _replace_frame(self, axis: int, frame: pd.DataFrame) -> None:
        if not frame.index.equals(self._indexes[axis]):
            raise ValueError(
                f"the new {AXES[axis]} data must have the index of the old, as after `join` or"
                " `assign`; to sort or filter, subset the experiment"
            )
        self._frames[axis] = frame.copy(deep=False)


def _annotations(frame: Any, matrices: Sequence[DelayedArray], axis: int) -> pd.DataFrame:
    """Check the frame of an axis, and index it by its own names, or else by an assay's."""
    length = matrices[0].shape[axis]
    frame = pd.DataFrame(index=range(length)) if frame is None else pd.DataFrame(frame)
    if len(frame) != length:
        raise ValueError(f"the {AXES[axis]} data describes {len(frame):,}, not {length:,}")
    offers = [names_of(frame.index), *(x.dimnames[axis] for x in matrices)]
    fitting = (names for names in offers if names is not None and len(names) == length)
    return frame.set_axis(next(fitting, pd.RangeIndex(length)))


def _frame_of(regions: Any) -> pd.DataFrame:
    """Datasets are known by their methods, since this package does not import the queries."""
    if isinstance(regions, pd.DataFrame):
        return regions
    if hasattr(regions, "materialize"):
        regions = regions.project().materialize()  # the coordinates alone
    if not hasattr(regions, "regs"):
        raise TypeError(f"expected a frame or a dataset of regions, not {type(regions).__name__}")
    return regions.regs


def _bind(experiments: Sequence[SummarizedExperiment], axis: int) -> SummarizedExperiment:
    if not experiments:
        raise ValueError("there is nothing to bind")
    first, *others = experiments
    if any(set(other.assays) != set(first.assays) for other in others):
        raise ValueError("the experiments must have the same assays")
    common = first._frame(1 - axis)
    for other in others:
        frame, what = other._frame(1 - axis), f"the {AXES[1 - axis]}s of the experiments"
        _check_same(other.dimnames[1 - axis], first.dimnames[1 - axis], what)
        for name in frame.columns.intersection(common.columns):
            if not pd.Index(frame[name], object).equals(pd.Index(common[name], object)):
                raise ValueError(f"{what} differ in '{name}'")
        new = frame.drop(columns=common.columns, errors="ignore").set_axis(common.index)
        common = pd.concat([common, new], axis=1)
    assays = {
        name: concatenate([one.assays[name] for one in experiments], axis) for name in first.assays
    }
    joined = pd.concat([one._frame(axis) for one in experiments], ignore_index=True)
    frames = (joined, common) if axis == 0 else (common, joined)
    metadata = {key: value for one in experiments[::-1] for key, value in one.metadata.items()}
    return SummarizedExperiment(assays, *frames, metadata)


def _check_same(names: pd.Index | None, known: pd.Index | None, what: str) -> None:
    if names is not None and known is not None and not names.equals(known):
        place = int(np.argmax(names != known))
        raise ValueError(
            f"{what} are not in the same order: number {place:,} is '{names[place]}', where"
            f" '{known[place]}' is expected"
        )


def _some(names: Any) -> str:
    if names is None or not len(names):
        return "none"
    shown = ", ".join(map(str, names[:MOST_SHOWN]))
    return shown + f", ... ({len(names):,})" * (len(names) > MOST_SHOWN)
