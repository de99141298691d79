"""Time gpfdask, from FASTQ to VCF, against `bwa mem` and two open pipelines on the same cores.

SAMPLE is a folder of human_sample.py. Indexes are built, and kernels compiled, before the clock
starts. gpfdask and `bwa mem` take turns, and the fastest round of each counts.

Both other pipelines start from that run of `bwa mem`, which then writes its alignments to a file.
They do not recalibrate, their callers get the contigs dealt among the cores, and their calls are
cut at QUAL 20.
"""

import argparse
import shlex
import tempfile
from pathlib import Path

import pysam
from common import GPFDASK, errors, independent_scores, measure, print_table, scores

import gpfdask as gpf
from gpfdask.workflows.simulation import write_fasta

BWA = "bwa mem -t {cores} -R '@RG\\tID:a\\tSM:a' ref.fa {reads[0]} {reads[1]} > {output}"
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


def read_fasta(path):
    with pysam.FastxFile(str(path)) as fasta:
        return {contig.name: contig.sequence.upper().encode() for contig in fasta}


def enlarged(sample, others):
    """The sample's contigs, and then the others without the stretches that those were cut from."""
    own, added = read_fasta(sample / "ref.fa"), {}
    for path in others:
        for bases in read_fasta(path).values():
            for stretch in own.values():
                bases = bases.replace(stretch, b"")
            added[f"other{len(added) + 1}"] = bases
    return own | added


def prepare(folder, contigs):
    """Write and index the reference, unless the folder has it from an earlier call."""
    reference = folder / "ref.fa"
    if not (folder / "ref.fa.fai").exists() or read_fasta(reference) != contigs:
        (folder / "ref.fa.fai").unlink(missing_ok=True)
        write_fasta(reference, contigs)
        measure("bwa index ref.fa && samtools faidx ref.fa", folder=folder)
    measure(*GPFDASK, "index", reference)
    measure(*GPFDASK, "demo")
    real_bases = sum(len(bases) - bases.count(b"N") for bases in contigs.values())
    print(f"The reference has {real_bases / 1e6:.1f} Mb, without its gaps.\n")


def scored(sample, calls, least_quality=0):
    counts = (errors(sample, calls, least_quality, one) for one in (scores, independent_scores))
    return ["{} / {}".format(*own) for own in counts]


def race(sample, folder, cores, rounds, has_peers):
    reads = [sample / f"reads_{mate}.fq.gz" for mate in (1, 2)]
    output = "a.sam" if has_peers else "/dev/null"
    align = BWA.format(cores=cores, reads=[shlex.quote(str(one)) for one in reads], output=output)
    run = *GPFDASK, "run", "-r", "ref.fa", "-1", reads[0], "-2", reads[1], "--cores", cores
    with tempfile.TemporaryDirectory(dir=folder) as name:
        theirs, ours = [], {}
        for results in (Path(name, str(number)) for number in range(rounds)):
            theirs.append(measure(align, folder=folder))
            known = "--known-sites", sample / "known.vcf.gz"
            ours[results] = measure(*run, *known, "-o", results, folder=folder)
        bwa, results = min(theirs), min(ours, key=ours.get)
        rows = [("gpfdask", ours[results], scored(sample, results / "variants.vcf.gz"))]
        record = gpf.RunRecord.load(results)
    rows.append(("`bwa mem` alone", bwa, ["", ""]))
    for name, commands in PEERS.items() if has_peers else ():
        cost = sum((measure(line.format(cores=cores), folder=folder) for line in commands), bwa)
        rows.append((name, cost, scored(sample, folder / "calls.vcf", least_quality=20)))
    print_pipelines(rows, bwa)
    for name, costs in ("gpfdask", ours.values()), ("`bwa mem`", theirs):
        print(f"Seconds of {name}, by round:", *(f"{cost.seconds:.1f}" for cost in costs))
    print()
    print_steps(record, ours[results].seconds)


def print_pipelines(rows, bwa):
    def cells(name, cost, counts):
        times = f"{cost.seconds:.1f}", f"{cost.seconds / bwa.seconds:.2f}"
        use = f"{cost.cpu_seconds:.1f}", f"{cost.peak_bytes / 1e9:.1f}"
        return name, *times, *use, *counts

    titles = "Pipeline", "Seconds", "Over `bwa mem`", "CPU seconds", "Peak GB"
    titles += "SNP / indel errors by `gpfdask compare`", "By `tests/scorer.py`"
    print_table(titles, *(cells(*row) for row in rows))
    print()


def print_steps(record, seconds):
    steps = [(step.name, step.end - step.start) for step in record.steps]
    steps = [step for step in steps if step[1] >= 0.3]
    steps.append(("starting, closing and the rest", seconds - sum(s for _, s in steps)))
    shares = record.tasks.groupby("step", observed=True).cpu.sum() / record.tasks.cpu.sum()
    rows = ((name, f"{s:.1f}", f"{shares.get(name, 0):.0%}") for name, s in steps)
    print_table(["Step of gpfdask", "Seconds", "Of the tasks' CPU time"], *rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("sample", type=Path, metavar="SAMPLE")
    parser.add_argument("--cores", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--no-peers", action="store_true", help="time only gpfdask and bwa mem")
    parser.add_argument(
        "--add-to-reference",
        type=Path,
        nargs="+",
        default=[],
        metavar="FASTA",
        help="align against these contigs too; the sample's own stretches are cut out of them",
    )
    parser.add_argument("--folder", type=Path, help="work here, and keep the indexes for next time")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        (place := (given.folder or Path(temporary)).absolute()).mkdir(exist_ok=True)
        if place.samefile(given.sample):
            parser.error("--folder gets a ref.fa of its own, so it cannot be the sample's")
        prepare(place, enlarged(given.sample, given.add_to_reference))
        race(given.sample.absolute(), place, given.cores, given.rounds, not given.no_peers)
