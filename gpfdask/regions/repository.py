"""Datasets by name, in a folder or a bucket: public/NAME, and private/USER/NAME.

The store's own credentials and permissions decide who may read and write there.
"""

import getpass
import re
from pathlib import Path
from typing import NoReturn

import pandas as pd

from gpfdask.errors import InputError
from gpfdask.regions.data.frames import metadata_frame
from gpfdask.regions.dataframe import Frames
from gpfdask.regions.errors import QueryError, one_of
from gpfdask.regions.execution import results
from gpfdask.regions.language.expressions import Condition
from gpfdask.regions.language.on_metadata import holds
from gpfdask.regions.operators.select import on_metadata
from gpfdask.regions.parsers import RegionParser
from gpfdask.regions.recognition import parser_of_folder
from gpfdask.regions.settings import executing
from gpfdask.regions.storage import gdm
from gpfdask.storage import stores
from gpfdask.storage.files import PathLike, staging
from gpfdask.storage.urls import address_of, is_url, reaching

PUBLIC, PRIVATE = "public", "private"
NAME = re.compile(r"\w[\w .+@-]*")
NO_SERVICE = (
    "there is no client for the GMQL web service (gmql.eu). A repository is a folder or a bucket,"
    ' such as "s3://lab/gmql" or "/shared/gmql", and queries are written in Python'
)


