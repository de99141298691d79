"""gpfdask against two open pipelines, from FASTQ to VCF on the same cores.

    pipelines.py SAMPLE_FOLDER [CORES]

The folder is laid out as make_sample.py writes it. Indexes are built, and kernels compiled, first.
Both peers start from one timed run of `bwa mem`. They do not recalibrate, their callers get the
contigs dealt among the cores, and their calls are cut at QUAL 20.
"""

import sys
import tempfile
from pathlib import Path

from common import GPFDASK, errors, link_inputs, measure, print_table

import gpfdask as gpf

BWA = "bwa mem -t {cores} -R '@RG\\tID:a\\tSM:a' ref.fa reads_1.fq.gz reads_2.fq.gz > a.sam"
BY_CONTIG = """
    cut -f1 ref.fa.fai | xargs -P {cores} -I @ sh -c '%s > part.@.vcf' &&
    cut -f1 ref.fa.fai | sed 's/.*/part.&.vcf/' | xargs bcftools concat -o calls.vcf
"""
PEERS = {
    "bwa + Picard + freebayes": [
        "samtools sort -@ {cores} -l 1 -o sorted.bam a.sam",
        "PicardCommandLine MarkDuplicates -I sorted.bam -O b.bam -M m.txt --CREATE_INDEX true",
        BY_CONTIG % "freebayes -f ref.fa -r @ b.bam",
    ],
    "bwa + samtools + bcftools": [
        "samtools fixmate -mu a.sam - | samtools sort -@ {cores} -u"
        " | samtools markdup -@ {cores} --write-index - c.bam",
        BY_CONTIG % "bcftools mpileup -Ou -f ref.fa -r @ c.bam | bcftools call -mv",
    ],
}


def compare(sample, folder, cores):
    def row(name, cost, counts=None):
        figures = f"{cost.seconds:.1f}", f"{cost.seconds / bwa.seconds:.2f}"
        mistakes = "{} / {}".format(*counts) if counts else ""
        return name, *figures, f"{cost.peak_bytes / 1e9:.1f}", mistakes

    link_inputs(sample, folder)
    measure("bwa index ref.fa && samtools faidx ref.fa", folder=folder)
    measure(*GPFDASK, "index", "ref.fa", folder=folder)
    measure(*GPFDASK, "demo")
    bwa = measure(BWA.format(cores=cores), folder=folder)
    reads = "-1", "reads_1.fq.gz", "-2", "reads_2.fq.gz", "--known-sites", "known.vcf.gz"
    ours = measure(
        *GPFDASK, "run", "-r", "ref.fa", *reads, "-o", "out", "--cores", cores, folder=folder
    )
    rows = [row("gpfdask", ours, errors(sample, folder / "out/variants.vcf.gz"))]
    rows.append(row("`bwa mem` alone", bwa))
    for name, commands in PEERS.items():
        cost = sum((measure(line.format(cores=cores), folder=folder) for line in commands), bwa)
        rows.append(row(name, cost, errors(sample, folder / "calls.vcf", least_quality=20)))
    print_table(["Pipeline", "Seconds", "Over `bwa mem`", "Peak GB", "SNP / indel errors"], *rows)

    record = gpf.RunRecord.load(folder / "out")
    steps = [(step.name, step.end - step.start) for step in record.steps]
    steps = [step for step in steps if step[1] >= 0.3]
    steps.append(("starting, closing and the rest", ours.seconds - sum(s for _, s in steps)))
    print()
    print_table(["Step of gpfdask", "Seconds"], *((name, f"{s:.1f}") for name, s in steps))


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as name:
        compare(Path(sys.argv[1]), Path(name), int(sys.argv[2]) if sys.argv[2:] else 2)
