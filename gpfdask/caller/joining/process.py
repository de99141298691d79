"""Joining gVCFs as a process: their records are shuffled to partitions, and genotyped there."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from gpfdask.bundles.inputs import load_known_sites, open_reference
from gpfdask.bundles.partition_info import PartitionInfo
from gpfdask.bundles.partition_process import Paths, as_list
from gpfdask.bundles.resources import VariantSet, VCFBundle
from gpfdask.bundles.routing import fan_out
from gpfdask.bundles.scanning import scan_files
from gpfdask.bundles.site_store import SiteStore, select_sites
from gpfdask.caller import records
from gpfdask.caller.joining.cohort import Cohort
from gpfdask.engine.process import Process
from gpfdask.engine.run import Run
from gpfdask.engine.shuffle import addressed, shuffle
from gpfdask.engine.tasks import opaque, shared, tasks
from gpfdask.errors import InputError
from gpfdask.files import PathLike, existing
from gpfdask.formats import gvcf, known_sites, vcf_text
from gpfdask.formats.fasta import Reference
from gpfdask.formats.samplesheet import check_sample_count
from gpfdask.formats.text import TextFile

BYTES_PER_TEXT_BYTE = 16  # a task's working copies
MOST_TEXT = 64_000_000  # in one partition
BLOCKS = pa.schema({"records": pa.large_binary()})  # a chunk's records for one partition


class Job(NamedTuple):
    reference: Reference
    info: PartitionInfo
    samples: int
    hard_filters: bool
    known_sites: Sequence[SiteStore]


class GenotypeGVCFsProcess(Process):
    """Joint genotypes from gVCFs of one sample each, ours or GATK's."""

    def __init__(
        self,
        name: str,
        reference: PathLike,
        gvcfs: Paths,
        output: VCFBundle | None = None,
        *,
        known_sites: Paths = (),
        hard_filters: bool = False,
        partition_length: int | None = None,
    ) -> None:
        self.reference_path, self.paths = existing(reference), list(map(existing, as_list(gvcfs)))
        check_sample_count(len(self.paths))
        self.known_sites = list(map(existing, as_list(known_sites)))
        self.hard_filters, self.partition_length = hard_filters, partition_length
        super().__init__(name, [], [output or VCFBundle(name)])

    def prepare(self, run: Run) -> None:
        self.reference = open_reference(self.reference_path, run)
        for path in self.paths:
            run.protect(path)

    def run(self, run: Run) -> None:
        reference, contigs = self.reference, self.reference.header.contigs
        known = [load_known_sites(path, reference, run) for path in self.known_sites]
        scans = scan_files("scan the gVCFs", list(map(vcf_text.VcfSurvey, self.paths)), run)
        surveys, files = [scan.survey for scan in scans], [opaque(scan.file) for scan in scans]
        samples = _samples(surveys, reference)
        length = self.partition_length or _partition_length(
            surveys, int(contigs.lengths.sum()), run
        )
        info = PartitionInfo.of(contigs, length)
        job = Job(reference, info, len(samples), self.hard_filters, known)

        chunks = [(n, chunk) for n, survey in enumerate(surveys) for chunk in survey.chunks]
        outgoing = tasks("read_gvcf", _read, shared(job), chunks, [files[n] for n, _ in chunks])
        ranks = range(len(job.info))
        arrived = shuffle("gVCF records", outgoing, BLOCKS, len(ranks), run.scratch)
        (parts,) = run.compute(self.name, tasks(self.name, _genotype, shared(job), ranks, arrived))
        self.output.define(
            VariantSet(records.header(contigs, samples, False, self.hard_filters), parts)
        )


def _samples(surveys: Sequence[vcf_text.VcfSurvey], reference: Reference) -> list[str]:
    files: dict[str, Path] = {}
    for survey in surveys:
        known_sites.check_header(survey, reference)
        gvcf.check_caller(survey)
        if (sample := gvcf.sample_of(survey)) in files:
            raise InputError(f"{files[sample]} and {survey.path} are both of sample '{sample}'")
        files[sample] = survey.path
    return list(files)


def _partition_length(surveys: Sequence[vcf_text.VcfSurvey], bases: int, run: Run) -> int:
    text = sum(survey.chunks[-1].end for survey in surveys)
    fair_share = text / (4 * sum(run.threads))
    most = max(min(fair_share, run.memory.for_a_task / BYTES_PER_TEXT_BYTE, MOST_TEXT), 1e6)
    return int(min(bases * most / text, 5_000_000)) + 1


def _read(job: Job, source: tuple[int, vcf_text.VcfChunk], file: TextFile) -> pa.Table:
    table = gvcf.read_records(source[1], file, job.reference, source[0])
    contig, pos, end = (table[name].to_numpy() for name in ("contig", "pos", "end"))
    rows, ranks = fan_out(job.info.rank_at(contig, pos), job.info.rank_at(contig, end - 1))
    parts, starts, counts = np.unique(ranks, return_index=True, return_counts=True)
    (batch,) = table.take(rows).combine_chunks().to_batches() or [None]
    blocks = [
        batch.slice(*place).serialize().to_pybytes() for place in zip(starts, counts, strict=True)
    ]
    return addressed(pa.table([blocks], schema=BLOCKS), parts)


def _genotype(job: Job, rank: int, blocks: pa.Table) -> bytes:
    batches = [pa.ipc.read_record_batch(block.as_buffer(), gvcf.RECORDS) for block in blocks[0]]
    table = pa.Table.from_batches(batches, gvcf.RECORDS)
    genome, spans = job.reference.genome, job.info.spans(rank)
    known = select_sites(job.known_sites, genome, spans)
    formatter = records.Formatter(job.info.contigs.names, known, job.hard_filters)
    return "".join(map(formatter.line, Cohort(table, job.samples, genome).sites(spans))).encode()
