"""Measures the calls of tumours, from FASTQ: on simulated pairs, and on real reads.

python benchmarks/somatic.py simulated FOLDER [--megabases 10] [--pairs clean both]
python benchmarks/somatic.py real FOLDER
"""

import argparse
import zlib
from collections import Counter
from pathlib import Path

import pysam
from common import GPFDASK, SHARED, measure, print_table
from somatic_sample import FRACTIONS, Library, Patient
from xopen import xopen

from gpfdask.haplotypes.events import spell
from gpfdask.workflows import simulation

REAL = SHARED / "data/real"
NORMAL, TUMOUR = Library(40, 0), Library(100, 1)
DAMAGED, MIXED = TUMOUR._replace(deamination=0.01, oxidation=0.005), NORMAL._replace(tumour=0.05)
PAIRS = {
    "clean": (TUMOUR, NORMAL),
    "damaged": (DAMAGED, NORMAL),
    "mixed": (TUMOUR, MIXED),
    "both": (DAMAGED, MIXED),
}
HALVED = "na12878_250kb", "na12878", "hg002", "na12878_exome", "na12878_novaseq", "pao1"


def run(folder, name, tumour, normal, cores, *flags, status=1):
    """Call two samples, each given as its FASTQ files. Return the results' folder and the cost."""
    rows = ["patient,status,sample,fastq_1,fastq_2"]
    for sample, own, paths in ("normal", 0, normal), ("tumour", status, tumour):
        rows.append(",".join(["one", str(own), sample, *(path.name for path in paths)]))
    (sheet := folder / f"{name}.csv").write_text("\n".join(rows))
    inputs = "-r", folder / "ref.fa", "--samplesheet", sheet
    cost = measure(
        *GPFDASK, "run", *inputs, "-o", folder / name, "--force", "--cores", cores, *flags
    )
    return folder / name, cost


def passing(results):
    """The position from 0, REF and ALT of each mutation that passes. An MNV counts as its SNVs."""
    found = set()
    for record in pysam.VariantFile(str(results / "somatic.vcf.gz")):
        (ref, alt), start = record.alleles, record.start
        if "PASS" in record.filter and len(ref) == len(alt):
            found |= {(start + n, *bases) for n, bases in enumerate(zip(ref, alt, strict=True))}
        elif "PASS" in record.filter:
            found.add((start, ref, alt))
    return found


def fastq_paths(folder, name):
    return [folder / f"{name}_{side}.fq.gz" for side in (1, 2)]


def share(counts):
    return f"{counts[True]}/{counts.total()} ({counts[True] / max(counts.total(), 1):.1%})"


def simulated(options):
    folder = options.folder
    with pysam.FastxFile(str(options.genome)) as fasta:
        bases = next(fasta).sequence.upper().replace("N", "")[: round(options.megabases * 1e6)]
    patient, genome = Patient(bases.encode(), options.seed), memoryview(bases.encode())
    simulation.write_fasta(folder / "ref.fa", {"chr1": patient.bases})
    known = simulation.write_vcf(folder / "known.vcf", {"chr1": patient.bases}, patient.germline)
    measure(*GPFDASK, "index", folder / "ref.fa")
    truth = {
        (e.anchor, *(spell(own, genome, e.anchor, e.end).decode() for own in ([], [e]))): one
        for one in patient.mutations
        for e in [one.event]
    }
    groups = {
        "SNVs from 0.1": ("SNV", FRACTIONS[1:]),
        "SNVs at 0.05": ("SNV", FRACTIONS[:1]),
        "Indels from 0.1": ("indel", FRACTIONS[1:]),
        "Duplications at 0.1": ("duplication", FRACTIONS),
    }
    files, flags = {}, (options.cores, "--known-sites", known)
    rows = [["Goal", "97%", "70%", "90%", "found", f"{len(bases) / 2e6:g} at most", ""]]
    for name in options.pairs:
        for library in (own for own in PAIRS[name] if own not in files):
            files[library] = fastq_paths(folder, f"library{len(files)}")
            patient.sequence(files[library], library)
        reads = [files[library] for library in PAIRS[name]]
        results, cost = run(folder, name, *reads, *flags)
        found = passing(results)
        scores = [
            Counter(
                key in found for key, x in truth.items() if x.kind == kind and x.fraction in own
            )
            for kind, own in groups.values()
        ]
        false = sorted(found - truth.keys())
        rows.append([name, *map(share, scores), len(false), round(cost.cpu_seconds)])
        missed = [x for key, x in truth.items() if key not in found and x.kind == "duplication"]
        missed = [(x.event.start, x.event.growth) for x in missed]
        print(f"{name}: false {false}; missed duplications, with their lengths, {missed}")
    print_table(["Pair", *groups, "False", "CPU seconds"], *rows)
    if not options.no_germline:
        _, germline = run(folder, "germline", *reads, *flags, status=0)
        ratio = cost.cpu_seconds / germline.cpu_seconds
        print(f"\nThe last pair takes {ratio:.2f} times the CPU of a germline run; the goal is 1.2")


