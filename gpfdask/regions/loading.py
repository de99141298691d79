"""Datasets from files. Nothing but the folder's listing and its schema is read yet."""

from gpfdask.errors import InputError
from gpfdask.regions.dataset import GMQLDataset
from gpfdask.regions.errors import QueryError
from gpfdask.regions.operators.sources import Files
from gpfdask.regions.parsers import RegionParser
from gpfdask.regions.recognition import parser_for, parser_of_folder
from gpfdask.regions.repository import get_remote_manager
from gpfdask.regions.storage import gdm, stores
from gpfdask.storage.files import PathLike


def load_from_path(local_path: PathLike, parser: RegionParser | None = None) -> GMQLDataset:
    """A GDM folder, or a folder of files of one format, each a sample. It may be at a URL."""
    address = stores.address_of(local_path)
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
    file = stores.file_at(stores.address_of(path))
    parser = parser_for([file.address]) if parser is None else _checked(parser)
    return GMQLDataset(Files([gdm.SampleFiles(file.name, file, None)], parser.layout))


def load_from_remote(remote_name: str, owner: str | None = None) -> GMQLDataset:
    """A dataset of the repository: the user's own, another user's, or of the owner "public"."""
    return load_from_path(get_remote_manager().folder(remote_name, owner).address)


def _checked(parser: object) -> RegionParser:
    if not isinstance(parser, RegionParser):
        raise QueryError(f"expected a parser, such as parsers.NarrowPeakParser(), not {parser!r}")
    return parser
