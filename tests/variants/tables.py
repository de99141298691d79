"""Tables of variants from text, and back."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from gpfdask.formats import vcf, vcf_parser
from gpfdask.formats.vcf_text import VcfLines


def parsed(text, header):
    lines = pa.array(text.splitlines(), pa.large_string())
    return vcf_parser.parse_records(VcfLines(Path("a.vcf"), lines, np.arange(len(lines))), header)


def text_of(table, header):
    return vcf.to_lines(table, header).values.tobytes().decode()


HEAD = """\
##fileformat=VCFv4.2
##FILTER=<ID=q10,Description="Quality, below 10">
##INFO=<ID=DP,Number=1,Type=Integer,Description="Depth">
##INFO=<ID=AF,Number=A,Type=Float,Description="A \\"frequency\\", by allele">
##INFO=<ID=DB,Number=0,Type=Flag,Description="Known">
##INFO=<ID=pos,Number=.,Type=String,Description="Named as a fixed column">
##INFO=<ID=END,Number=1,Type=Integer,Description="End">
##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">
##FORMAT=<ID=AD,Number=R,Type=Integer,Description="Depths">
##FORMAT=<ID=GL,Number=G,Type=Float,Description="Likelihoods">
##FORMAT=<ID=PS,Number=1,Type=Integer,Description="Phase set">
##contig=<ID=z,length=100>
##contig=<ID=a,length=100>
#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\tZoë\t.b.1
"""
RECORDS = """\
z 1 rs1;rs2 A C,GT 9.50 PASS DP=7;AF=0.5,5e-05;DB GT:AD:PS 0|1:3,4,0:1 2/2:.,1,2:.
z 9 . AC . . . . GT:PS ./.:. .:.
z 20 . C <NON_REF> . . END=40 GT:GL 0:0,-1.25 0/0/0:.
a 100 . G * 0.125 q10;other pos=x,y AD 1,2 .
""".replace(" ", "\t")
HEADER = vcf_parser.parse_header(HEAD.splitlines())
