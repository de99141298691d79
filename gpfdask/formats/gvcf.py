"""The records of one sample's gVCF, ours or GATK's, as a table with all that joining needs."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpfdask.errors import InputError
from gpfdask.formats.contig_synonyms import note_on
from gpfdask.formats.fasta import Reference
from gpfdask.formats.info_text import value_of
from gpfdask.formats.text import TextFile
from gpfdask.formats.vcf_text import VcfChunk, VcfLines, VcfSurvey
from gpfdask.reads.genome import BASE_CODES, OTHER_BASE
from gpfdask.reads.ragged import Array, Ragged

MOST_PLOIDY = 16
MOST_ALLELES = 100
HOMOZYGOUS_GQS = 10  # a read of quality 30 tells this much more against 1/1 than against 0/1
RANK_SUMS = ("BaseQRankSum", "MQRankSum", "ReadPosRankSum")
NUMBERS = pa.large_list(pa.int64())
NOWHERE = 1 << 30  # the place of a key that FORMAT lacks

RECORDS = pa.schema(
    {
        "sample": pa.int32(),
        "line": pa.int64(),
        "contig": pa.int32(),
        "pos": pa.int64(),
        "end": pa.int64(),
        "alleles": pa.large_string(),  # joined by commas, less <NON_REF>; empty for a block
        "qual": pa.float64(),
        "ploidy": pa.int64(),
        "pl": NUMBERS,
        "ad": NUMBERS,
        "dp": pa.int64(),  # of a block, MIN_DP
        "depth": pa.int64(),  # INFO's DP
        "gq": pa.int64(),
        "snp_gq": pa.int64(),  # of a block whose GQ is low only for indels; else 0
        "strands": NUMBERS,
        "mapq": NUMBERS,  # the sum of squares, and the reads in it
        "phase_set": pa.int64(),
        "first_allele": pa.int64(),
        "is_clustered": pa.int64(),
        "is_bounded": pa.int64(),
    }
    | dict.fromkeys(RANK_SUMS, pa.float64())
)


def sample_of(survey: VcfSurvey) -> str:
    samples = survey.header[-1].split("\t")[9:]
    if len(samples) != 1:
        raise InputError(f"{survey.path}: a gVCF must hold one sample, not {len(samples)}")
    if "\N{REPLACEMENT CHARACTER}" in samples[0]:
        raise InputError(
            f"{survey.path}: the sample's name, '{samples[0]}', is not UTF-8;"
            " rename it with `bcftools reheader -s`"
        )
    return samples[0]


def check_caller(survey: VcfSurvey) -> None:
    """Refuse DeepVariant's gVCF: a second prior would drop most calls under QUAL 40."""
    if any(line.startswith("##FILTER=<ID=RefCall,") for line in survey.header):
        raise InputError(
            f"{survey.path}: its filter RefCall shows a caller such as DeepVariant, whose PL are"
            " not likelihoods, so good calls would be lost; join such files with GLnexus"
        )


def match_contigs(survey: VcfSurvey, reference: Reference) -> str | None:
    """Refuse a header whose contigs are unclear. Return a note if they have other names here."""
    renamed = {}
    for name, length in survey.contig_lengths.items():
        ours, doubt = reference.synonyms.find(name, length)
        if doubt:
            raise InputError(f"{survey.path} does not fit {reference.path}: {doubt}")
        if ours and ours != name:
            renamed[name] = ours
    return f"gVCFs: {note_on(renamed)}" if renamed else None


def read_records(
    chunk: VcfChunk, file: TextFile, reference: Reference, sample: int
) -> Iterator[pa.Table]:
    """Parse a chunk, and yield a table of RECORDS for each of its slices."""
    for lines in chunk.slices(file):
        try:
            yield _records(lines, reference, sample)
        except pa.ArrowInvalid as error:
            raise InputError(f"{chunk.path}, from line {lines.numbers[0]:,}: {error}") from None


