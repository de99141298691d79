"""The checked settings of a search, and what follows from them for a split."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from gpfdask.blast import flags
from gpfdask.blast.flags import Program
from gpfdask.blast.outfmt import OutputFormat
from gpfdask.errors import InputError

DEFAULT_TARGETS = 500
MOST_TARGETS = 2**31 - 1
LARGE_TARGETS = 250_000_000  # beyond it, the sizes that BLAST+ derives would overflow
FILTERS = {"perc_identity", "qcov_hsp_perc"}
RANGE_COLUMNS = ("qlen", "qcovs", "qcovus")  # blast_formatter gives these for the whole query


@dataclass(frozen=True)
class Options:
    program: str
    output: OutputFormat
    flags: Mapping[str, str | None]  # None for a switch
    targets: int  # -max_target_seqs

    @staticmethod
    def of(program: str, outfmt: int | str, given: Mapping[str, object]) -> "Options":
        """Check the user's settings. Values, and whether a program has a flag, are BLAST+'s job."""
        if program not in flags.PROGRAMS:
            raise InputError(f"'{program}' is not one of {', '.join(flags.PROGRAMS)}")
        spelt = {name: _spelt(name, value) for name, value in given.items() if _is_set(name, value)}
        output = OutputFormat.parse(outfmt)
        for column in output.columns:
            if column in RANGE_COLUMNS and "query_loc" in spelt:
                raise InputError(f"-query_loc cannot be given with the column {column}")
        targets = spelt.pop("max_target_seqs", None) or str(DEFAULT_TARGETS)
        if not (targets.isdecimal() and 1 <= int(targets) <= MOST_TARGETS):
            raise InputError(f"-max_target_seqs {targets}: give a number from 1 to {MOST_TARGETS}")
        return Options(program, output, spelt, min(int(targets), LARGE_TARGETS))

    @property
    def kind(self) -> Program:
        return flags.PROGRAMS[self.program]

    @property
    def task(self) -> str:
        return self.flags.get("task") or ("megablast" if self.program == "blastn" else self.program)

    @property
    def query_start(self) -> int:
        """Where -query_loc starts, from 1. BLAST+ itself refuses one that is no range."""
        start = (self.flags.get("query_loc") or "").partition("-")[0].strip()
        return int(start) if start.isdecimal() else 1

    @property
    def words(self) -> tuple[str, ...]:
        """The flags, as words of the program's command line."""
        words = ["-max_target_seqs", str(self.targets)]
        for name, value in self.flags.items():
            words += [f"-{name}"] if value is None else [f"-{name}", value]
        return tuple(words)

    @property
    def adjusts_for_composition(self) -> bool:
        mode = self.flags.get("comp_based_stats") or "D"
        return self.program != "blastn" and mode[0] not in "0Ff"

    @property
    def late_filters(self) -> set[str]:
        """The flags that drop subjects from the shortlist. Without gaps, they act before it."""
        return set() if "ungapped" in self.flags else self.flags.keys() & FILTERS

    @property
    def shortlist(self) -> int:
        """How many subjects BLAST+ keeps by their preliminary scores, to align them in full."""
        if self.adjusts_for_composition:
            return 2 * max(self.targets, 500) + 50
        if "ungapped" in self.flags:
            return self.targets
        return min(max(2 * self.targets, 10), self.targets + 50)

    def for_a_part(self) -> "Options":
        """The options for one part, which must report all that may be on the whole shortlist."""
        kept = {name: value for name, value in self.flags.items() if name not in self.late_filters}
        return replace(self, flags=kept, targets=max(2 * self.shortlist, DEFAULT_TARGETS))


def _is_set(name: str, value: object) -> bool:
    return value is not None and not (name in flags.SWITCHES and not value)


def _spelt(name: str, value: object) -> str | None:
    if name in flags.SWITCHES:
        return None
    if name not in flags.WITH_VALUE:
        raise flags.refusal(name)
    if name == "window_masker_db":  # workers have their own working folders
        return str(Path(str(value)).expanduser().absolute())
    if isinstance(value, bool):
        return "yes" if value else "no"
    return str(value)