class RemoteManager:
    """Lists, searches, uploads, downloads and deletes the datasets of a repository."""

    def __init__(self, address: PathLike) -> None:
        self.address = address_of(address)
        if re.match(r"https?://(www\.)?(gmql\.eu|.*/gmql-rest)", self.address):
            raise InputError(f"{self.address}: {NO_SERVICE}")
        self._user: str | None = None

    @property
    def user(self) -> str:
        return self._user or getpass.getuser()

    def login(self, username: str | None = None, password: str | None = None) -> None:
        """Check access. The name picks the private area, and the password is not used."""
        with reaching(self.address) as (store, key):
            store.invalidate_cache()
            # A bucket has no empty folders, so a new repository is not there until it is filled.
            is_new = is_url(self.address) and not store.exists(key)
            store.ls(key.partition("/")[0] or "/" if is_new else key)
        if not is_url(self.address) and not stores.is_folder(self.address):
            raise InputError(f"{self.address}: this is a file, not a folder")
        self._user = username and _checked(username)

    def auto_login(self, how: str = "guest") -> str:
        self.login(self._user)
        return how

    def logout(self) -> None:
        self._user = None

    def get_dataset_list(self) -> pd.DataFrame:
        """The user's own, and the public ones."""
        rows = [(name, owner) for owner in (self.user, PUBLIC) for name in self._names(owner)]
        return pd.DataFrame(rows, columns=["name", "owner"])

    def get_dataset_samples(self, dataset_name: str, owner: str | None = None) -> pd.DataFrame:
        samples = self.folder(dataset_name, owner).samples
        rows = [
            (number, one.name, one.regions.size if one.regions else 0)
            for number, one in enumerate(samples)
        ]
        return pd.DataFrame(rows, columns=["id", "name", "size"])

    def get_dataset_schema(self, dataset_name: str, owner: str | None = None) -> RegionParser:
        return parser_of_folder(self.folder(dataset_name, owner))[0]

    def search(self, condition: Condition) -> pd.DataFrame:
        """The metadata of all samples that satisfy a condition on `MetaField`s."""
        condition, found = on_metadata(condition), {}
        for name, owner in self.get_dataset_list().itertuples(index=False):
            samples = self.folder(name, owner).samples
            for sample, metadata in zip(samples, gdm.read_metadata(samples), strict=True):
                if holds(condition, metadata):
                    found[owner, name, sample.name] = metadata
        index = pd.MultiIndex.from_tuples(list(found), names=["owner", "dataset", "sample"])
        return metadata_frame(list(found.values())).set_axis(index)

    def upload_dataset(
        self,
        dataset: PathLike | Frames,
        dataset_name: str,
        schema_path: PathLike | None = None,
    ) -> None:
        """From a folder or a GDataframe. The name "public.NAME" publishes it."""
        target = self.address_for(dataset_name)
        if isinstance(dataset, Frames):
            stores.check_new_folder(target)
            with executing(source := dataset.as_source()) as run:
                results.save(run, source, target, wants_tables=False)
            return
        folder = gdm.Folder.at(address_of(dataset))
        if schema_path is not None:
            folder = folder._replace(schema=stores.file_at(address_of(schema_path)))
        parser_of_folder(folder)[1].copy_to(target)

    def download_dataset(
        self, dataset_name: str, local_path: PathLike, how: str = "stream"
    ) -> None:
        """Either way the files are copied as they are."""
        one_of(how, ["stream", "zip"], "how")
        self.folder(dataset_name).copy_to(address_of(local_path))

    def download_as_stream(self, dataset_name: str, local_path: PathLike) -> None:
        self.download_dataset(dataset_name, local_path)

    download_as_zip = download_as_stream

    def download_sample(
        self,
        dataset_name: str,
        sample_name: str,
        local_path: PathLike,
        how: str = "all",
        header: bool = False,
    ) -> None:
        """Into a folder: its regions ("regs"), its metadata ("meta"), or both."""
        how = one_of(how, ["all", "regs", "meta"], "how")
        if header:
            raise QueryError("samples are copied as they are; get_dataset_schema names the columns")
        samples = self.folder(dataset_name).samples
        found = [one for one in samples if sample_name in (one.name, Path(one.name).stem)]
        if not found:
            names = ", ".join(sample.name for sample in samples)
            raise InputError(f"{dataset_name} has no sample {sample_name!r}; there are {names}")
        folder = Path(local_path).expanduser()
        files = {"regs": found[0].regions, "meta": found[0].metadata}
        with staging(folder) as hidden:
            for file in (one for kind, one in files.items() if one and how in ("all", kind)):
                if (folder / file.name).exists():
                    raise InputError(f"{folder / file.name}: it exists, and is not overwritten")
                file.copy_to(hidden / file.name)

    def delete_dataset(self, dataset_name: str) -> None:
        address = self.address_for(dataset_name)
        is_resumed = stores.listing(address).is_unfinished
        stores.remove_folder(address if is_resumed else self.folder(dataset_name).address)

    def get_memory_usage(self) -> int:
        """The bytes in the user's private area."""
        folders = (self.folder(name) for name in self._names(self.user))
        return sum(file.size for folder in folders for file in folder.files)

    def _refuse(self, *arguments: object, **named: object) -> NoReturn:
        raise InputError(NO_SERVICE)

    register = query = execute_remote_all = trace_job = _refuse

    def address_for(self, name: str, owner: str | None = None) -> str:
        if owner is None and _checked(name).startswith(f"{PUBLIC}."):
            owner, name = name.split(".", 1)
        return f"{self._area(owner or self.user)}/{_checked(name)}"

    def folder(self, name: str, owner: str | None = None) -> gdm.Folder:
        folder = gdm.Folder.at(self.address_for(name, owner))
        if not folder.files:
            self.login(self._user)
            known = self.get_dataset_list().itertuples(index=False)
            there = ", ".join(f"{name} (owner {owner!r})" for name, owner in known) or "none"
            raise InputError(f"{folder.address}: no such dataset; there are {there}")
        return folder

    def _area(self, owner: str) -> str:
        area = PUBLIC if _checked(owner).lower() == PUBLIC else f"{PRIVATE}/{owner}"
        return f"{self.address}/{area}"

    def _names(self, owner: str) -> list[str]:
        """Not those that are still being written, or whose writer was killed."""
        area = self._area(owner)
        names = filter(NAME.fullmatch, stores.listing(area).folders)
        return [name for name in names if gdm.Folder.at(f"{area}/{name}").files]


_managers: list[RemoteManager] = []


def set_remote_address(address: PathLike) -> None:
    """Name the repository: a folder, or a URL of fsspec such as s3://bucket/gmql."""
    _managers[:] = [RemoteManager(address)]


def get_remote_address() -> str | None:
    """The repository's address, if one is set."""
    return _managers[0].address if _managers else None


def get_remote_manager() -> RemoteManager:
    """The manager of the repository that `set_remote_address` named."""
    if not _managers:
        raise InputError(f"name a repository with set_remote_address first; {NO_SERVICE}")
    return _managers[0]


def login() -> None:
    """Check that the repository can be read, with the store's own credentials."""
    get_remote_manager().auto_login()


def logout() -> None:
    """Go back to the private area of your login name."""
    get_remote_manager().logout()


def _checked(name: object) -> str:
    """A name cannot lead out of its area, nor be taken for a pattern."""
    if not (isinstance(name, str) and NAME.fullmatch(name)):
        raise QueryError(f"{name!r} is no usable name: use letters, digits, spaces and _ . + @ -")
    return name