def _records(lines: VcfLines, reference: Reference, sample: int) -> pa.Table:
    chrom, pos, _, ref, alt, qual, _, info, keys, values = lines.columns(10)
    alleles = _alleles(lines, ref, alt)
    counts = pc.count_substring(alleles, ",").to_numpy() + 2
    lines.require(counts <= MOST_ALLELES, f"the record has over {MOST_ALLELES} alleles")

    start = pos.to_numpy() - 1
    end = _info(info, "END").cast(pa.int64()).fill_null(0).to_numpy()
    end = np.maximum(end, start + pc.binary_length(ref).to_numpy())
    contig = _place(lines, chrom, (start, end), ref, reference)

    fields = SampleFields(keys, values)
    genotype = fields["GT"].fill_null("./.")
    ploidy = pc.count_substring_regex(genotype, "[/|]").to_numpy() + 1
    lines.require(ploidy <= MOST_PLOIDY, f"the ploidy is over {MOST_PLOIDY}")
    pl = _likelihoods(lines, fields, genotype, ploidy, counts == 2)
    expected = np.ones(len(ploidy))
    given = pc.list_value_length(pl).to_numpy()
    # A lone dot is a haploid no-call, but some write it for any; the length of PL tells.
    ploidy[np.asarray(fields["GT"].is_null()) & (given == counts)] = 1
    for copy in range(1, ploidy.max(initial=0) + 1):
        expected = np.where(copy <= ploidy, expected * (counts + copy - 1) / copy, expected)
    lines.require(
        (given == np.round(expected)) | (given == 0), "PL does not fit the alleles and the ploidy"
    )
    dp = pc.coalesce(fields["MIN_DP"], fields["DP"]).cast(pa.int64()).fill_null(0)
    depth = pc.coalesce(_info(info, "DP").cast(pa.int64()), dp)
    phased = pc.extract_regex(genotype, r"^(?P<first>\d{1,3})\|")
    first = pc.struct_field(phased, "first").cast(pa.int64())
    phase_set = pc.if_else(first.is_valid(), fields["PS"].cast(pa.int64()), 0).fill_null(0)
    # Other callers phase only within a cluster.
    cluster = pc.coalesce(_info(info, "CLUSTER").cast(pa.int64()), phase_set)
    columns = {
        "sample": np.full(len(start), sample, np.int32),
        "line": lines.numbers,
        "contig": contig,
        "pos": start,
        "end": end,
        "alleles": pc.if_else(counts > 2, alleles, _text("")),
        "qual": _present(qual).cast(pa.float64()).fill_null(0),
        "ploidy": ploidy * (given > 0),
        "pl": pl,
        "ad": _numbers(fields["AD"]),
        "dp": dp,
        "depth": depth,
        "gq": _quality(fields["GQ"]),
        "snp_gq": _quality(fields["SNP_GQ"]),
        "strands": _numbers(fields["SB"]),
        "mapq": _mapping_qualities(info, depth, counts > 2),
        "phase_set": phase_set,
        "first_allele": first.fill_null(0),
        "is_clustered": pc.greater(cluster, 0),
        "is_bounded": pc.match_substring_regex(info, "(^|;)BOUNDED(;|$)"),
    } | {key: _info(info, key).cast(pa.float64()).fill_null(np.nan) for key in RANK_SUMS}
    return pa.table(columns).cast(RECORDS)


def _alleles(lines: VcfLines, ref: pa.Array, alt: pa.Array) -> pa.Array:
    """REF and ALT, joined by commas, without <NON_REF>."""
    is_open = pc.match_substring_regex(alt, r"(^|,)<(NON_REF|\*)>$")
    lines.require(is_open, "not a gVCF: ALT does not end in <NON_REF>")
    joined = pc.binary_join_element_wise(ref, alt, _text(","))
    alleles = pc.ascii_upper(pc.replace_substring_regex(joined, ",<[^,]*$", ""))
    is_spelled = pc.match_substring_regex(alleles, r"^[A-Z]+(,([A-Z]+|\*))*$")
    lines.require(is_spelled, "an allele is not made of bases")
    return alleles


def _likelihoods(
    lines: VcfLines, fields: "SampleFields", genotype: pa.Array, ploidy: Array, is_block: Array
) -> pa.Array:
    """Parse PL. Reblocking leaves only GQ in a block, which is the PL of one copy of a variant."""
    texts = fields["PL"]
    lacking = np.flatnonzero(np.asarray(texts.is_null()))
    if len(lacking):
        called, is_sound = genotype.take(lacking), np.ones(len(texts), bool)
        is_sound[lacking] = ~np.asarray(pc.match_substring_regex(called, "[1-9]"))
        lines.require(
            is_sound,
            "a variant without PL cannot be joined. DRAGEN and Mutect2 write such on the"
            " mitochondrion; leave it out with `bcftools view -t ^chrM`",
        )
        lacking = lacking[is_block[lacking] & np.asarray(pc.starts_with(called, "0"))]
        gq = fields["GQ"].take(lacking).cast(pa.int64()).fill_null(0).to_numpy().clip(0, 999)
        sorts, sort_of = np.unique(gq * (MOST_PLOIDY + 1) + ploidy[lacking], return_inverse=True)
        made = [_pl_of_block(*divmod(sort, MOST_PLOIDY + 1)) for sort in sorts.tolist()]
        mask = np.zeros(len(texts), bool)
        mask[lacking] = True
        texts = pc.replace_with_mask(texts, mask, pa.array(made, texts.type).take(sort_of))
    return _numbers(texts)


