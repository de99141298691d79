"""Decides each sample's ploidy from the settings and its sex, once for all callers of a run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from gpfdask.caller import ploidy, sex
from gpfdask.caller.ploidy import Ploidy
from gpfdask.caller.settings import CallSettings
from gpfdask.engine.run import Run
from gpfdask.errors import InputError
from gpfdask.formats import human
from gpfdask.formats.header import Contigs
from gpfdask.formats.intervals import Interval
from gpfdask.haplotypes.pile import UNUSED, pile_up
from gpfdask.partitions.partition import Partition
from gpfdask.reads import flags
from gpfdask.reads.ragged import Array

SURE_MAPQ = 30
NO_DEPTHS, NO_SNPS = sex.Depths(np.zeros((3, 0), np.int64)), sex.Zygosity()


@dataclass(frozen=True)
class SexEvidence:
    """What one sample's reads show of X and Y. That of partitions is added with +."""

    depths: sex.Depths = NO_DEPTHS
    on_x: sex.Zygosity = NO_SNPS

    def __add__(self, other: "SexEvidence") -> "SexEvidence":
        return SexEvidence(self.depths + other.depths, self.on_x + other.on_x)


def check_sexes(sexes: Mapping[str, str] | None) -> dict[str, str]:
    if not set((sexes or {}).values()) <= set(sex.SEXES):
        raise InputError(f"a sample's sex must be {' or '.join(sex.SEXES)}")
    return dict(sexes or {})


class Ploidies:
    """Gives the ploidy of any sample of some partitioned reads, which `owner` names."""

    def __init__(
        self,
        owner: str,
        settings: CallSettings,
        regions: Sequence[Interval],
        contigs: Contigs,
        sexes: Mapping[str, str],
    ) -> None:
        self.owner, self.sexes, self.is_fixed = owner, sexes, bool(settings.ploidy)
        self.rules = ploidy.to_rules(regions, contigs)
        self.given = Ploidy.of(settings.ploidy or 2, self.rules)  # whatever the sex
        self.human = None if self.is_fixed else human.recognize(contigs)

    def evidence(self, partition: Partition, rows: Array) -> SexEvidence:
        """Survey the rows of a partition that are one sample's."""
        if not self.human:
            return SexEvidence()
        reads, genome = partition.reads, partition.genome
        is_sure = (reads.flag & (UNUSED | flags.DUPLICATE) == 0) & (reads.mapq >= SURE_MAPQ)
        sure = rows[(is_sure & partition.owned)[rows]]
        depths = sex.Depths.of(reads.contig[sure], reads.pos[sure], self.human)
        if not len((x := partition.spans.intersection(sex.x_alone(self.human))).contig):
            return SexEvidence(depths)
        # With the duplicates, since those of amplicons are all the depth there is.
        own = reads if len(rows) == reads.size else reads.take(rows)
        pile = pile_up(own, np.zeros(own.size, np.int64), np.ones(1), genome)
        return SexEvidence(depths, sex.Zygosity.of(pile, 0, genome, x))

    def of(self, name: str, evidence: SexEvidence, run: Run, is_tumour: bool = False) -> Ploidy:
        """The first caller that asks settles a sample's sex, and the later ones get the same."""
        if not self.human:
            if name in self.sexes and not self.is_fixed:
                cause = "the reference has no X of GRCh37, GRCh38 or T2T-CHM13"
                run.note(f"Sex is not used for the ploidy: {cause}")
            return self.given
        shown = sex.Karyotype.of(evidence.depths, evidence.on_x, self.human)
        given, seen = self.sexes.get(name), shown.sex(self.human)
        if is_tumour:  # its X and Y may be lost or gained, so they contradict nothing
            taken = given or seen
        else:
            key = "sex", self.owner, name, given
            taken = run.once(key, lambda: _settled(name, given, seen, shown, run))
        return Ploidy.of(2, ploidy.human_rules(self.human, taken) + self.rules)


def _settled(
    name: str, given: str | None, seen: str | None, shown: sex.Karyotype, run: Run
) -> str | None:
    run.record.counts["sex"][name] = {"given": given, "inferred": seen}
    if given and (objection := shown.objection(given)):
        run.note(
            f"{name} is given as {given}, but the reads show {objection}. Were samples"
            " swapped? X is called as diploid and Y as haploid, which loses no variant"
        )
        return None
    if given == "XY" and shown.copies_of_x == 2:
        run.note(
            f"{name} is given as XY, but its X is called as diploid, which loses no variant. Some"
            " reads there do not fit one copy, but too few to tell a second X from a mosaic site,"
            " a paralog or strong probes"
        )
        return None
    if not given and not seen:
        run.note(f"The sex of {name} cannot be told: X is called as diploid and Y as haploid")
    return given or seen
