"""Turns mutations into a table of variants, and counts them by fraction and substitution."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from gpfdask.caller.calling import within
from gpfdask.caller.filters import declared
from gpfdask.caller.footprints import touching
from gpfdask.caller.records import BOUNDED, FRACTION, rounded_fraction
from gpfdask.caller.records import FORMATS as GERMLINE_FORMATS
from gpfdask.caller.somatic.calling import Allele
from gpfdask.caller.somatic.causes import REASONS, Burden
from gpfdask.caller.somatic.mutations import Mutation, SampleCall, mutations_of
from gpfdask.formats.fasta import Reference
from gpfdask.haplotypes.substitution_errors import CHANGES, IS_CHANGE, changes_of
from gpfdask.partitions.partition_info import PartitionInfo
from gpfdask.reads.contigs import Contigs
from gpfdask.reads.genome import BASE_CODES, Genome, Spans
from gpfdask.reads.ragged import Array
from gpfdask.variants import schema
from gpfdask.variants.header import QUAL, Field, VcfHeader

INFO = (
    Field("DP", "1", "Integer", "Informative reads in all samples"),
    Field("POP_AF", "A", "Float", "Frequency of ALT in the germline resource"),
    Field("MAY_BE_FOREIGN", "0", "Flag", "ALT passes, but may be another person's in the tumour"),
    BOUNDED,
)
FORMATS = (
    *GERMLINE_FORMATS[:2],
    FRACTION,
    GERMLINE_FORMATS[2],
    Field("FT", "1", "String", "PASS, or the filters that this tumour fails"),
)
FRACTIONS, SPECTRUM = "tumour_fractions", "substitution_spectrum"  # tables of the record
BINS = 100


def header(contigs: Contigs, samples: Sequence[str], tumours: Iterable[str]) -> VcfHeader:
    made = VcfHeader(contigs, tuple(samples), INFO, FORMATS, declared(REASONS))
    tumours = set(tumours)
    for name in samples:  # as Mutect2 names them, for the tools that follow
        made = made.with_line("tumor_sample" if name in tumours else "normal_sample", name)
    return made


def is_somatic(header: VcfHeader) -> bool:
    return any(line.startswith("##tumor_sample=") for line in header.other)


@dataclass(frozen=True)
class RecordMaker:
    """Makes each partition's records, once the tumours' burdens are known."""

    header: VcfHeader
    burdens: Mapping[str, Burden]  # by tumour
    targets: Spans | None
    reference: Reference
    info: PartitionInfo

    def table(self, rank: int, alleles: Sequence[Allele]) -> tuple[pa.Table, Array]:
        """With three things to add up: the `counted` mutations, the records, and the filtered."""
        genome = self.reference.genome_for(self.info.contigs)
        found = within(mutations_of(alleles, self.burdens, genome), self.info.spans(rank))
        found = found if self.targets is None else touching(found, self.targets, genome)
        tumours = {name: number for number, name in enumerate(self.burdens)}
        filtered = sum(bool(one.reasons) for one in found)
        counts = np.array([counted(found, tumours, genome), len(found), filtered], object)
        return table_of(found, self.header), counts


def table_of(mutations: Sequence[Mutation], header: VcfHeader) -> pa.Table:
    rows = [_row(mutation, header.samples) for mutation in mutations]
    return pa.Table.from_pylist(rows, schema.schema_of(header))


def _row(mutation: Mutation, samples: Sequence[str]) -> dict[str, Any]:
    contig, pos, (ref, alt), odds, reasons, frequency, may_be_foreign, is_bounded, calls = mutation
    entries = {name: _entries(call) for name, call in calls.items()}
    return {
        "contig": contig,
        "pos": pos,
        "ref": ref,
        "alt": [alt],
        "qual": round(max(odds, 0.0), QUAL.decimals),
        "filter": _verdict(reasons),
        f"{schema.INFO}DP": sum(sum(call.ad) for call in calls.values()),
        f"{schema.INFO}POP_AF": [float(f"{frequency:.3g}")] if frequency else None,
        f"{schema.INFO}MAY_BE_FOREIGN": may_be_foreign or None,
        f"{schema.INFO}BOUNDED": is_bounded or None,
    } | {
        schema.FORMAT + key: [entries[name][key] if name in entries else None for name in samples]
        for key, *_ in FORMATS
    }


def _entries(call: SampleCall) -> dict[str, Any]:
    return {
        "GT": call.genotype or "./.",
        "AD": call.ad,
        "AF": [rounded_fraction(call.fraction)] if any(call.ad) else None,
        "DP": sum(call.ad),
        "FT": None if call.reasons is None else _verdict(call.reasons),
    }


def _verdict(reasons: Sequence[str]) -> str:
    return ";".join(reasons) or "PASS"


def counted(mutations: Sequence[Mutation], tumours: Mapping[str, int], genome: Genome) -> Array:
    """By tumour, the mutations that pass: by fraction, of bases and indels; then SNVs by change."""
    counts = np.zeros((len(tumours), 2 * BINS + CHANGES), np.int64)
    for contig, pos, (ref, alt), *_, calls in mutations:
        for name, call in calls.items():
            if call.reasons == ():
                own = counts[tumours[name]]
                own[BINS * (len(ref) != len(alt)) + min(int(BINS * call.fraction), BINS - 1)] += 1
                if len(ref) == len(alt) == 1:
                    snp = (genome.starts[contig] + pos) << 2 | BASE_CODES[ord(alt)]
                    own[2 * BINS + changes_of(np.array([snp]), genome.bases)[int(ref in "AG")]] += 1
    return counts


def summaries(counts: Array, tumours: Sequence[str]) -> dict[str, pd.DataFrame]:
    """The tables of the record, from the sums of `counted`."""
    fractions = {
        "sample": np.repeat(tumours, BINS),
        "fraction_from": np.tile(np.arange(BINS) / BINS, len(tumours)),
        "substitutions": counts[:, :BINS].ravel(),
        "indels": counts[:, BINS : 2 * BINS].ravel(),
    }
    letters = [["ACGT"[change >> shift & 3] for shift in (6, 4, 2, 0)] for change in range(CHANGES)]
    kinds = sorted(
        (f"{ref}>{alt}", before + ref + after, change)
        for change, (before, ref, after, alt) in enumerate(letters)
        if IS_CHANGE[change] and ref in "CT"
    )
    spectrum = [
        (tumour, substitution, context, int(own[2 * BINS + change]))
        for tumour, own in zip(tumours, counts, strict=True)
        for substitution, context, change in kinds
    ]
    columns = ["sample", "substitution", "context", "mutations"]
    return {FRACTIONS: pd.DataFrame(fractions), SPECTRUM: pd.DataFrame(spectrum, columns=columns)}
