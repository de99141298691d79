"""Odd FASTQ files like the public ones of the same names, of reads that are drawn here."""

import bz2
import gzip
import lzma
import re

import numpy as np

from gpfdask.formats import bgzf
from tests.sam import random_bases

READS = 12
CASAVA = "M1:55:CELL:1:1101:{number}:2653 {mate}:N:0:GAGTTAGC"
SUFFIXED = "H1:2:2116:{number}:91806/{mate}"
HASHED = "PC1:1:1:{number}:1070#CGATGT/{mate}"
WITH_UMI = "LH1:5:CELL:8:1101:{number}:1016:{umi} {mate}:N:0:TACGGTCT+GNAATGGA"
PHRED33, BINNED = "#+05?@FIJ", "#5F"  # a line of qualities may begin with + or @
PHRED64, SOLEXA = "BLT^`abcfh", ";=?AGNXh"


def fastq(name=SUFFIXED, mates=(1,), qualities=PHRED33, lengths=(76,), count=READS, plus=False):
    """With `plus`, the third line repeats the name."""
    rng, text = np.random.default_rng(mates), ""
    for number in range(count):
        for mate in mates:
            title = name.format(number=1000 + number, mate=mate, umi=random_bases(rng, 11))
            length = lengths[number % len(lengths)]
            seq = random_bases(rng, length).replace("AAA", "ANA")
            qual = (qualities[number % len(qualities) :] + qualities * length)[:length]
            text += f"@{title}\n{seq}\n+{title * plus}\n{qual}\n"
    return text.encode()


def _in_two(compress, text):
    return compress(text[:500]) + compress(text[500:])


def _wrapped(text):
    return re.sub(rb"(?m)^(\S{45})(\S+)$", rb"\1\n\2", text)


def _colour_space(text):
    colours = bytes.maketrans(b"ACGTN", b"0123.")
    return re.sub(rb"(?m)^[ACGTN]+$", lambda bases: b"T" + bases[0].translate(colours), text)


def contents():
    """The bytes of each file, by its name."""
    small, old = fastq(), {"qualities": PHRED64, "plus": True}
    return {
        "crlf.fastq": small.replace(b"\n", b"\r\n"),
        "crlf_miseq.fastq.gz": gzip.compress(fastq(CASAVA).replace(b"\n", b"\r\n").rstrip()),
        "empty_reads.fastq": fastq(f"{HASHED} adapter start: 51", lengths=(51, 0, 7, 0)),
        "interleaved.fq": fastq(mates=(1, 2)),
        "interleaved_casava.fq": fastq(CASAVA, (1, 2)),
        "multiline.fq": _wrapped(fastq(mates=(1, 2))),
        "multimember.fastq.gz": _in_two(gzip.compress, small),
        "multistream.fastq.bz2": _in_two(bz2.compress, small),
        "nextseq_poly_g.fastq": re.sub(rb"(?m)[ACGTN]{30}$", b"G" * 30, fastq(CASAVA)),
        "novaseq6000_hg003.fq.gz": bgzf.compress(fastq(qualities=",:F", count=1200)) + bgzf.EOF,
        "novaseqx_binned.fastq.gz": bgzf.compress(fastq(CASAVA, qualities=BINNED)) + bgzf.EOF,
        "novaseqx_umi_names.fastq.gz": bgzf.compress(fastq(WITH_UMI, qualities=BINNED)) + bgzf.EOF,
        "phred64.fastq": fastq("{number}", qualities=PHRED64),
        "phred64_hash_names.fastq": fastq(HASHED, **old),
        "phred64_pair_1.txt": fastq(HASHED, (1,), **old),
        "phred64_pair_2.txt": fastq(HASHED, (2,), **old),
        "small.fastq": small,
        "small.fastq.bz2": bz2.compress(small),
        "small.fastq.xz": lzma.compress(small),
        "solexa.txt": fastq("SL_3:1:3:{number}:552", qualities=SOLEXA, plus=True),
        "sra_colorspace.fastq": _colour_space(fastq("1_13_{number}_F3")),
        "sra_names.fastq": fastq("SRR1.{number} SN603_8_1101_63.30 length=76", plus=True),
        "suffix_1.fq": small,
        "suffix_2.fq": fastq(mates=(2,)),
        "unequal_1.fq": fastq(count=3),
        "unequal_2.fq": fastq(mates=(2,), count=2),
    }


def write_odd_fastq(folder):
    for name, content in contents().items():
        (folder / name).write_bytes(content)
    return folder