def write_mixture(paths, *sources):
    """Each source is a data set, and the range from 0 to 1 in which its names' hashes must lie."""
    for side, path in enumerate(paths, 1):
        with xopen(path, "w", threads=0) as fastq:
            for name, low, high in sources:
                for read in pysam.FastxFile(str(REAL / name / f"reads_{side}.fq.gz")):
                    if low <= zlib.crc32(read.name.split("/")[0].encode()) / 2**32 < high:
                        fastq.write(f"{read}\n")
    return paths


def workplace(folder, name):
    (folder / name).mkdir(exist_ok=True)
    (folder / name / "ref.fa").write_bytes((REAL / name / "ref.fa").read_bytes())
    return folder / name


def genotypes(name):
    """A truth set's copies of each allele, and the positions at which it is confident."""
    lines = map(str.split, (REAL / name / "confident.bed").read_text().splitlines())
    return {
        (record.start, record.ref, alt): record.samples[0]["GT"].count(number)
        for record in pysam.VariantFile(str(REAL / name / "truth.vcf.gz"))
        for number, alt in enumerate(record.alts, 1)
    }, {pos for _, start, end, *_ in lines for pos in range(int(start), int(end))}


def reads_with(bam, pos, base):
    """How many molecules show a base, with a quality and a MAPQ of 20 or more."""
    filters = {"min_base_quality": 20, "min_mapping_quality": 20, "compute_baq": False}
    columns = bam.pileup(bam.references[0], pos, pos + 1, truncate=True, **filters)
    return sum(x.upper() == base for column in columns for x in column.get_query_sequences())


def virtual_tumours(options):
    """HG002's reads in NA12878's, at 30x. The normal is the rest of NA12878's reads."""
    folder, rows, by_reads = workplace(options.folder, "hg002"), [], Counter()
    (guest, sure), (host, also_sure) = genotypes("hg002"), genotypes("na12878")
    own = {pos for pos, *_ in host}
    snvs = [x for x in guest if len(x[1]) == len(x[2]) == 1 and x[0] in sure & also_sure - own]
    for fraction, parts in (0.2, 2), (0.1, 4):  # of a heterozygote; and how many tumours there are
        guests, hosts = 2 * fraction * 30 / 31, (1 - 2 * fraction) * 30 / 52
        normal = write_mixture(fastq_paths(folder, "normal"), ("na12878", hosts, 1))
        counts, enough, false = Counter(), Counter(), set()
        for part in range(parts):
            sources = ("na12878", 0, hosts), ("hg002", part * guests, (part + 1) * guests)
            tumour = write_mixture(fastq_paths(folder, "tumour"), *sources)
            results, _ = run(
                folder, f"{fraction}-{part}", tumour, normal, options.cores, "--keep-bam"
            )
            found, bam = passing(results), pysam.AlignmentFile(str(results / "tumour.bam"))
            false |= {x for x in found if x[0] in sure and x not in guest}
            for snv in (snv for snv in snvs if guest[snv] == 1):
                counts[snv in found] += 1
                enough[(reads := reads_with(bam, snv[0], snv[2])) >= 3] += 1
                by_reads[min(reads, 5), snv in found] += 1
        rows.append([fraction, share(counts), share(enough), sorted(false)])
    print_table(["Fraction", "SNVs found", "SNVs with three reads", "False"], *rows)
    rows = [[n, by_reads[n, True], by_reads[n, False]] for n in range(6)]
    print_table(["Reads of ALT, up to 5", "Found", "Missed"], *rows)


def halves(options):
    rows = []
    for name in HALVED:
        folder = workplace(options.folder, name)
        reads = [write_mixture(fastq_paths(folder, n), (name, n / 2, n / 2 + 0.5)) for n in (0, 1)]
        rows.append([name, sorted(passing(run(folder, "halves", *reads, options.cores)[0]))])
    print_table(["Reads in two halves", "Mutations that pass"], *rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["simulated", "real"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--genome", type=Path, default=SHARED / "data/genomes/grch37_20_21.fa.gz")
    parser.add_argument("--megabases", type=float, default=10)
    kinds = "mixed has 5%% tumour in the normal, and both has that and damage"
    parser.add_argument("--pairs", nargs="+", choices=PAIRS, default=["both"], help=kinds)
    parser.add_argument("--no-germline", action="store_true", help="leave out the ratio of costs")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cores", type=int, default=2)
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for part in [simulated] if arguments.kind == "simulated" else [virtual_tumours, halves]:
        part(arguments)
