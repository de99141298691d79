"""Families' genotypes as short texts, and what gpfdask makes of them."""

import dask

import gpfdask as gpf

LENGTHS = {"chr1": 248_956_422, "chrX": 156_040_895, "chrY": 57_227_415, "chrM": 16_569}
HEADER = """##fileformat=VCFv4.2
##INFO=<ID=MQ,Number=1,Type=Float,Description="">
##INFO=<ID=AF,Number=1,Type=Float,Description="">
##INFO=<ID=gene,Number=1,Type=String,Description="">
##INFO=<ID=severity,Number=1,Type=String,Description="">
##INFO=<ID=BCSQ,Number=.,Type=String,Description="">
##FORMAT=<ID=GT,Number=1,Type=String,Description="">
##FORMAT=<ID=AD,Number=R,Type=Integer,Description="">
##FORMAT=<ID=GQ,Number=1,Type=Integer,Description="">
##FORMAT=<ID=PS,Number=1,Type=Integer,Description="">
""" + "".join(f"##contig=<ID={name},length={length}>\n" for name, length in LENGTHS.items())
TRIO = "dad", "mum", "kid"
SON = "f dad 0 0 1 1\nf mum 0 0 2 1\nf kid dad mum 1 2\n"
DAUGHTER = SON.replace("mum 1 2", "mum 2 2")


def record(genotypes, chrom="chr1", pos=5_000_000, alleles="A C", verdict="PASS", info="MQ=60"):
    """A genotype is GT:AD:GQ:PS. If left out, AD is 15 reads of each copy, and GQ is 99."""
    ref, alt = alleles.split()
    cells = []
    for text in genotypes.split():
        gt, ad, gq, ps = [*text.split(":"), "", "", ""][:4]
        even = ",".join(str(15 * gt.count(str(n))) for n in range(alt.count(",") + 2))
        cells.append(":".join([gt, ad or even, gq or "99", ps or "."]))
    return "\t".join([chrom, str(pos), ".", ref, alt, ".", verdict, info, "GT:AD:GQ:PS", *cells])


def write(folder, records, pedigree=SON, samples=TRIO, header=HEADER):
    columns = "\t".join(["#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT", *samples])
    (vcf := folder / "family.vcf").write_text(header + "\n".join([columns, *records, ""]))
    (ped := folder / "family.ped").write_text(pedigree)
    return vcf, ped


def candidates(folder, records, pedigree=SON, samples=TRIO, header=HEADER, **options):
    with dask.config.set(scheduler="sync"):
        return gpf.family_candidates(*write(folder, records, pedigree, samples, header), **options)
