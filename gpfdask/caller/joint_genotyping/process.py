"""Joining gVCFs as a process: their records are shuffled to partitions, and genotyped there."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from gpfdask.bundles.resources import VCFBundle
from gpfdask.bundles.variant_set import VariantSet
from gpfdask.caller import records
from gpfdask.caller.joint_genotyping.cohort import Cohort
from gpfdask.caller.joint_genotyping.partitions import choose_partitions
from gpfdask.engine.process import Process
from gpfdask.engine.resource import as_list
from gpfdask.engine.run import Run
from gpfdask.engine.shuffle import addressed, shuffle
from gpfdask.engine.tasks import opaque, shared, tasks
from gpfdask.errors import InputError
from gpfdask.formats import contig_names, gvcf, known_sites, vcf_text
from gpfdask.formats.fasta import Reference
from gpfdask.formats.samplesheet import check_sample_count
from gpfdask.formats.text import TextFile
from gpfdask.inputs.opening import load_known_sites, open_reference
from gpfdask.inputs.scanning import scan_files
from gpfdask.inputs.site_store import SiteStore, select_sites
from gpfdask.partitions.partition_info import PartitionInfo
from gpfdask.reads.codecs.zstd import compress, decompress
from gpfdask.steps.routing import fan_out
from gpfdask.storage.files import PathLike, Paths, existing
from gpfdask.storage.provenance import url_of
from gpfdask.variants.header import VcfHeader

# A chunk's records for one partition, compressed, and their size before that.
BLOCKS = pa.schema({"records": pa.large_binary(), "size": pa.int64()})


class Job(NamedTuple):
    reference: Reference
    info: PartitionInfo
    header: VcfHeader
    paths: Sequence[Path]  # by sample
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
        contig_names.check_for_vcf(self.reference.contigs, self.reference.path)
        for path in self.paths:
            run.protect(path)

    def run(self, run: Run) -> None:
        reference, contigs = self.reference, self.reference.header.contigs
        known = [load_known_sites(path, reference, run) for path in self.known_sites]
        scans = scan_files("scan the gVCFs", list(map(vcf_text.VcfSurvey, self.paths)), run)
        samples = _samples([scan.survey for scan in scans], reference, run)
        handles = [opaque(scan.file) for scan in scans]
        owners = [number for number, scan in enumerate(scans) for _ in scan.survey.chunks]
        chunks = [chunk for scan in scans for chunk in scan.survey.chunks]
        files = [handles[owner] for owner in owners]
        info = choose_partitions(chunks, files, contigs, len(samples), self.partition_length, run)
        header = records.header(contigs, samples, False, self.hard_filters)
        header = header.with_line("reference", url_of(self.reference_path))
        job = Job(reference, info, header, self.paths, self.hard_filters, known)

        outgoing = tasks("read_gvcf", _read, shared(job), chunks, files, owners)
        ranks = range(len(job.info))
        arrived = shuffle("gVCF records", outgoing, BLOCKS, len(ranks), run.scratch)
        (parts,) = run.compute(self.name, tasks(self.name, _genotype, shared(job), ranks, arrived))
        self.output.define(VariantSet(header, parts, info))


def _samples(surveys: Sequence[vcf_text.VcfSurvey], reference: Reference, run: Run) -> list[str]:
    files: dict[str, Path] = {}
    for survey in surveys:
        known_sites.check_header(survey, reference)
        gvcf.check_caller(survey)
        if note := gvcf.match_contigs(survey, reference):
            run.note(note)
        if (sample := gvcf.sample_of(survey)) in files:
            raise InputError(f"{files[sample]} and {survey.path} are both of sample '{sample}'")
        files[sample] = survey.path
    return list(files)


def _read(job: Job, chunk: vcf_text.VcfChunk, file: TextFile, sample: int) -> pa.Table:
    slices = gvcf.read_records(chunk, file, job.reference, sample)
    return pa.concat_tables([_dealt(table, job.info) for table in slices])


def _dealt(table: pa.Table, info: PartitionInfo) -> pa.Table:
    contig, pos, end = (table[name].to_numpy() for name in ("contig", "pos", "end"))
    rows, ranks = fan_out(info.rank_at(contig, pos), info.rank_at(contig, end - 1))
    parts, starts, counts = np.unique(ranks, return_index=True, return_counts=True)
    (batch,) = table.take(rows).combine_chunks().to_batches() or [None]
    blocks = [batch.slice(*rows).serialize() for rows in zip(starts, counts, strict=True)]
    columns = [list(map(compress, blocks)), list(map(len, blocks))]
    return addressed(pa.table(columns, schema=BLOCKS), parts)


def _unpacked(blocks: pa.Table) -> pa.Table:
    contents = map(decompress, blocks["records"].to_pylist(), blocks["size"].to_pylist())
    batches = [pa.ipc.read_record_batch(pa.py_buffer(one), gvcf.RECORDS) for one in contents]
    return pa.Table.from_batches(batches, gvcf.RECORDS)


def _genotype(job: Job, rank: int, blocks: pa.Table) -> pa.Table:
    genome, spans = job.reference.genome, job.info.spans(rank)
    cohort = Cohort(_unpacked(blocks), len(job.paths), genome)
    cohort.check(job.paths)
    known = select_sites(job.known_sites, genome, spans)
    maker = records.RecordMaker(known, job.hard_filters, records.by_fraction(job.header.contigs))
    return maker.table(cohort.sites(spans), job.header)
