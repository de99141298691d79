"""A sample's metadata: attributes, each with one or more texts."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

Metadata = dict[str, tuple[str, ...]]
Samples = dict[int, Metadata]  # by the number that a sample's regions carry
Key = tuple[tuple[str, ...], ...]

NUMBER = re.compile(r"\s*[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?\s*", re.ASCII)


def as_number(text: str) -> float | None:
    return float(text) if NUMBER.fullmatch(text) else None


def answers_to(attribute: str, name: str) -> bool:
    """Whether an attribute has this name, but for the prefixes that maps and joins add."""
    return attribute == name or attribute.endswith(f".{name}")


def lookup(metadata: Metadata, name: str) -> tuple[str, ...]:
    """The values of all attributes that answer to the name, those of the exact name first."""
    suffix = f".{name}"
    inherited = (values for attribute, values in metadata.items() if attribute.endswith(suffix))
    return sum(inherited, metadata.get(name, ()))


def prefixed(metadata: Metadata, prefix: str) -> Metadata:
    return {f"{prefix}.{attribute}": values for attribute, values in metadata.items()}


def added(metadata: Metadata, more: Metadata) -> Metadata:
    """The metadata with more values. Those that it has stay."""
    shared = metadata.keys() & more.keys()
    return (
        metadata | more | {key: tuple(dict.fromkeys(metadata[key] + more[key])) for key in shared}
    )


def united(samples: Iterable[Metadata]) -> Metadata:
    union = defaultdict[str, set[str]](set)
    for metadata in samples:
        for attribute, values in metadata.items():
            union[attribute].update(values)
    return {attribute: tuple(sorted(values)) for attribute, values in union.items()}


def key_of(metadata: Metadata, names: Sequence[str]) -> Key:
    return tuple(tuple(sorted(set(lookup(metadata, name)))) for name in names)


def groups(samples: Samples, names: Sequence[str]) -> list[list[int]]:
    """Samples with equal values. Those that have none of the attributes are in no group."""
    members = defaultdict[Key, list[int]](list)
    for number, metadata in samples.items():
        key = key_of(metadata, names)
        if any(key) or not names:
            members[key].append(number)
    return list(members.values())


def partners(samples: Samples, others: Samples, names: Sequence[str]) -> dict[int, list[int]]:
    """For each sample, the others that share a value of every attribute with it."""
    if not names:
        return {number: list(others) for number in samples}
    holders = defaultdict[tuple[str, str], set[int]](set)
    for number, metadata in others.items():
        for name in names:
            for value in lookup(metadata, name):
                holders[name, value].add(number)

    def sharing(metadata: Metadata, name: str) -> set[int]:
        return set().union(*(holders[name, value] for value in lookup(metadata, name)))

    return {
        number: sorted(set.intersection(*(sharing(metadata, name) for name in names)))
        for number, metadata in samples.items()
    }
