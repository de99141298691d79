"""The process that writes VCF. Tasks write the parts, and the client only joins them."""

import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from gpfdask.bundles.resources import VCFBundle
from gpfdask.bundles.variant_set import SharedParts
from gpfdask.engine.process import Process
from gpfdask.engine.resource import Resource, as_list
from gpfdask.engine.run import Run
from gpfdask.engine.tasks import Task, shared, tasks
from gpfdask.errors import PipelineError
from gpfdask.formats import contig_names, vcf
from gpfdask.storage.files import Paths
from gpfdask.storage.provenance import current_command
from gpfdask.variants import schema
from gpfdask.variants.header import VcfHeader


class _File(NamedTuple):
    number: int
    header: VcfHeader
    is_compressed: bool
    item: int | None  # its place in each result, if those hold the tables of several files


class _Part(NamedTuple):
    file: int
    path: Path
    filters: set[str]  # that its records fail


class VCFWriterProcess(Process):
    """Writes VCF; with an index, if the path ends in .gz. Its output is the path.

    Given a list of bundles and one of paths, it writes them all, and its output is a list.
    """

    def __init__(self, name: str, variants: VCFBundle | Sequence[VCFBundle], path: Paths) -> None:
        self.bundles: list[VCFBundle] = as_list(variants)
        self.paths = [Path(one).expanduser().absolute() for one in as_list(path)]
        if not self.paths or len(self.paths) != len(self.bundles):
            raise PipelineError(f"'{name}' needs one path for each bundle of variants")
        self.is_compressed = list(map(vcf.is_compressed, self.paths))
        self.is_single = isinstance(variants, VCFBundle)
        super().__init__(name, self.bundles, [Resource(name)])

    def prepare(self, run: Run) -> None:
        self.staged = [run.staged(path) for path in self.paths]

    def run(self, run: Run) -> None:
        headers = [bundle.header for bundle in self.bundles]
        for header, path in zip(headers, self.paths, strict=True):
            contig_names.check_for_vcf(header.contigs.names, path)
        folder = Path(tempfile.mkdtemp(dir=self.staged[0].parent))
        what = self.paths[0].name if len(self.paths) == 1 else f"{len(self.paths):,} VCF files"
        parts: list[list[_Part]] = [[] for _ in self.paths]
        for written in run.gather(f"write {what}", list(self._writes(folder, run))):
            for part in written:
                parts[part.file].append(part)
        for header, own, staged in zip(headers, parts, self.staged, strict=True):
            filters = {name for part in own for name in part.filters}
            header = header.with_filters(filters).with_line("gpfdask_command", current_command())
            vcf.join_parts([part.path for part in own], header, staged)
        self.output.define(self.paths[0] if self.is_single else self.paths)

    def _writes(self, folder: Path, run: Run) -> Iterator[Task]:
        """Files whose tables lie in the same results, as a cohort's gVCFs do, share their tasks."""
        sources: dict[int, Sequence[Task]] = {}
        files = defaultdict(list)
        for number, bundle in enumerate(self.bundles):
            parts = bundle.value.parts
            results, item = (
                (parts.results, parts.item) if isinstance(parts, SharedParts) else (parts, None)
            )
            sources[id(results)] = results
            files[id(results)].append(
                _File(number, bundle.header, self.is_compressed[number], item)
            )
        for key, results in sources.items():
            batches = run.batches(results)
            stems = [folder / str(number) for number in range(len(batches))]
            yield from tasks("write_vcf", _write, batches, shared(files[key]), stems)


def _write(results: Sequence[Any], files: Sequence[_File], stem: Path) -> list[_Part]:
    """Write each file's records of some neighbouring partitions, if it has any there."""
    written = []
    for number, header, is_compressed, item in files:
        table = pa.concat_tables(
            result if item is None else schema.unpacked(result[item]) for result in results
        )
        if len(table):
            vcf.write_part(table, header, path := stem.with_suffix(f".{number}"), is_compressed)
            verdicts = table["filter"].unique().drop_null().to_pylist()
            written.append(_Part(number, path, {n for one in verdicts for n in one.split(";")}))
    return written
