"""The order in which processes run, as a plain value."""

from dataclasses import dataclass


@dataclass(frozen=True)
class PlannedProcess:
    """A process, with its resources by name."""

    name: str
    kind: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    partitioning: str | None


Stage = tuple[PlannedProcess, ...]


@dataclass(frozen=True)
class Plan:
    """Stages in the order in which they run. The processes of one stage are fused."""

    stages: tuple[Stage, ...]
    reasons: tuple[str, ...] = ()  # why each process was or was not fused

    @property
    def names(self) -> list[list[str]]:
        return [[node.name for node in stage] for stage in self.stages]

    @property
    def shuffles(self) -> int:
        """How often the reads move."""
        return sum(stage[0].partitioning is not None for stage in self.stages)

    def __str__(self) -> str:
        return "\n".join(
            f"{number:>3}. {'shuffle, then ' if stage[0].partitioning else ''}{' + '.join(names)}"
            for number, (stage, names) in enumerate(zip(self.stages, self.names, strict=True), 1)
        )
