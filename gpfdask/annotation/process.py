"""The process that annotates the variants of a pipeline."""

import functools
from collections.abc import Iterable, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from gpfdask.annotation.annotator import Annotator, Inputs
from gpfdask.annotation.requests import Request
from gpfdask.annotation.sites import Sites
from gpfdask.bundles.resources import VCFBundle
from gpfdask.bundles.variant_set import VariantSet
from gpfdask.engine.process import Process
from gpfdask.engine.resource import Resource, as_list
from gpfdask.engine.run import Run
from gpfdask.engine.tasks import shared, tasks
from gpfdask.errors import InputError
from gpfdask.formats.contig_matches import contig_numbers
from gpfdask.formats.fasta import Reference
from gpfdask.inputs.opening import open_reference
from gpfdask.reads.ragged import Array
from gpfdask.storage.files import PathLike, existing
from gpfdask.variants import schema
from gpfdask.variants.consequences import BCSQ_MASK
from gpfdask.variants.header import Field, VcfHeader
from gpfdask.variants.schema import FORMAT, INFO
from gpfdask.variants.values import from_text

Requests = str | Iterable[str | Request]


class Annotating(Process):
    """A process that has a reference, and files of genes and of fields to annotate by."""

    # The INFO fields that the variants will have, if known, so that a clash of names shows early.
    expected_fields: Sequence[Field] = ()

    def __init__(
        self,
        name: str,
        inputs: Sequence[Resource],
        outputs: Sequence[Resource],
        reference: PathLike,
        genes: PathLike | None,
        annotate: Requests,
    ) -> None:
        self.reference_path, self.genes = existing(reference), existing(genes) if genes else None
        self.requests = tuple(map(Request.parse, as_list(annotate)))
        if not (self.genes or self.requests):
            raise InputError("there is nothing to annotate by; give --genes, --annotate or both")
        super().__init__(name, inputs, outputs)

    def prepare(self, run: Run) -> None:
        self.reference = self.open_reference(run)
        self.opened(run).naming(self.expected_fields)

    def open_reference(self, run: Run) -> Reference:
        return open_reference(self.reference_path, run)

    def opened(self, run: Run) -> Inputs:
        return Inputs.open(self.reference, self.genes, self.requests, run)


class AnnotateProcess(Annotating):
    """Adds the consequences for `genes`, and the fields that `annotate` names as FILE:FIELD,..."""

    def __init__(
        self,
        name: str,
        reference: PathLike,
        variants: VCFBundle,
        output: VCFBundle | None = None,
        *,
        genes: PathLike | None = None,
        annotate: Requests = (),
    ) -> None:
        super().__init__(name, [variants], [output or VCFBundle(name)], reference, genes, annotate)

    def run(self, run: Run) -> None:
        variants: VariantSet = self.inputs[0].value
        given = variants.header
        annotator = self.opened(run).annotator(given.info, len(given.samples), run)
        masks = [BCSQ_MASK] if annotator.predictor and given.samples else []
        header = given.with_fields(annotator.fields, masks)
        numbers = contig_numbers(pa.array(given.contigs.names, pa.string()), {}, self.reference)
        to_sites = functools.partial(_sites, numbers)
        tickets = annotator.predict(to_sites, variants.parts, run)
        common = map(shared, (annotator, numbers, header))
        (parts,) = run.compute(
            self.name, tasks("annotate", _annotated, variants.parts, tickets, *common)
        )
        self.output.define(VariantSet(header, parts, variants.info))


def _sites(numbers: Array, table: pa.Table) -> Sites:
    return Sites.of(table, numbers[table["contig"].to_numpy()])


def _annotated(
    table: pa.Table,
    ticket: tuple[int, Sequence[int]],
    annotator: Annotator,
    numbers: Array,
    header: VcfHeader,
) -> pa.Table:
    if not len(table):
        return schema.empty_table(header)
    found = annotator.annotations(ticket, _sites(numbers, table))
    columns = {name: table[name] for name in table.column_names}
    columns["id"] = found.with_ids(schema.column(table, "id"))
    columns |= {
        INFO + field.key: _typed(found.info[field.key], field) for field in annotator.fields
    }
    if found.masks is not None and header.samples:
        lists = pc.split_pattern(found.masks, "\t")
        masks = from_text(lists.flatten(), schema.sample_type(BCSQ_MASK))
        columns[FORMAT + BCSQ_MASK.key] = schema.lists_of(schema.lengths_of(lists), masks)
    return schema.table_of(header, columns)


def _typed(texts: pa.Array, field: Field) -> pa.Array:
    if field.type == "Flag":
        return texts.is_valid()
    try:
        return from_text(texts, schema.info_type(field))
    except pa.ArrowInvalid as error:
        raise InputError(
            f"{field.source}: a value for {field.key} is no {field.type}: {error}"
        ) from None
