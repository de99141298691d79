"""Drops the structural events that the small variants have too, so that none is called twice."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpfdask.bundles.resources import VCFBundle
from gpfdask.bundles.variant_set import VariantSet
from gpfdask.engine.process import Process
from gpfdask.engine.run import Run
from gpfdask.engine.tasks import tasks, total
from gpfdask.reads.ragged import Array
from gpfdask.structural.breakends import SHORTEST_EVENT
from gpfdask.variants import schema

ALIKE = 0.7  # the shorter of two lengths, over the longer
NEAR = 100  # bases, besides the length of the indel, by which a repeat can move it


class SmallVariantFilterProcess(Process):
    """Keeps the events that are not among the passing records of `variants`."""

    cost = 0.0

    def __init__(
        self,
        name: str,
        events: VCFBundle,
        variants: Sequence[VCFBundle],
        output: VCFBundle | None = None,
    ) -> None:
        super().__init__(name, [events, *variants], [output or VCFBundle(name)])

    def run(self, run: Run) -> None:
        events, *variants = (bundle.value for bundle in self.inputs)
        batches = [batch for own in variants for batch in run.batches(own.parts)]
        found = tasks("find long indels", _long_indels, batches)
        indels = [total(found, _stacked)] * len(events.parts)
        (parts,) = run.compute(self.name, tasks("filter", _filtered, events.parts, indels))
        self.output.define(VariantSet(events.header, parts, events.info))


def _long_indels(tables: list[pa.Table]) -> Array:
    """A row with the coordinate and the growth of each long allele that passes."""
    table = pa.concat_tables(tables)
    alts = schema.column(table, "alt")
    rows = np.repeat(np.arange(len(table)), schema.lengths_of(alts))
    lengths = pc.binary_length(alts.flatten()).to_numpy()
    growth = lengths - pc.binary_length(table["ref"]).to_numpy()[rows]
    is_spelled = np.asarray(pc.match_substring_regex(alts.flatten(), "^[ACGTN]"), bool)
    passes = schema.passes(table)[rows]
    is_long = is_spelled & passes & (abs(growth) >= ALIKE * SHORTEST_EVENT)
    return np.column_stack([schema.coordinates(table)[rows], growth])[is_long]


def _stacked(one: Array, other: Array) -> Array:
    return np.concatenate([one, other])


def _filtered(events: pa.Table, indels: Array) -> pa.Table:
    places, growths = indels[indels[:, 0].argsort()].T
    widest = NEAR + int(abs(growths).max(initial=0))
    kinds, lengths = (events[f"INFO/{key}"].to_pylist() for key in ("SVTYPE", "SVLEN"))
    is_new = np.ones(len(events), bool)
    for row, at in enumerate(schema.coordinates(events)):
        near = slice(*places.searchsorted([at - widest, at + widest + 1]))
        own = growths[near][abs(places[near] - at) <= NEAR + abs(growths[near])]
        ratios = own / lengths[row] if lengths[row] else np.sign(own)
        is_alike = (ratios >= ALIKE) & (ratios <= 1 / ALIKE)
        is_new[row] = kinds[row] in ("INV", "BND") or not is_alike.any()
    return events.filter(is_new)
