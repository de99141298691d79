"""Reference blocks and the callable regions are sure only where the reads can tell."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpfdask as gpf
from gpfdask.haplotypes import tandem_repeats
from gpfdask.haplotypes.events import Event
from gpfdask.reads.genome import Genome
from gpfdask.workflows.simulation import Variant
from tests.caller.people import callable_in, genome, genotypes, masks, records, sequence, snp

HET, HOM = (0, 1), (1, 1)
START, SURE = 950, 20  # so that each repeat lies across an edge of the shortest partitions
PIECES = genome(3, u20=20, u30=30, u200=200, novel=400, twin=2400)
COMPOUND = b"CT" * 7 + b"C" + b"CCTT" * 11 + b"C"
# What the reference has at START, and the change that the person has in it.
HIDDEN = {
    "expanded": (b"CAG" * 19, Event(0, 0, b"CAG" * 41), HET),
    "expanded_twice": (b"CTT" * 19, Event(0, 0, b"CTT" * 51), HOM),
    "unit_gained": (PIECES["u30"] * 4, Event(0, 0, PIECES["u30"]), HOM),
    "unit_lost": (PIECES["u20"] * 9, Event(0, 20, b""), HOM),
    "long_unit_lost": (PIECES["u200"] * 3, Event(0, 200, b""), HET),
    "compound": (COMPOUND + b"CTTT" * 23, Event(len(COMPOUND), len(COMPOUND) + 4, b""), HET),
    "long_insertion": (b"", Event(0, 0, PIECES["novel"]), HET),
}
PLAIN = {"short_repeat": b"GAT" * 8, "called_in_repeat": b"CA" * 12, "snp": b"", "unread": b""}
CONTIGS = {
    name: bases[:START] + (PLAIN[name] if name in PLAIN else HIDDEN[name][0]) + bases[START:]
    for name, bases in genome(4, **dict.fromkeys([*HIDDEN, *PLAIN], 2000)).items()
}
# Two copies that differ in every 300th base. At some, one of the person's has the other's base.
DIFFERENCES = [snp(PIECES, "twin", pos).event for pos in range(150, 2400, 300)]
CONVERTED = DIFFERENCES[2:6:2]
TWIN = bytearray(PIECES["twin"])
for difference in DIFFERENCES:
    TWIN[difference.start] = difference.bases[0]
CONTIGS |= {"original": PIECES["twin"], "twin": bytes(TWIN)}
VARIANTS = [
    *(
        Variant(name, Event(START + event.start, START + event.end, event.bases), genotype)
        for name, (_, event, genotype) in HIDDEN.items()
    ),
    *(Variant("original", event, HET) for event in CONVERTED),
    Variant("called_in_repeat", Event(START, START + 4, b""), HET),
    snp(CONTIGS, "snp", START),
]


def run(client, files, folder, **settings):
    gpf.germline(*files, output=folder, gvcf=True, skip=["quality"], **settings).run(client)
    return folder


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("person")
    sequence(folder, CONTIGS, [], name="other", depth=1)  # for the reference
    read = {name: bases for name, bases in CONTIGS.items() if name != "unread"}
    return sequence(folder, read, VARIANTS, depth=40)


@pytest.fixture(scope="module")
def results(client, files, tmp_path_factory):
    return run(client, files, tmp_path_factory.mktemp("results"))


def sure_blocks(path):
    blocks = [record for record in records(path).values() if len(record.alts) == 1]
    return masks(
        [(b.contig, b.start, b.stop) for b in blocks if b.samples[0]["GQ"] >= SURE], CONTIGS
    )


@pytest.mark.parametrize("name", HIDDEN)
def test_no_block_is_sure_over_an_allele_that_no_read_spans(results, name):
    is_sure = sure_blocks(results / "person.g.vcf.gz")[name]
    end = START + len(HIDDEN[name][0])
    assert not is_sure[START - 1 : end].any()
    assert is_sure[START - 300 : START - 100].all()
    assert is_sure[end + 100 : end + 300].all()


def test_no_block_is_sure_where_the_variant_makes_reads_map_twice(results):
    is_sure = sure_blocks(results / "person.g.vcf.gz")["original"]
    assert not is_sure[[event.start for event in CONVERTED]].any()


def test_repeats_that_reads_span_stay_callable_and_so_do_sure_variants(results):
    found = callable_in(results, CONTIGS)
    assert all(found[name][500:1500].all() for name in ("short_repeat", "called_in_repeat", "snp"))
    assert not found["unread"].any()


def test_the_callable_regions_are_the_sure_blocks_and_records(results):
    found, blocks = callable_in(results, CONTIGS), sure_blocks(results / "person.g.vcf.gz")
    sites = [r for r in records(results / "person.g.vcf.gz").values() if len(r.alts) > 1]
    in_site = masks([(site.contig, site.start, site.stop) for site in sites], CONTIGS)
    assert all((found[n] == blocks[n])[~in_site[n]].all() for n in CONTIGS)
    for record in records(results / "variants.vcf.gz").values():
        is_sure = record.samples[0]["GQ"] >= SURE and "PASS" in record.filter
        assert found[record.contig][record.start] == is_sure


def test_both_are_the_same_for_any_partition_length(client, files, results, tmp_path):
    run(client, files, tmp_path, partition_length=1000)
    assert (tmp_path / "callable.bed").read_text() == (results / "callable.bed").read_text()
    cut, whole = (records(folder / "person.g.vcf.gz").values() for folder in (tmp_path, results))
    assert list(map(str, cut)) == list(map(str, whole))


def test_callable_regions_keep_to_the_intervals_and_the_ploidy(client, files, tmp_path):
    (targets := tmp_path / "targets.bed").write_text("snp\t700\t1400\n")
    (ploidy := tmp_path / "ploidy.bed").write_text("snp\t1200\t1300\t0\n")
    run(client, files, tmp_path / "out", intervals=targets, ploidy_regions=ploidy)
    assert (tmp_path / "out/callable.bed").read_text() == "snp\t700\t1200\nsnp\t1300\t1400\n"


def test_a_cohort_is_callable_where_all_its_samples_are(client, tmp_path):
    contigs = genome(both=2000, one=2000)
    sequence(tmp_path, contigs, [], "a")
    sequence(tmp_path, {"both": contigs["both"]}, [], "b")
    sheet = tmp_path / "sheet.csv"
    sheet.write_text("sample,fastq_1,fastq_2\na,a_1.fq,a_2.fq\nb,b_1.fq,b_2.fq\n")
    gpf.germline(tmp_path / "ref.fa", samplesheet=sheet, output=tmp_path / "out").run(client)
    rows = [line.split() for line in (tmp_path / "out/callable.bed").read_text().splitlines()]
    assert {contig for contig, *_ in rows} == {"both"}
    assert any(int(start) < 500 and int(end) > 1500 for _, start, end in rows)


def test_joining_invents_no_de_novo_variant_in_a_repeat(client, files, results, tmp_path):
    """A child's record of the father's deletion, as longer reads would give it."""
    _, pos, ref, alt = next(v for v in VARIANTS if v.contig == "unit_lost").record(CONTIGS)
    (child := tmp_path / "child.g.vcf").write_text(
        "##fileformat=VCFv4.2\n#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT child\n"
        f"unit_lost {pos} . {ref} {alt},<NON_REF> 500 . DP=30 GT:AD:DP:PL"
        " 0/1:15,15,0:30:500,0,500,545,545,999\n".replace(" ", "\t")
    )
    joined = tmp_path / "joined.vcf"
    gpf.genotype(files[0], [child, results / "person.g.vcf.gz"], joined).run(client)
    assert genotypes(joined)["unit_lost", pos - 1][1] == [[alt, ref], [None, None]]


@given(st.text("ACGT", min_size=1, max_size=40), st.integers(2, 5), st.integers(0, 99))
def test_a_tandem_repeat_lies_within_one_that_is_found(unit, copies, seed):
    flanks = genome(seed, left=50, right=50)
    tract = unit * max(copies, 2 + tandem_repeats.SEED // len(unit))
    made = Genome.of(flanks["left"].decode() + tract + flanks["right"].decode())
    starts, ends = tandem_repeats.flanked_repeats(made.bases, made.starts, made.lengths)
    assert ((starts <= 50 - tandem_repeats.FLANK) & (ends >= 50 + len(tract))).any()
    assert (starts[1:] >= ends[:-1]).all()
