"""What an output's header says of how it was made: the command, and where its inputs lay."""

import os
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from gpfdask.storage.files import origin_of
from gpfdask.storage.urls import is_url, public

LONGEST_COMMAND = 4_000  # characters; a cohort's may name thousands of files

_command = ContextVar("command", default="gpfdask")


@contextmanager
def carrying_out(command: str) -> Iterator[None]:
    """Within the block, `current_command` gives this one, as one printable line."""
    line = "".join(one if one.isprintable() else ascii(one)[1:-1] for one in command)
    token = _command.set(line if len(line) <= LONGEST_COMMAND else f"{line[:LONGEST_COMMAND]}...")
    try:
        yield
    finally:
        _command.reset(token)


def current_command() -> str:
    return _command.get()


def shell_command(words: Iterable[str]) -> str:
    """The words as a shell would take them, without the secrets of any links."""
    return shlex.join(map(public_word, words))


def public_word(word: str) -> str:
    """A word of a command line, without the secrets of a link in it, as in `--bam=LINK`."""
    found = re.search(r"[a-z][a-z0-9]{1,15}://", word)
    return word[: found.start()] + public(word[found.start() :]) if found else word


def python_command(function: str, arguments: Mapping[str, object]) -> str:
    """A call of one of gpfdask's functions, without the secrets of any links."""
    listed = ", ".join(f"{name}={_plain(value)!r}" for name, value in arguments.items())
    return f"gpfdask.{function}({listed})"


def url_of(path: Path) -> str:
    """The URL of a local file or, if it is a downloaded copy, that of its original."""
    origin = origin_of(path)
    return origin if is_url(origin) else Path(origin).as_uri()


def _plain(value: object) -> object:
    if isinstance(value, list | tuple | set):
        return list(map(_plain, value))
    return public_word(os.fspath(value)) if isinstance(value, str | os.PathLike) else value
