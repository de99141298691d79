"""The process that annotates any caller's VCF, from file to file."""

import dataclasses
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpfdask.annotation import pieces, vcf_lines
from gpfdask.annotation.annotator import Annotator
from gpfdask.annotation.process import Annotating, Requests
from gpfdask.annotation.sites import release_pages
from gpfdask.bundles.indexed_variants import indexed_variants
from gpfdask.bundles.resources import VCFBundle
from gpfdask.engine.run import Run
from gpfdask.engine.tasks import shared, tasks
from gpfdask.formats import binning, known_sites, parts, vcf
from gpfdask.formats.fasta import Reference
from gpfdask.formats.line_blocks import joined_lines
from gpfdask.formats.vcf_parser import parse_header
from gpfdask.formats.vcf_text import VcfSurvey
from gpfdask.inputs.scanning import scan_files
from gpfdask.reads.contigs import Contigs
from gpfdask.storage.files import PathLike, concatenate, existing, write_whole
from gpfdask.storage.provenance import current_command
from gpfdask.variants import schema
from gpfdask.variants.consequences import BCSQ_MASK

PARTITION_LENGTH = 10_000_000
LEVEL = 4  # of compression


class AnnotateFileProcess(Annotating):
    """Writes a VCF with annotations. If the `path` ends in .gz, its output is the variants."""

    def __init__(
        self,
        name: str,
        reference: PathLike,
        variants: PathLike,
        path: PathLike,
        output: VCFBundle | None = None,
        *,
        genes: PathLike | None = None,
        annotate: Requests = (),
        partition_length: int | None = None,
    ) -> None:
        self.given, self.path = existing(variants), Path(path).expanduser().absolute()
        self.is_compressed = vcf.is_compressed(self.path)
        self.partition_length = partition_length or PARTITION_LENGTH
        outputs = [output or VCFBundle(name)] if self.is_compressed else []
        super().__init__(name, [], outputs, reference, genes, annotate)

    def prepare(self, run: Run) -> None:
        run.protect(self.given)
        self.staged = run.staged(self.path)
        super().prepare(run)

    def open_reference(self, run: Run) -> Reference:
        """No memory is set aside for it, since each task lets go of the part that it has read."""
        run.protect(self.reference_path)
        with run.step("check the reference"):
            return Reference.open(self.reference_path)

    def run(self, run: Run) -> None:
        ((survey, file),) = scan_files(f"scan {self.given.name}", [VcfSurvey(self.given)], run)
        known_sites.check_header(survey, self.reference)
        given, lengths = parse_header(survey.header), survey.contig_lengths
        annotator = self.opened(run).annotator(given.info, len(given.samples), run)
        keys = {field.key for field in annotator.fields}
        replaced = keys & {field.key for field in given.info}
        cutter = pieces.Cutter(
            file,
            given.samples,
            pieces.GENOTYPES if self.genes else (),
            lengths,
            self.reference,
            self.partition_length,
            keys - replaced,
            Path(tempfile.mkdtemp(dir=run.scratch)),
        )
        cutting = tasks("cut", pieces.Cutter.cut, shared(cutter), survey.chunks)
        cuts = run.gather(f"read {self.given.name}", cutting)
        stretches = [one for cut in cuts for one in cut.stretches]
        for note in pieces.check(stretches, lengths, self.reference, self.given):
            run.note(f"{self.given.name}: {note}")

        ends = {one.name: max(lengths.get(one.name, 0), one.last + 1) for one in stretches}
        contigs = Contigs(tuple(ends), np.array(list(ends.values()), np.int64))
        writer = _Writer(
            annotator, self.reference, replaced, len(given.samples), contigs, self.is_compressed
        )
        written = self._write_parts([path for cut in cuts for path in cut.pieces], writer, run)
        header = vcf_lines.with_declarations(survey.header, writer.declarations())
        self._join(written, header, contigs)

    def _write_parts(self, paths: Sequence[Path], writer: "_Writer", run: Run) -> list[Path]:
        folder = Path(tempfile.mkdtemp(dir=self.staged.parent))
        written = [folder / path.name for path in paths]
        tables = tasks("read_piece", pieces.read_piece, paths)
        tickets = writer.annotator.predict(pieces.sites_of, tables, run)
        if paths:
            run.gather(
                self.name, tasks("annotate", _Writer.write, shared(writer), paths, tickets, written)
            )
        return written

    def _join(self, written: Sequence[Path], header: Sequence[str], contigs: Contigs) -> None:
        head = "\n".join([*header, ""]).encode()
        if not self.is_compressed:
            concatenate(self.staged, [head, *written])
            return
        binning.write_vcf_index(self.staged, parts.join(self.staged, head, written), contigs)
        declared = parse_header(header)
        declared = dataclasses.replace(
            declared, contigs=contigs if contigs.names else declared.contigs
        )
        self.output.define(indexed_variants(self.path, declared))


@dataclass(frozen=True)
class _Writer:
    annotator: Annotator
    reference: Reference
    replaced: set[str]  # the INFO keys whose earlier values go
    samples: int
    contigs: Contigs  # those that have records, in the order of the file
    is_compressed: bool

    def declarations(self) -> list[str]:
        lines = [field.declaration("INFO") for field in self.annotator.fields]
        if self.annotator.predictor and self.samples:
            lines.append(BCSQ_MASK.declaration("FORMAT"))
        return [*lines, f"##gpfdask_command={current_command()}"]

    def write(self, piece: Path, ticket: tuple[int, Sequence[int]], path: Path) -> None:
        table = pieces.read_piece(piece)
        found = self.annotator.annotations(ticket, sites := pieces.sites_of(table))
        release_pages(self.reference.genome)
        given, fields = schema.column(table, "line"), self.annotator.fields
        lines = joined_lines(
            vcf_lines.annotated_lines(given, found, fields, self.replaced, self.samples)
        )
        if not self.is_compressed:
            write_whole(path, lines.values.tobytes())
            return
        contig = pc.index_in(table["chrom"], pa.array(self.contigs.names)).to_numpy()
        extents = binning.Extents(
            contig, sites.pos, sites.end - sites.pos, np.zeros(len(table), bool)
        )
        parts.write(path, lines, extents, LEVEL)
