"""Small genomes with genes, VCFs of them, and what the real tools make of those."""

import gzip
import random
import subprocess
import sys

import pysam

import gpfdask as gpf
from tests.support import tool

COMPLEMENT = str.maketrans("ACGT", "TGCA")
CODONS = [a + b + c for a in "ACGT" for b in "ACGT" for c in "ACGT"]
SENSE = [codon for codon in CODONS if codon not in ("TAA", "TAG", "TGA", "AGA", "AGG")]
GENOTYPES = '##FORMAT=<ID=GT,Number=1,Type=String,Description="">'
PHASE_SETS = '##FORMAT=<ID=PS,Number=1,Type=Integer,Description="">'


def bases(rng, length):
    return "".join(rng.choices("ACGT", k=length))


def reverse(text):
    return text.translate(COMPLEMENT)[::-1]


def orf(rng, codons, start="ATG", choices=SENSE):
    return start + "".join(rng.choices(choices, k=codons - 2)) + "TAA"


def write_fasta(path, contigs):
    path.write_text("".join(f">{name}\n{text}\n" for name, text in contigs.items()))
    return path


def write_vcf(path, contigs, records, declarations=(), samples=()):
    """A record is a whole line, or one with spaces for tabs and without ID, QUAL and FILTER."""
    header = ["##fileformat=VCFv4.2", *declarations, *[GENOTYPES, PHASE_SETS] * bool(samples)]
    header += [f"##contig=<ID={name},length={len(text)}>" for name, text in contigs.items()]
    columns = "#CHROM POS ID REF ALT QUAL FILTER INFO".split()  # noqa: SIM905
    header.append("\t".join(columns + ["FORMAT", *samples] * bool(samples)))
    lines = []
    for record in records:
        chrom, pos, ref, alt, *rest = record.split()
        short = "\t".join([chrom, pos, ".", ref, alt, ".", ".", *(rest or ["."])])
        lines.append(record if "\t" in record else short)
    path.write_text("\n".join([*header, *lines, ""]))
    return path


def declare(key, number, kind):
    return f'##INFO=<ID={key},Number={number},Type={kind},Description="{key}">'


def indexed(path, *options):
    tool("bcftools", "view", "-Oz", "-o", packed := f"{path}.gz", path)
    tool("bcftools", "index", *(options or ["-t"]), "-f", packed)
    return path.with_name(f"{path.name}.gz")


def lines_of(path):
    text = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    return [line.split("\t") for line in text.decode().splitlines() if not line.startswith("#")]


def infos(path):
    entries = (cells[7].split(";") for cells in lines_of(path))
    return [dict(one.partition("=")[::2] for one in own if one != ".") for own in entries]


def annotate(client, reference, given, **options):
    """The annotated file, and the run's notes."""
    output = given.with_name("annotated.vcf.gz")
    record = gpf.annotate(reference, given, output, **options).run(client)
    with pysam.VariantFile(output) as file:
        assert len(list(file.fetch())) == len(lines_of(output))
    return output, "\n".join(record.notes)


def csq(reference, genes, given, *options):
    """The `bcftools csq` that pysam ships, run once on the whole file."""
    program = "import sys, pysam.bcftools as b; b.csq(*sys.argv[1:], catch_stdout=False)"
    output = given.with_name("csq.vcf")
    words = ["-f", reference, "-g", genes, "-p", "a", "-n", "120", *options, "-o", output, given]
    subprocess.run([sys.executable, "-c", program, *map(str, words)], check=True)
    return output


def random_records(seed, name, text, places, samples):
    """SNPs, indels, several ALTs, `*` and symbolic alleles, with genotypes of every kind."""
    rng, records = random.Random(seed), []
    for pos in sorted(set(places)):
        ref = text[pos - 1 : pos + rng.choice([0, 0, 0, 0, 1, 2, 3, 12])]
        if "N" in ref:
            continue
        others = [base + ref[1:] for base in "ACGT" if base != ref[0]]
        choices = [ref[0]] * 4 * (len(ref) > 1) + others + [ref + bases(rng, rng.randint(1, 4))]
        alts = list(dict.fromkeys(rng.choices(choices, k=rng.choice([1, 1, 1, 2]))))
        alts = rng.choices([alts, [*alts, "*"], ["*"], ["<DEL>"], ["<INS>"]], [40, 2, 1, 1, 1])[0]
        alleles = [*map(str, range(len(alts) + 1))] * 5 + ["."]
        cells = [rng.choice("/|").join(rng.choices(alleles, k=2)) for _ in samples]
        info = f"END={pos + 40}" if alts == ["<DEL>"] else "."
        records.append(
            " ".join([name, str(pos), ref, ",".join(alts), info, *["GT", *cells] * bool(samples)])
        )
    return records
