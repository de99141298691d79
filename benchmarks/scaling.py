"""CPU time and memory under skew, tight memory, a larger genome, and very many contigs.

scaling.py hotspot PLAIN HOTSPOT    samples of human_sample.py, without and with --hotspot
scaling.py size SMALL LARGE         samples of human_sample.py, run with --memory 2GB
scaling.py contigs SAMPLE           its reference as it is, and cut into 100,000 contigs
scaling.py depth                    16 kb at a depth of 100,000, with --memory 2GB
scaling.py sites                    a panel in 30 Mb with 9.4 million known sites, with --memory 1GB
scaling.py joint                    60 samples of 70 kb at 30x, with about the least memory allowed
scaling.py cohort                   `genotype` on 500 gVCFs of a panel in 100 Mb, with --memory 1GB
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pysam
from common import GPFDASK, errors, link_inputs, measure, print_table
from xopen import xopen

import gpfdask as gpf
from gpfdask.workflows import simulation

READS = "-1", "reads_1.fq.gz", "-2", "reads_2.fq.gz"
KNOWN = "--known-sites", "known.vcf.gz"
TIGHT = "--memory", "2GB"
TIGHTEST = "--memory", "1GB", "--cores", "2"
COLUMNS = [
    "Run",
    "Reads",
    "CPU s",
    "Tasks after alignment",
    "µs a read",
    "Peak GB",
    "Splits",
    "Errors",
]


def run(name, folder, *flags, reads=READS, mistakes=lambda calls: ""):
    measure(*GPFDASK, "index", "ref.fa", folder=folder)
    cost = measure(*GPFDASK, "run", "-r", "ref.fa", *reads, "-o", "out", *flags, folder=folder)
    record = gpf.RunRecord.load(folder / "out")
    aligned = max(step.end for step in record.steps if step.name == "align")
    later = record.tasks.cpu[record.tasks.start > aligned].sum()
    reads = record.counts["align"]["primary_reads_in"]
    figures = cost.cpu_seconds, later, 1e6 * cost.cpu_seconds / reads
    splits, calls = record.counts["partition"]["split"], folder / "out/variants.vcf.gz"
    times = (f"{figure:.1f}" for figure in figures)
    return [name, f"{reads:,}", *times, f"{cost.peak_bytes / 1e9:.2f}", splits, mistakes(calls)]


def run_sample(sample, folder, *flags, bed=None):
    """Errors count within `bed`, if it is given."""
    (own := folder / sample.name).mkdir()
    link_inputs(sample, own)
    (own / "truth.vcf.gz").symlink_to((sample / "truth.vcf.gz").resolve())
    (own / "confident.bed").write_text(bed or (sample / "confident.bed").read_text())
    return run(sample.name, own, *flags, mistakes=lambda calls: sum(errors(own, calls)))


def hotspot(folder, *samples):
    return [run_sample(sample, folder, *KNOWN, bed="chr2\t10000\t15000") for sample in samples]


def size(folder, *samples):
    return [run_sample(sample, folder, *KNOWN, *TIGHT) for sample in samples]


def contigs(folder, sample):
    link_inputs(sample, folder)
    (folder / "ref.fa").unlink()
    with pysam.FastxFile(str(sample / "ref.fa")) as fasta:
        bases = "".join(contig.sequence for contig in fasta).encode()
    rows = []
    for count in (3, 100_000):
        pieces = np.array_split(np.frombuffer(bases, np.uint8), count)
        simulation.write_fasta(
            folder / "ref.fa", {f"s{n}": p.tobytes() for n, p in enumerate(pieces)}
        )
        rows.append(run(f"{count:,} contigs", folder, "--force"))
    return rows


def depth(folder):
    rng = np.random.default_rng(0)
    genome = simulation.random_genome(rng, {"ring": 16_000})
    variants = simulation.random_variants(rng, genome)
    simulation.write_fasta(folder / "ref.fa", genome)
    simulation.write_vcf(folder / "known.vcf.gz", genome, variants)
    (folder / "truth.vcf.gz").symlink_to("known.vcf.gz")
    (folder / "confident.bed").write_text("ring\t0\t16000")
    parts = [folder / f"part_{side}.fq" for side in (1, 2)]
    for lane in range(20):
        simulation.write_reads(rng, parts, genome, variants, depth=5000 / 1.05)
        for part, name in zip(parts, READS[1::2], strict=True):
            with xopen(folder / name, "ab", threads=0) as whole:
                whole.write(part.read_bytes().replace(b"DEMO:1:", b"DEMO:%d:" % lane))
    return [run("100,000x", folder, *KNOWN, *TIGHT, mistakes=lambda c: sum(errors(folder, c)))]


def sites(folder):
    rng = np.random.default_rng(0)
    genome = simulation.random_genome(rng, {"chr1": 30_000_000})
    simulation.write_fasta(folder / "ref.fa", genome)
    starts = range(500_000, 30_000_000, 1_000_000)
    panel = {str(start): genome["chr1"][start : start + 2000] for start in starts}
    variants = simulation.random_variants(rng, panel)
    simulation.write_reads(rng, [folder / name for name in READS[1::2]], panel, variants, depth=100)
    write_dense_sites(rng, folder / "known.vcf.gz", genome["chr1"], 9_400_000)
    return [run("9.4 million sites", folder, *KNOWN, *TIGHTEST, "--gvcf")]


def write_dense_sites(rng, path, bases, count):
    """SNPs on chr1, written in pieces: a child's peak memory starts from its parent's."""
    letters = pa.array(list("ACGT"))
    plain = pyarrow.csv.WriteOptions(include_header=False, delimiter="\t", quoting_style="none")
    with xopen(path, "wb", threads=0, compresslevel=1) as file:
        file.write(b"##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n")
        for start in range(0, len(bases), 100_000):
            piece = np.frombuffer(bases[start : start + 100_000], np.uint8)
            own = np.flatnonzero(rng.random(len(piece)) < count / len(bases))
            ref, pos = np.searchsorted(list(b"ACGT"), piece[own]), pa.array(start + own + 1)
            names = pc.binary_join_element_wise("rs", pos.cast(pa.string()), "")
            columns = [pa.repeat("chr1", len(own)), pos, names]
            columns += [letters.take(ref), letters.take(ref ^ 2), *[pa.repeat(".", len(own))] * 3]
            pyarrow.csv.write_csv(pa.table(columns, list("12345678")), file, plain)


def joint(folder):
    rng = np.random.default_rng(1)
    genome = simulation.random_genome(rng, {"chr1": 70_000})
    variants = simulation.random_variants(rng, genome, spacing=1000)
    simulation.write_fasta(folder / "ref.fa", genome)
    simulation.write_vcf(folder / "known.vcf.gz", genome, variants)
    rows = ["sample,lane,fastq_1,fastq_2"]
    for sample in range(60):
        files = [f"{sample}_{side}.fq" for side in (1, 2)]
        simulation.write_reads(rng, [folder / name for name in files], genome, variants, depth=30)
        rows.append(",".join([f"s{sample}", "1", *files]))
    (folder / "sheet.csv").write_text("\n".join(rows))
    sheet = "--samplesheet", "sheet.csv"
    return [run("60 samples", folder, *KNOWN, "--memory", "1.55GB", reads=sheet)]


def cohort(folder):
    """50 kb of targets. Each sample has a record for 10 bases, and one in 50 is a rare SNP."""
    rng, length = np.random.default_rng(0), 100_000_000
    (folder / "ref.fa").write_text(">chr1\n" + ("A" * 100 + "\n") * (length // 100))
    header = "#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT s{}\n"
    block = "chr1 {} . A <NON_REF> . . END={} GT:DP:GQ:MIN_DP:PL 0/0:{}:60:28:0,60,900\n"
    snp = "chr1 {} . A G,<NON_REF> 500 . DP=30 GT:AD:DP:PL 0/1:15,15,0:30:500,0,500,545,545,999\n"
    for sample in range(500):
        lines = [header.format(sample)]
        for start in range(50_000_000, 50_050_000, 500):
            site, *edges = start + np.sort(rng.choice(np.arange(2, 500), 49, replace=False))
            lines += [block.format(start, site - 1, 30), snp.format(site)]
            starts = [site + 1, *(edge + 1 for edge in edges if edge < start + 499)]
            ends = [*(edge - 1 for edge in starts[1:]), start + 499]
            lines += map(block.format, starts, ends, rng.integers(28, 99, len(starts)))
        with xopen(folder / f"{sample}.g.vcf.gz", "w", threads=0, compresslevel=1) as file:
            file.write("".join(lines).replace(" ", "\t"))
    flags = "-r", "ref.fa", "-o", "joint.vcf.gz", *TIGHTEST
    cost = measure(*GPFDASK, "genotype", *flags, *folder.glob("*.g.vcf.gz"), folder=folder)
    return [
        ["500 gVCFs", "", f"{cost.cpu_seconds:.1f}", "", "", f"{cost.peak_bytes / 1e9:.2f}", "", ""]
    ]


if __name__ == "__main__":
    cases = {case.__name__: case for case in (hotspot, size, contigs, depth, sites, joint, cohort)}
    if len(sys.argv) < 2 or sys.argv[1] not in cases:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as name:
        print_table(COLUMNS, *cases[sys.argv[1]](Path(name), *map(Path, sys.argv[2:])))
