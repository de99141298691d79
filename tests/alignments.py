"""Alignment files for tests: made by other programs, and read back by pysam."""

import shutil

import pysam

import gpfdask as gpf
from tests.support import bam_records, tool

GROUP = r"@RG\tID:a\tPL:ILLUMINA\tSM:s\tLB:x"
WHOLE_CONTIGS = 1 << 30  # a partition length for a few reads under a human header


def indexed_copy(reference, folder):
    """A copy of a FASTA file, with the indexes of bwa and samtools."""
    copy = folder / "ref.fa"
    shutil.copyfile(reference, copy)
    tool("bwa", "index", copy)
    tool("samtools", "faidx", copy)
    return copy


def bwa_mem(path, reference, *fastqs, group=GROUP):
    """Write a BAM file, sorted by position."""
    sam = path.with_name(f"{path.name}.sam")
    tool("bwa", "mem", "-t", 2, *(["-R", group] if group else []), "-o", sam, reference, *fastqs)
    tool("samtools", "sort", "-o", path, sam)
    return path


def header_lines(path):
    return tool("samtools", "view", "-H", "--no-PG", path).splitlines()


def unordered(path, reference=None):
    """The records, whatever their order and that of their tags."""
    rows = (line.split("\t") for line in bam_records(path, reference))
    return sorted((*row[:11], *sorted(row[11:])) for row in rows)


def placements(path):
    """Name, flag, contig, position, mapping quality and CIGAR of each record."""
    return [record[:6] for record in unordered(path)]


def rewritten(source, target, change=lambda record: record, header=None):
    """Copy a file through `change`, which may return None to drop a record."""
    with pysam.AlignmentFile(str(source), check_sq=False) as old:
        header = pysam.AlignmentHeader.from_text("\n".join(header or header_lines(source)) + "\n")
        with pysam.AlignmentFile(str(target), "wb", header=header) as new:
            for record in old.fetch(until_eof=True):
                if changed := change(record):
                    new.write(pysam.AlignedSegment.fromstring(changed.to_string(), header))
    return target


def sorted_by_name(source, target):
    """Letter by letter, as Picard expects."""
    pysam.sort("-N", "--no-PG", "-o", str(target), str(source))
    return target


def write(client, pipeline, reads, path):
    """End a pipeline with writing these reads, and run it."""
    repartitioner = gpf.ReadRepartitioner("partition", reads, partition_length=WHOLE_CONTIGS)
    partitions = pipeline.add_process(repartitioner).output
    pipeline.add_process(gpf.SAMWriterProcess("write", reads, partitions, path))
    pipeline.run(client)


def picard_duplicates(path, folder, *options):
    """The paths of Picard's marked file and its metrics."""
    marked, metrics = folder / "picard.sam", folder / "picard.txt"
    arguments = f"I={path}", f"O={marked}", f"M={metrics}", "VALIDATION_STRINGENCY=SILENT"
    tool("PicardCommandLine", "MarkDuplicates", *arguments, "PROGRAM_RECORD_ID=null", *options)
    return marked, metrics


def metrics_tables(text):
    return text[text.index("LIBRARY\t") :].strip("\n").splitlines()
