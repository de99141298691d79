"""Phrases that many messages share."""

from collections.abc import Sequence


def some_of(names: Sequence[str], most: int = 1) -> str:
    """The first few of a list that may be long, as in "a, b and 998 more"."""
    return ", ".join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)