def _pl_of_block(gq: int, ploidy: int) -> str:
    last = gq * HOMOZYGOUS_GQS * (ploidy - 1) or gq
    return ",".join(map(str, [*(gq * copies for copies in range(ploidy)), last]))


def _mapping_qualities(info: pa.Array, depth: pa.Array, is_variant: Array) -> pa.Array:
    """GATK 4 gives the sum of squares and its reads, GATK 3 the sum, and DRAGEN only MQ."""
    texts = _info(info.filter(is_variant), "RAW_MQandDP")
    if texts.null_count:
        info, reads = info.filter(is_variant), depth.filter(is_variant)
        raw, mq = (_info(info, key).cast(pa.float64()) for key in ("RAW_MQ", "MQ"))
        squares = pc.coalesce(raw, pc.multiply(pc.multiply(mq, mq), reads))
        squares = pc.round(pc.if_else(pc.is_finite(squares), squares, None)).cast(pa.int64())
        pair = squares.cast(texts.type), reads.cast(texts.type)
        texts = pc.coalesce(texts, pc.binary_join_element_wise(*pair, _text(",")))
    return _numbers(texts.take(pa.array(np.cumsum(is_variant) - 1, mask=~is_variant)))


def _place(
    lines: VcfLines, chrom: pa.Array, span: tuple[Array, Array], ref: pa.Array, reference: Reference
) -> Array:
    """The number of each record's contig, once the record is seen to fit the reference."""
    other = f"so the file is not for {reference.path}"
    contig, genome, (start, end) = reference.synonyms.number_each(chrom), reference.genome, span
    lines.require(contig >= 0, f"the reference has no such contig, {other}")
    lines.require(
        (start >= 0) & (end <= genome.lengths[contig]), f"it lies outside its contig, {other}"
    )
    refs = Ragged.from_arrow(pc.ascii_upper(ref))
    ours, theirs = (
        BASE_CODES[genome.bases[genome.starts[contig] + start]],
        BASE_CODES[refs.values[refs.offsets[:-1]]],
    )
    lines.require(
        (ours == theirs) | (ours == OTHER_BASE), f"REF differs from the reference, {other}"
    )
    return contig


class SampleFields:
    """A sample's fields by their keys, which vary from line to line. Missing ones are null."""

    def __init__(self, keys: pa.Array, values: pa.Array) -> None:
        self.layouts, self.values = keys.dictionary_encode(), pc.split_pattern(values, ":")

    def __getitem__(self, key: str) -> pa.Array:
        offsets = self.values.offsets.to_numpy()
        at = offsets[:-1] + self._places(key)
        return _present(self.values.values.take(pa.array(at, mask=at >= offsets[1:])))

    def has(self, key: str) -> Array:
        """Which lines have the key in FORMAT."""
        return self._places(key) != NOWHERE

    def _places(self, key: str) -> Array:
        layouts = [layout.split(":") for layout in self.layouts.dictionary.to_pylist()]
        places = [keys.index(key) if key in keys else NOWHERE for keys in layouts]
        return np.array(places, np.int64)[self.layouts.indices.to_numpy()]


def _text(text: str) -> pa.Scalar:
    return pa.scalar(text, pa.large_string())


def _present(texts: pa.Array) -> pa.Array:
    return pc.if_else(pc.equal(texts, "."), None, texts)


def _info(info: pa.Array, key: str) -> pa.Array:
    return _present(value_of(info, key))


def _quality(texts: pa.Array) -> pa.Array:
    """A whole number, or else 0."""
    is_whole = pc.match_substring_regex(texts, r"^\d{1,4}$")
    return pc.if_else(is_whole, texts, None).cast(pa.int64()).fill_null(0)


def _numbers(texts: pa.Array) -> pa.Array:
    """Lists of counts; empty where the field is missing."""
    lists = pc.split_pattern(texts, ",")
    values = _present(lists.values).cast(pa.int64()).fill_null(0).to_numpy()
    return pa.LargeListArray.from_arrays(lists.offsets.cast(pa.int64()), values.clip(0, 1 << 40))
