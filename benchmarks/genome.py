"""A whole genome on one machine: python benchmarks/genome.py FOLDER [STEP ...]

The steps, by default all: `simulate` writes a stand-in for GRCh37 (stand_in.py) and a sample
(stand_in_sample.py); `index` builds the index; `run` calls the sample; `score` compares with its
truth; `real` calls real reads at their true places. FOLDER needs 50 GB.
"""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pysam
import stand_in
import stand_in_sample
from common import GPFDASK, SHARED, errors, measure, print_table, scores

import gpfdask as gpf
from gpfdask.formats.fasta import Reference

INDEX_MEMORY, RUN_MEMORY = "10GB", "14GB"
PEER_CONTIGS = "20", "21"  # as much as minibwa's own builder is asked to index
REAL = "hg002", "na12878", "na12878_250kb", "na12878_exome"


def print_costs(**costs):
    rows = [
        (name, f"{c.seconds / 60:.1f}", f"{c.cpu_seconds / 60:.1f}", f"{c.peak_bytes / 1e9:.1f}")
        for name, c in costs.items()
    ]
    print_table(("Command", "Minutes", "CPU minutes", "Peak GB"), *rows)


def simulate(folder):
    stand_in.write_reference(folder / "ref.fa", np.random.default_rng(1))
    genome = Reference.open(folder / "ref.fa").genome
    stand_in_sample.write_sample(folder, genome, np.random.default_rng(2))


def index(folder):
    """Beside it, both builders on two real chromosomes, where their files must be equal."""
    (folder / "ref.fa.gpfdask/minibwa.manifest.json").unlink(missing_ok=True)
    whole = measure(*GPFDASK, "index", "ref.fa", "--memory", INDEX_MEMORY, folder=folder)
    print_costs(genome=whole)
    shutil.rmtree(part := folder / "part", ignore_errors=True)
    part.mkdir()
    measure(
        f"samtools faidx ../ref.fa.gpfdask/genome.fa {' '.join(PEER_CONTIGS)} > ref.fa", folder=part
    )
    ours = measure(*GPFDASK, "index", "ref.fa", folder=part)
    build = "import minibwa; minibwa.Index.build('ref.fa', 'minibwa')"
    theirs = measure(sys.executable, "-c", build, folder=part)
    for name in "minibwa.l2b", "minibwa.mbw":
        measure("cmp", name, f"ref.fa.gpfdask/{name}", folder=part)
    print_costs(**{"20 and 21": ours, "20 and 21, by minibwa": theirs})


def run(folder):
    inputs = "-r ref.fa -1 reads_1.fq.gz -2 reads_2.fq.gz --known-sites known.vcf.gz"
    outputs = f"--sample man --gvcf --keep-cram -o out --force --memory {RUN_MEMORY}"
    print_costs(run=measure(*GPFDASK, "run", *inputs.split(), *outputs.split(), folder=folder))
    record = gpf.RunRecord.load(folder / "out/run.json")
    print(*record.notes, json.dumps(record.counts["known_sites"]), sep="\n")
    print(record.tasks.groupby("group").cpu.agg(["size", "sum"]).round().query("sum >= 5"))


def score(folder):
    files = folder / "ref.fa", folder / "truth.vcf.gz"
    rows = []
    for name in "deep", "targets", "shallow":
        found = scores(*files, folder / f"{name}.bed", folder / "out/variants.vcf.gz")
        rows += [(name, kind, *own.values()) for kind, own in found.items()]
    print_table(("Where", "Kind", *found["snp"]), *rows)


def real(folder):
    rows = []
    for name in REAL:
        sample, own = SHARED / "data/real" / name, folder / name
        own.mkdir(exist_ok=True)
        reads = "-1", sample / "reads_1.fq.gz", "-2", sample / "reads_2.fq.gz"
        shutil.copyfile(sample / "ref.fa", own / "window.fa")
        for reference, output in (own / "window.fa", "window"), (folder / "ref.fa", "genome"):
            options = "-o", own / output, "--force", "--memory", RUN_MEMORY
            measure(*GPFDASK, "run", "-r", reference, *reads, *options)
        outside = move_to_window(folder / "ref.fa", own)
        calls = own / "window/variants.vcf.gz", own / "moved.vcf"
        rows.append((name, *("{} / {}".format(*errors(sample, path)) for path in calls), outside))
    print_table(("SNP / indel errors", "Window", "Genome", "Calls elsewhere"), *rows)


def move_to_window(reference, folder):
    """Give the calls on the genome the window's positions, and count those that lie outside it."""
    ((window, bases),) = stand_in.parse_fasta((folder / "window.fa").read_bytes())
    whole = Reference.open(reference)
    contig = whole.contigs["20"]
    offset = whole.genome.bases[contig.offset :][: contig.length].tobytes().index(bases.tobytes())
    outside = 0
    with pysam.VariantFile(folder / "genome/variants.vcf.gz") as calls:
        named = f"<ID=20,length={contig.length}", f"<ID={window},length={len(bases)}"
        lines = [str(calls.header).replace(*named)]
        for call in calls:
            if call.contig == "20" and 0 < call.pos - offset <= len(bases):
                lines.append(f"{window}\t{call.pos - offset}\t" + str(call).split("\t", 2)[2])
            else:
                outside += set(call.filter) <= {"PASS"}
    (folder / "moved.vcf").write_text("".join(lines))
    return outside


if __name__ == "__main__":
    (place := Path(sys.argv[1]).absolute()).mkdir(exist_ok=True)
    for step in simulate, index, run, score, real:
        if step.__name__ in sys.argv[2:] or not sys.argv[2:]:
            step(place)
