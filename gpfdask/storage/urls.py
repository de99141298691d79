"""Addresses: absolute paths, or URLs of fsspec. Every store is reached through this module."""

import hashlib
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from gpfdask.errors import GpfdaskError, InputError, without_secrets
from gpfdask.storage.files import PathLike

if TYPE_CHECKING:
    from fsspec import AbstractFileSystem

Options = Mapping[str, Any] | None  # fsspec's `storage_options`, which may hold keys

HTTP, FTP = ("http://", "https://"), ("ftp://",)
CONNECT_SECONDS, SILENT_SECONDS = 30, 120

# The parameters that sign a link to S3, CloudFront, Google's or Azure's storage, and the one among
# them that is the signature. They change whenever the link is renewed.
SIGNING = re.compile(
    r"x-(amz|goog)-.*|signature|expires|awsaccesskeyid|googleaccessid|key-pair-id|policy"
    r"|sig|s[eiprstv]|s[ip]p|spr|srt|sk[estv]|sk[ot]id",
    re.IGNORECASE,
)
SIGNATURE = re.compile(r"(x-(amz|goog)-)?signature|sig", re.IGNORECASE)


class MissingError(InputError):
    """The store answers, and has nothing at the address."""


def is_url(path: object) -> bool:
    return isinstance(path, str) and bool(re.match(r"[a-z][a-z0-9]+://", path))


def address_of(path: PathLike) -> str:
    """A path becomes absolute, since workers have their own working folders.

    In a link, only what cannot be sent as it stands is escaped, or its signature would break.
    """
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"expected a path or a URL, not {path!r}")
    text = os.fspath(path).removeprefix("file://")
    if not is_url(text):
        return str(Path(text).expanduser().absolute())
    if _is_escaped(text):
        text = re.sub(r"[^!-~]+", lambda found: quote(os.fsencode(found[0])), text)
    return text if "?" in text else text.rstrip("/")


def public(address: str) -> str:
    """The address as it may be shown or stored: a URL loses its login and its query string."""
    return without_secrets(address_of(address)) if is_url(address) else address


def digest(address: str) -> str:
    """A short name for the file at an address, which a new password or signature leaves alone."""
    query = parse_qsl(address.partition("?")[2], keep_blank_values=True)
    if any(SIGNATURE.fullmatch(name) for name, _ in query):
        query = [(name, value) for name, value in query if not SIGNING.fullmatch(name)]
    text = public(address) + (repr(query) if query else "")
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:12]


def name_of(address: str) -> str:
    """The last part of the path."""
    if not is_url(address):
        return Path(address).name
    path = public(address)
    return (unquote(path) if _is_escaped(path) else path).rpartition("/")[2]


def parent_of(address: str) -> str:
    return address.partition("?")[0].rpartition("/")[0]


def inside(folder: str, name: str) -> str:
    """The address of a relative path in a folder."""
    return f"{folder}/{quote(name) if _is_escaped(folder) else name}"


def store_options(address: str, options: Options = None) -> dict[str, Any]:
    """What fsspec is to be told about the address, with the user's own options on top."""
    own: dict[str, Any] = {}
    if address.startswith(HTTP):
        from aiohttp import ClientTimeout  # slow to import, and often not needed

        # Left to itself, aiohttp ends a download after five minutes, and escapes URLs anew.
        timeout = ClientTimeout(sock_connect=CONNECT_SECONDS, sock_read=SILENT_SECONDS)
        own = {"encoded": True, "client_kwargs": {"timeout": timeout, "trust_env": True}}
    return own | dict(options or {})


@contextmanager
def reaching(address: str, options: Options = None) -> Iterator[tuple["AbstractFileSystem", str]]:
    """Yield the address's store and key. What goes wrong in the block becomes an InputError."""
    with explaining(address):
        yield store_of(address, options)


def store_of(address: str, options: Options = None) -> tuple["AbstractFileSystem", str]:
    """The store and the key. Its errors may show secrets, so use it within `explaining`."""
    import fsspec  # here, since reading a local file does without it

    if not is_url(address):
        return fsspec.filesystem("file"), address
    if address.startswith(FTP):  # fsspec would leave the escapes in the login and the path
        link = urlsplit(address)
        login = {"username": unquote(link.username or ""), "password": unquote(link.password or "")}
        server = {"host": link.hostname, "port": link.port or 21}
        return fsspec.filesystem("ftp", **server | login | dict(options or {})), unquote(link.path)
    return fsspec.url_to_fs(address, **store_options(address, options))


@contextmanager
def explaining(address: str) -> Iterator[None]:
    """Turn each store's own errors, for keys, networks and missing packages, into InputErrors."""
    try:
        yield
    except GpfdaskError:
        raise
    except Exception as error:
        raise _explained(error, address) from None


def _explained(error: BaseException, address: str) -> InputError:
    if isinstance(error, FileNotFoundError) and address.startswith(HTTP) and error.__cause__:
        error = error.__cause__  # fsspec calls every failure of HTTP a missing file
    if getattr(error, "status", None) == 404 or isinstance(error, FileNotFoundError):
        place = "bucket" if is_url(address) and not _is_escaped(address) else "folder"
        return MissingError(f"{public(address)}: no such file or {place}")
    return InputError(f"{public(address)}: {_cause(error, address)}")


def _cause(error: BaseException, address: str) -> str:
    if (status := getattr(error, "status", None)) in (401, 403):
        return f"the server denies access (HTTP {status}). If the link is signed, has it expired?"
    if status:
        return f"the server answers with HTTP {status}"
    text = getattr(error, "strerror", None) or str(error) or type(error).__name__
    if is_url(address) and (secrets := _secrets_in(address)):  # as a store may quote them alone
        text = re.sub("|".join(map(re.escape, secrets)), "...", text)
    return text


def _secrets_in(address: str) -> list[str]:
    login = re.match(r"[^/]*//[^:/]*:([^?]*)@", address)
    secrets = [address.partition("?")[2], *(re.split("[/#]", login[1]) if login else ())]
    return [form for secret in secrets if secret for form in (secret, unquote(secret))]


def _is_escaped(address: str) -> bool:
    """Whether %20 in it means a space. In a bucket's key, it means itself."""
    return address.startswith(HTTP + FTP)
