"""A dataset in memory, as two pandas frames."""

# ruff: noqa: N802 (the names are PyGMQL's)

import functools
from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from gpfdask.errors import InputError
from gpfdask.intervals.frames import chromosomes_of, intervals_of
from gpfdask.intervals.places import Array
from gpfdask.regions.data.frames import SAMPLE, cell_texts, metadata_of, regions_of
from gpfdask.regions.data.schema import ALIASES, free_name
from gpfdask.regions.errors import QueryError, names_in
from gpfdask.regions.operators.sources import InMemory
from gpfdask.regions.repository import get_remote_manager
from gpfdask.regions.storage import gdm, stores
from gpfdask.regions.storage.writing import sample_texts
from gpfdask.storage.files import PathLike

if TYPE_CHECKING:
    from gpfdask.regions.dataset import GMQLDataset

Names = Sequence[str] | None


class GDataframe:
    """A dataset in memory: `regs` has a row for each region, and `meta` one for each sample.

    Both are indexed by sample. In `regs`, start and stop are the left and the right end. Each
    cell of `meta` is a list of texts.
    """

    def __init__(self, regs: pd.DataFrame | None = None, meta: pd.DataFrame | None = None) -> None:
        if not all(isinstance(frame, pd.DataFrame | None) for frame in (regs, meta)):
            raise QueryError("regs and meta must be pandas DataFrames")
        self.regs = pd.DataFrame(columns=list(ALIASES)) if regs is None else regs
        if meta is None:
            samples = self.regs.index.unique()
            meta = pd.DataFrame({"file": [[str(sample)] for sample in samples]}, samples)
        self.meta = meta

    def project_meta(self, attributes: Sequence[str]) -> "GDataframe":
        """With these attributes as columns of the regions. Several values are joined by ", "."""
        names = _columns_of(self.meta, attributes, "attribute")
        texts = self.meta[names].map(lambda cell: ", ".join(cell_texts(cell)))
        rows = self._sample_rows()
        columns = {name: texts[name].to_numpy()[rows] for name in names}
        return GDataframe(self.regs.assign(**columns), self.meta)

    def to_matrix(
        self,
        index_regs: Names = None,
        index_meta: Names = None,
        columns_regs: Names = None,
        columns_meta: Names = None,
        values_regs: Names = None,
        values_meta: Names = None,
        **kwargs: Any,
    ) -> pd.DataFrame:
        """A pivot table of fields and attributes. Further keywords go to pandas' `pivot_table`."""
        attributes = functools.partial(_columns_of, self.meta, what="attribute")
        fields = functools.partial(_columns_of, self.regs, what="field")
        index = attributes(index_meta) + fields(index_regs)
        columns = attributes(columns_meta) + fields(columns_regs)
        values = fields(values_regs) + attributes(values_meta)
        used = attributes(index_meta) + attributes(columns_meta) + attributes(values_meta)
        if both := set(used) & {*fields(index_regs), *fields(columns_regs), *fields(values_regs)}:
            raise QueryError(f"{min(both)!r} is both a field and an attribute here; rename one")
        regions = self.project_meta(list(dict.fromkeys(used))).regs
        return regions.pivot_table(values, index, columns, **kwargs)

    def to_dataset_files(
        self, local_path: PathLike | None = None, remote_path: str | None = None
    ) -> None:
        """Write a new flat GDM folder, with files named as the samples; or upload it by a name."""
        if local_path is None and remote_path is None:
            raise QueryError("give a local_path or a remote_path")
        if local_path is not None:
            address = stores.address_of(local_path)
            with stores.new_folder(address) as folder:
                self._write(folder, stores.name_of(address))
        if remote_path is not None:
            get_remote_manager().upload_dataset(self, remote_path)

    def to_GMQLDataset(
        self, local_path: PathLike | None = None, remote_path: str | None = None
    ) -> "GMQLDataset":
        """A dataset of what the frames hold now. It is written only if a path is given."""
        from gpfdask.regions.dataset import GMQLDataset  # each of the two makes the other

        if local_path is not None or remote_path is not None:
            self.to_dataset_files(local_path, remote_path)
        return GMQLDataset(self._source())

    def __repr__(self) -> str:
        return f"<GDataframe of {len(self.regs):,} regions in {len(self.meta):,} samples>"

    def _source(self) -> InMemory:
        return InMemory(*regions_of(self.regs, self._sample_rows()), metadata_of(self.meta))

    def _sample_rows(self) -> Array:
        """For each region, the row of its metadata."""
        if not self.meta.index.is_unique:
            twice = self.meta.index[self.meta.index.duplicated()][0]
            raise InputError(f"the metadata has two rows for sample '{twice}'")
        rows = self.meta.index.get_indexer(self.regs.index)
        if (rows < 0).any():
            absent = self.regs.index[rows.argmin()]
            raise InputError(f"the metadata has no row for sample '{absent}'")
        return rows

    def _write(self, folder: Path, name: str) -> None:
        source, names = self._source(), list(map(str, self.meta.index))
        for sample, metadata in zip(names, source.samples.values(), strict=True):
            if not gdm.is_sample_name(sample) or (folder / sample).exists():
                raise InputError(f"sample {sample!r} cannot be the name of a file; rename it")
            (folder / sample).touch()
            (folder / f"{sample}{gdm.META}").write_bytes(gdm.metadata_text(metadata))
        for number, text in sample_texts(source.regions):
            (folder / names[number]).write_bytes(text)
        (folder / gdm.SCHEMA).write_bytes(gdm.schema_text(source.schema, name))


