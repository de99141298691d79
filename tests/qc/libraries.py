"""Made-up alignments of single reads, whose depth is chosen stretch by stretch."""

import numpy as np
import pysam

import gpfdask as gpf

READ_LENGTH = 100


class Library:
    def __init__(self, folder, lengths):
        self.folder, self.lengths, self.records = folder, lengths, []
        self.reference, self.bam = folder / "ref.fa", folder / "reads.bam"
        self.random = np.random.default_rng(1)
        self.bases = {
            name: self.letters(n - 30) + "N" + self.letters(29) for name, n in lengths.items()
        }
        self.reference.write_text("".join(f">{x}\n{bases}\n" for x, bases in self.bases.items()))

    def letters(self, count):
        return "".join(self.random.choice(list("ACGT"), count))

    def add(self, contig, start, end, depth, cigars=("100M",), **fields):
        count = depth * (end - start) // READ_LENGTH
        for pos in self.random.integers(start, end - READ_LENGTH + 1, count).tolist():
            cigar = self.random.choice(cigars) if pos + 600 < end else "100M"
            self.add_read(contig, pos, cigar, **fields)

    def add_read(self, contig, pos, cigar, flag=0, mapq=60, sample="s", lane=1, seq="", qual=""):
        seq = seq or self.bases[contig][pos : pos + READ_LENGTH]
        fields = f"r{len(self.records)}", flag, contig, pos + 1, mapq, cigar, "*", 0, 0, seq
        self.records.append((*fields, qual or "I" * len(seq), f"RG:Z:{sample}.{lane}"))

    def add_unmapped(self, seq, **fields):
        self.add_read("*", -1, "*", flag=4, mapq=0, seq=seq, **fields)

    def written(self, contigs=None, empty=()):
        groups = sorted({record[-1].removeprefix("RG:Z:") for record in self.records})
        groups += [f"{sample}.1" for sample in empty]
        header = {
            "SQ": [{"SN": name, "LN": self.lengths[name]} for name in contigs or self.lengths],
            "RG": [{"ID": group, "SM": group.rpartition(".")[0]} for group in groups],
        }
        with pysam.AlignmentFile(self.bam, "wb", header=header) as file:
            for record in self.records:
                file.write(
                    pysam.AlignedSegment.fromstring("\t".join(map(str, record)), file.header)
                )
        return self.sorted()

    def sorted(self):
        pysam.sort("-o", str(ordered := self.folder / "sorted.bam"), str(self.bam))
        ordered.replace(self.bam)
        return self

    def bed(self, rows):
        (path := self.folder / "targets.bed").write_text(
            "".join("{}\t{}\t{}\t{}\n".format(*x) for x in rows)
        )
        return path

    def check(self, client, output=None, **settings):
        return gpf.quality_control(self.reference, self.bam, output, **settings).run(client)
