"""Made-up people with chosen variants, and their calls."""

import re

import numpy as np
import pysam

import gpfdask as gpf
from gpfdask.haplotypes.events import Event
from gpfdask.workflows import simulation
from gpfdask.workflows.simulation import Variant
from tests.sam import random_bases


def genome(seed=0, **lengths):
    rng = np.random.default_rng(seed)
    return {name: random_bases(rng, length).encode() for name, length in lengths.items()}


def snp(contigs, contig, pos, genotype=(0, 1), step=1):
    base = "ACGT"[("ACGT".index(chr(contigs[contig][pos])) + step) % 4]
    return Variant(contig, Event(pos, pos + 1, base.encode()), genotype)


def sequence(folder, contigs, variants, name="person", seed=0, **options):
    """Write the reference if it is not there, and one person's reads."""
    if not (folder / "ref.fa").exists():
        simulation.write_fasta(folder / "ref.fa", contigs)
    paths = [folder / f"{name}_{side}.fq" for side in (1, 2)]
    ordered = sorted(variants, key=lambda variant: variant.event)
    simulation.write_reads(np.random.default_rng(seed), paths, contigs, ordered, **options)
    return folder / "ref.fa", *paths


def call(client, *files, **settings):
    """The records, by position from 0."""
    output = files[0].parent / "out"
    gpf.germline(*files, output=output, force=True, **settings).run(client)
    return records(output / "variants.vcf.gz")


def records(path):
    with pysam.VariantFile(str(path)) as file:
        return {(record.contig, record.start): record for record in file}


def without_phase(record):
    """All of a record's text but PS and the order of its genotypes."""
    cells = str(record).rstrip("\n").split("\t")
    keys = cells[8].split(":")
    samples = [dict(zip(keys, cell.split(":"), strict=True)) for cell in cells[9:]]
    return cells[:8], [x | {"GT": sorted(re.split("[/|]", x["GT"])), "PS": None} for x in samples]


def masks(rows, contigs):
    """For each contig, whether its bases lie in one of some rows of BED."""
    found = {name: np.zeros(len(bases), bool) for name, bases in contigs.items()}
    for contig, start, end in rows:
        found[contig][int(start) : int(end)] = True
    return found


def callable_in(folder, contigs):
    return masks(map(str.split, (folder / "callable.bed").read_text().splitlines()), contigs)


def alleles(record, sample=0):
    return sorted(record.samples[sample].alleles, key=str)


def genotypes(path):
    """Each record's REF, and each sample's alleles."""
    return {
        place: (record.ref, [alleles(record, sample) for sample in sorted(record.samples)])
        for place, record in records(path).items()
    }
