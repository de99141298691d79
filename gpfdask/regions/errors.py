"""Errors that are also the built-in ones which scripts for PyGMQL catch."""

from collections.abc import Iterable

from gpfdask.errors import InputError


class QueryError(InputError, ValueError, TypeError):
    """A query is wrong as it is written."""


class UnknownFieldError(QueryError, AttributeError):
    """A dataset has no such field. It is an AttributeError, so that `hasattr` works."""


def one_of(choice: object, choices: Iterable[str], what: str) -> str:
    """The choice as it is spelled among the choices, whatever its case."""
    spellings = {known.lower(): known for known in choices}
    if not isinstance(choice, str) or choice.lower() not in spellings:
        raise QueryError(f"{what} must be one of {', '.join(spellings.values())}, not {choice!r}")
    return spellings[choice.lower()]


def names_in(names: object, what: str) -> list[str]:
    """A list of names, from one name, several or None."""
    listed = [] if names is None else [names] if isinstance(names, str) else names
    if isinstance(listed, Iterable):
        listed = list(listed)
        if all(isinstance(name, str) for name in listed):
            return listed
    raise QueryError(f"{what} must be a list of names, not {names!r}")