def from_pandas(
    regs: pd.DataFrame,
    meta: pd.DataFrame | None = None,
    chr_name: str | None = None,
    start_name: str | None = None,
    stop_name: str | None = None,
    strand_name: str | None = None,
    sample_name: str | None = None,
) -> GDataframe:
    """A GDataframe of a frame of regions, whose coordinates count from 0.

    Their columns are found by their usual names, unless these are given.
    `sample_name` is the column of each region's sample, by which `meta` is indexed. Without it,
    all regions are of one sample, "sample".
    """
    if not isinstance(regs, pd.DataFrame):
        raise QueryError(f"regs must be a pandas DataFrame, not {type(regs).__name__}")
    if not regs.columns.is_unique:
        raise QueryError(
            f"regs has two columns named {regs.columns[regs.columns.duplicated()][0]!r}"
        )
    given = zip(ALIASES, (chr_name, start_name, stop_name, strand_name), strict=True)
    found = {name: _coordinate(regs, name, label) for name, label in given}
    columns = {name: regs[label] for name, label in found.items() if label is not None}
    strand = columns.get("strand", pd.Series("*", regs.index)).astype(str)
    columns["strand"] = strand.where(strand.isin(["+", "-"]), "*")
    for label, column in regs.items():
        if label != sample_name and label not in found.values():
            columns[free_name(str(label), columns)] = column
    frame = pd.DataFrame({name: column.array for name, column in columns.items()})
    intervals_of(frame, chromosomes_of(frame))  # so that wrong coordinates fail here
    is_one = sample_name is None
    samples = ["sample"] * len(regs) if is_one else regs[_label(regs, sample_name, "column")]
    frame.index = pd.Index(samples, name=SAMPLE)
    result = GDataframe(frame, meta)
    result.meta = result.meta.astype(object).map(cell_texts).rename_axis(SAMPLE)
    result._sample_rows()
    return result


def _coordinate(regs: pd.DataFrame, name: str, label: str | None) -> Hashable | None:
    if label is not None:
        return _label(regs, label, "column")
    labels = {str(label).strip(" #").lower(): label for label in reversed(regs.columns)}
    found = next((labels[alias] for alias in ALIASES[name] if alias in labels), None)
    if found is None and name != "strand":
        there = ", ".join(map(str, regs.columns))
        usual = " or ".join(ALIASES[name])
        raise QueryError(f"no column is named {usual}; give {name}_name, one of {there}")
    return found


def _label(frame: pd.DataFrame, label: Hashable, what: str) -> Hashable:
    if label not in frame.columns:
        raise QueryError(f"there is no {what} {label!r}; there are {', '.join(map(str, frame))}")
    return label


def _columns_of(frame: pd.DataFrame, names: Names, what: str) -> list[str]:
    return [str(_label(frame, name, what)) for name in names_in(names, f"the {what}s")]
