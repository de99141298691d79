"""Datasets from files or from pandas. Of a folder, only the listing and the schema are read yet."""

from collections.abc import Hashable

import pandas as pd

from gpfdask.errors import InputError
from gpfdask.intervals.frames import chromosomes_of, intervals_of, strands_of
from gpfdask.regions.data.frames import SAMPLE, cell_texts
from gpfdask.regions.data.schema import ALIASES, free_name
from gpfdask.regions.dataframe import label_in
from gpfdask.regions.dataset import GDataframe, GMQLDataset
from gpfdask.regions.errors import QueryError
from gpfdask.regions.operators.sources import Files
from gpfdask.regions.parsers import RegionParser
from gpfdask.regions.recognition import parser_for, parser_of_folder
from gpfdask.regions.repository import get_remote_manager
from gpfdask.regions.storage import gdm
from gpfdask.storage import stores, urls
from gpfdask.storage.files import PathLike


def load_from_path(local_path: PathLike, parser: RegionParser | None = None) -> GMQLDataset:
    """A GDM folder, or a folder of files of one format, each a sample. It may be at a URL."""
    address = urls.address_of(local_path)
    if not stores.is_folder(address):
        return load_from_file(address, parser)
    folder = gdm.Folder.at(address)
    if parser is None:
        parser, folder = parser_of_folder(folder)
    elif not folder.files:
        raise InputError(f"{address}: the folder holds no samples")
    return GMQLDataset(Files(folder.samples, _checked(parser).layout))


def load_from_file(path: PathLike, parser: RegionParser | None = None) -> GMQLDataset:
    """One sample, whose attribute sampleID is the file's name."""
    file = stores.file_at(urls.address_of(path))
    parser = parser_for([file.address]) if parser is None else _checked(parser)
    return GMQLDataset(Files([gdm.SampleFiles(file.name, file, None)], parser.layout))


def load_from_remote(remote_name: str, owner: str | None = None) -> GMQLDataset:
    """A dataset of the repository: the user's own, another user's, or of the owner "public"."""
    return load_from_path(get_remote_manager().folder(remote_name, owner).address)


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
    signs = strands_of(columns.get("strand", pd.Series("*", regs.index)))
    columns["strand"] = pd.Series(["-", "*", "+"]).take(signs + 1)
    for label, column in regs.items():
        if label != sample_name and label not in found.values():
            columns[free_name(str(label), columns)] = column
    frame = pd.DataFrame({name: column.array for name, column in columns.items()})
    intervals_of(frame, chromosomes_of(frame))  # so that wrong coordinates fail here
    is_one = sample_name is None
    samples = ["sample"] * len(regs) if is_one else regs[label_in(regs, sample_name, "column")]
    frame.index = pd.Index(samples, name=SAMPLE)
    result = GDataframe(frame, meta)
    result.meta = result.meta.astype(object).map(cell_texts).rename_axis(SAMPLE)
    result.sample_rows()
    return result


def _coordinate(regs: pd.DataFrame, name: str, label: str | None) -> Hashable | None:
    if label is not None:
        return label_in(regs, label, "column")
    labels = {str(label).strip(" #").lower(): label for label in reversed(regs.columns)}
    found = next((labels[alias] for alias in ALIASES[name] if alias in labels), None)
    if found is None and name != "strand":
        there = ", ".join(map(str, regs.columns))
        usual = " or ".join(ALIASES[name])
        raise QueryError(f"no column is named {usual}; give {name}_name, one of {there}")
    return found


def _checked(parser: object) -> RegionParser:
    if not isinstance(parser, RegionParser):
        raise QueryError(f"expected a parser, such as parsers.NarrowPeakParser(), not {parser!r}")
    return parser
