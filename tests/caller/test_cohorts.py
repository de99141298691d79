"""Families, gVCFs, and joining them."""

import itertools
import re

import numpy as np
import pysam
import pytest

import gpfdask as gpf
from gpfdask.caller.joint_genotyping import partitions
from gpfdask.clusters.memory import Budget
from gpfdask.formats import text, vcf_text
from gpfdask.workflows import simulation
from tests.caller.people import genotypes, records, sequence
from tests.support import copy_reference, shared, tool, vcf_records

TRIO = "NA12877", "NA12878", "NA12882"


def run_family(client, reference, rows, output, **settings):
    sheet = output.with_suffix(".csv")
    sheet.write_text("sample,fastq_1,fastq_2\n" + "".join("{},{},{}\n".format(*r) for r in rows))
    gpf.germline(reference, samplesheet=sheet, gvcf=True, output=output, **settings).run(client)
    return reference, output, [output / f"{name}.g.vcf.gz" for name, *_ in rows]


def run_trio(client, folder, **settings):
    data = shared("data/real/trio")
    rows = [(name, data / f"{name}_1.fq.gz", data / f"{name}_2.fq.gz") for name in TRIO]
    reference = copy_reference("data/real/trio/ref.fa", folder)
    known = data / "known.vcf.gz"
    return run_family(client, reference, rows, folder / "out", known_sites=known, **settings)


@pytest.fixture(scope="module")
def trio(client, tmp_path_factory):
    return run_trio(client, tmp_path_factory.mktemp("trio"))


@pytest.fixture(scope="module")
def family(client, tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("family"), np.random.default_rng(5)
    contigs = simulation.random_genome(rng, {"a": 50_000, "b": 20_000})
    variants = simulation.random_variants(rng, contigs, spacing=100)
    mother, father = (
        [variant._replace(genotype=tuple(rng.integers(0, 2, 2))) for variant in variants]
        for _ in range(2)
    )
    people = {"father": father, "mother": mother, "son": simulation.child_of(mother, father)}
    rows = [
        (name, *sequence(folder, contigs, own, name, seed)[1:])
        for seed, (name, own) in enumerate(people.items())
    ]
    return run_family(client, folder / "ref.fa", rows, folder / "out")


@pytest.fixture(params=["trio", "family"])
def cohort(request):
    return request.getfixturevalue(request.param)


def test_there_is_no_mendelian_error(cohort):
    calls = genotypes(cohort[1] / "variants.vcf.gz")
    assert len(calls) > 30
    for place, (_, (father, mother, son)) in calls.items():
        assert son in map(sorted, itertools.product(father, mother)), place


def test_a_gvcf_covers_every_base_once(cohort):
    for path in cohort[2]:
        with pysam.VariantFile(str(path)) as file:
            covered = {name: np.zeros(c.length, int) for name, c in file.header.contigs.items()}
            for record in file:
                covered[record.contig][record.start : record.stop] += 1
        assert all((counts == 1).all() for counts in covered.values())


def test_a_gvcf_passes_through_bcftools(family):
    reference, _, (path, *_) = family
    lines = tool("bcftools", "convert", "--gvcf2vcf", "-f", reference, path).splitlines()
    assert len([line for line in lines if not line.startswith("#")]) > 69_000


def test_gvcfs_and_joint_calls_are_the_same_for_any_partition_length(client, trio, tmp_path):
    _, output, gvcfs = run_trio(client, tmp_path, partition_length=1000)
    assert list(map(vcf_records, gvcfs)) == list(map(vcf_records, trio[2]))
    assert vcf_records(output / "variants.vcf.gz") == vcf_records(trio[1] / "variants.vcf.gz")


def test_blocks_are_sure_only_where_reads_are(trio):
    blocks = [r.samples[0] for r in records(trio[2][0]).values() if r.alts == ("<NON_REF>",)]
    assert all(block["GQ"] <= 3.1 * block["MIN_DP"] for block in blocks)
    assert {0, 60} <= {min(block["GQ"], 60) for block in blocks}


def test_joining_gives_the_genotypes_of_joint_calling(client, cohort, tmp_path):
    reference, output, gvcfs = cohort
    gpf.genotype(reference, gvcfs, tmp_path / "a.vcf.gz").run(client)
    joined, joint = genotypes(tmp_path / "a.vcf.gz"), genotypes(output / "variants.vcf.gz")
    assert np.mean([joined.get(place) == joint.get(place) for place in joined | joint]) >= 0.99
    gpf.genotype(reference, gvcfs, tmp_path / "b.vcf.gz", partition_length=1000).run(client)
    assert vcf_records(tmp_path / "a.vcf.gz") == vcf_records(tmp_path / "b.vcf.gz")


def test_bcf_and_other_contig_names_join_alike(client, family, tmp_path, caplog):
    reference, _, gvcfs = family
    (tmp_path / "names").write_text("a\tchra\nb\tchrb\n")
    renaming = "--rename-chrs", tmp_path / "names"
    tool("bcftools", "annotate", *renaming, "-Ob", "-o", tmp_path / "father.bcf", gvcfs[0])
    caplog.set_level("WARNING")
    for name, first in {"plain.vcf": gvcfs[0], "mixed.vcf": tmp_path / "father.bcf"}.items():
        gpf.genotype(reference, [first, gvcfs[1]], tmp_path / name).run(client)
    assert vcf_records(tmp_path / "mixed.vcf") == vcf_records(tmp_path / "plain.vcf") != []
    assert "'chra' as 'a'" in caplog.text


def test_gatks_gvcfs_give_gatks_joint_genotypes(client, tmp_path):
    reference = copy_reference("data/vectors/haplotype_caller/ref.fa", tmp_path)
    data = shared("data/vectors/haplotype_caller")
    gpf.genotype(reference, sorted(data.glob("*.g.vcf.gz")), tmp_path / "joint.vcf").run(client)
    assert genotypes(tmp_path / "joint.vcf") == genotypes(data / "joint.expected.vcf")
    expected = records(data / "joint.expected.vcf")
    for place, ours in records(tmp_path / "joint.vcf").items():
        for key in ("AC", "AN", "DP", "MQ", "FS", "SOR", "ReadPosRankSum"):
            assert ours.info.get(key) == pytest.approx(expected[place].info.get(key), abs=0.01)
        for name, key in itertools.product(ours.samples, ("AD", "DP", "GQ", "PL")):
            assert ours.samples[name][key] == expected[place].samples[name][key]


HEADER = "##fileformat=VCFv4.2\n#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT {}\n"
BLOCK = "c 1 . G <NON_REF> . . END=12 GT:DP:GQ:MIN_DP:PL 0/0:30:60:28:0,60,900\n"
DELETION = "c 2 . ATTC A,<NON_REF> 500 . DP=30 GT:AD:DP:PL 0/1:15,15,0:30:500,0,500,545,545,999\n"
SNP = "c {} . {} G,<NON_REF> 900 . DP=30 GT:AD:DP:PL 1/1:0,30,0:30:900,90,0,900,90,900\n"


def join(client, folder, **bodies):
    (folder / "ref.fa").write_text(">c\nGATTCAGGCATC\n")
    for name, body in bodies.items():
        (folder / f"{name}.g.vcf").write_text((HEADER.format(name) + body).replace(" ", "\t"))
    paths = [folder / f"{name}.g.vcf" for name in bodies]
    gpf.genotype(folder / "ref.fa", paths, folder / "joint.vcf").run(client)
    return genotypes(folder / "joint.vcf")


def test_alleles_are_merged_and_deletions_give_stars(client, tmp_path):
    found = join(
        client, tmp_path, a=DELETION, b=SNP.format(2, "A") + SNP.format(4, "T"), c=BLOCK, d=""
    )
    assert found == {
        ("c", 1): ("ATTC", [["A", "ATTC"], ["GTTC", "GTTC"], ["ATTC", "ATTC"], [None]]),
        ("c", 3): ("T", [["*", "T"], ["G", "G"], ["T", "T"], [None]]),
    }


@pytest.mark.parametrize("pl", ["0,0,0", "0,0,0,0,0,0"], ids=["haploid", "diploid"])
def test_a_lone_dot_is_no_call_of_either_ploidy(client, tmp_path, pl):
    unsure = f"c 2 . A G,<NON_REF> 0 . DP=0 GT:AD:DP:PL .:0,0,0:0:{pl}\n"
    found = join(client, tmp_path, a=unsure, b=SNP.format(2, "A"))
    assert found == {("c", 1): ("A", [[None] * (len(pl.split(",")) // 3), ["G", "G"]])}


@pytest.mark.parametrize(
    ("column", "called", "gq"),
    [("0/0:30:40", ["A", "A"], 40), ("0:30:20", ["A"], 20), ("0/0:0:0", [None, None], 0)],
)
def test_a_reblocked_gvcf_has_only_gq_in_its_blocks(client, tmp_path, column, called, gq):
    block = f"c 1 . G <NON_REF> . . END=3 GT:DP:GQ {column}\n"
    found = join(client, tmp_path, a=block + SNP.format(4, "T"), b=SNP.format(2, "A"))
    assert found["c", 1] == ("A", [called, ["G", "G"]])
    assert records(tmp_path / "joint.vcf")["c", 1].samples["a"]["GQ"] == gq


@pytest.mark.parametrize(("alt", "carriers", "gq"), [("G", 90, 50), ("G", 15, 15), ("AC", 90, 3)])
def test_a_block_in_a_repeat_rules_out_only_snps(client, tmp_path, alt, carriers, gq):
    block = "c 1 . G <NON_REF> . . END=12 GT:DP:GQ:PL:SNP_GQ 0/0:30:3:0,3,45:50\n"
    variant = f"c 2 . A {alt},<NON_REF> 900 . . GT:GQ:PL 1/1:{carriers}:900,{carriers},0,900,90,900"
    join(client, tmp_path, a=block, b=variant)
    assert records(tmp_path / "joint.vcf")["c", 1].samples["a"]["GQ"] == gq


@pytest.mark.parametrize("info", ["RAW_MQandDP=27000,30", "RAW_MQ=27000.00", "MQ=30.00"])
def test_mq_is_read_as_each_caller_writes_it(client, tmp_path, info):
    join(client, tmp_path, a=SNP.format(2, "A").replace("DP=30", f"DP=30;{info}"), b=BLOCK)
    assert records(tmp_path / "joint.vcf")["c", 1].info["MQ"] == 30


@pytest.mark.parametrize(("astray", "verdict"), [(20, "PASS"), (21, "AlleleBalance")])
def test_an_indel_among_many_reads_of_other_lengths_is_stutter(client, tmp_path, astray, verdict):
    line = "c 2 . A AC,ACC,<NON_REF> 900 . . GT:AD:PL {}\n".format
    spread = line(f"0/1:40,40,{astray},0:500,0,500,400,600,900,900,900,900,900")
    clean = line("0/2:40,0,40,0:500,600,900,0,600,500,900,900,900,900")
    join(client, tmp_path, a=spread, b=spread, c=clean)
    assert list(records(tmp_path / "joint.vcf")["c", 1].filter) == [verdict]


@pytest.mark.parametrize(
    ("info", "verdict"),
    [("CLUSTER=0", "PASS"), ("CLUSTER=1", "AlleleBalance"), (".", "AlleleBalance")],
)
def test_a_phased_site_is_clustered_unless_its_gvcf_says_not(client, tmp_path, info, verdict):
    line = f"c 4 . T G,<NON_REF> 99 . {info} GT:AD:DP:PL:PS 0|1:24,6,0:30:130,0,800,200,820,999:4\n"
    join(client, tmp_path, a=line)
    assert list(records(tmp_path / "joint.vcf")["c", 3].filter) == [verdict]


@pytest.mark.parametrize("info", ["BOUNDED", "DP=9;BOUNDED;CLUSTER=0", "UNBOUNDED", "."])
def test_a_site_is_bounded_if_it_is_in_one_gvcf(client, tmp_path, info):
    line = f"c 4 . T G,<NON_REF> 99 . {info} GT:AD:DP:PL 0/1:15,15,0:30:130,0,800,200,820,999\n"
    join(client, tmp_path, a=SNP.format(2, "A") + SNP.format(4, "T"), b=line)
    flags = [record.info["BOUNDED"] for record in records(tmp_path / "joint.vcf").values()]
    assert flags == [False, "BOUNDED" in info.split(";")]


def test_a_block_does_not_hide_its_samples_variant(client, tmp_path):
    under = "c 4 . T <NON_REF> . . . GT:AD:DP:GQ:PL 0/0:15,15:30:0:0,0,400\n"
    over = BLOCK.replace("c 1 . G", "c 4 . T")
    found = join(client, tmp_path, a=DELETION + under, b=SNP.format(4, "T") + over)
    assert found["c", 3] == ("T", [["*", "T"], ["G", "G"]])


@pytest.mark.parametrize(
    ("other", "called", "ad"),
    [("AC", ["*", "*"], (0, 0, 30)), ("ATTCTTC", ["*", "T"], (14, 0, 16))],
)
def test_both_alleles_of_an_earlier_record_count(client, tmp_path, other, called, ad):
    pl = f"999,{'450,400' if 'T' in called else '400,450'},500,0,480,999,500,550,999"
    two = f"c 2 . ATTC A,{other},<NON_REF> 900 . DP=30 GT:AD:DP:PL 1/2:0,16,14,0:30:{pl}\n"
    assert join(client, tmp_path, a=two, b=SNP.format(4, "T"))["c", 3][1][0] == called
    assert records(tmp_path / "joint.vcf")["c", 3].samples["a"]["AD"] == ad


@pytest.mark.parametrize(
    ("alt", "pl", "called"),
    [
        ("CTG", "500,0,500,545,545,999", ["*", "T"]),
        ("CTA", "900,90,0,900,90,900", ["*", "*"]),
        ("CA", "500,0,500,545,545,999", ["*", "T"]),
        ("CGT", "900,90,0,900,90,900", ["T", "T"]),
    ],
    ids=["the same base", "another base", "with a deletion", "that base unchanged"],
)
def test_an_mnp_covers_the_bases_that_it_changes(client, tmp_path, alt, pl, called):
    mnp = f"c 2 . ATT {alt},<NON_REF> 500 . DP=30 GT:AD:DP:PL 0/1:15,15,0:30:{pl}\n"
    found = join(client, tmp_path, a=mnp, b=SNP.format(4, "T"))
    assert found["c", 3] == ("T", [called, ["G", "G"]])


def test_two_records_at_one_position_are_refused_across_chunks(client, tmp_path, monkeypatch):
    for module, name in ((text, "BLOCK"), (text, "PIECE"), (vcf_text, "CHUNK_BYTES")):
        monkeypatch.setattr(module, name, 10)
    with pytest.raises(gpf.InputError, match=r"b\.g\.vcf, line 4: line 3 has other alleles"):
        join(client, tmp_path, a=DELETION + DELETION, b=SNP.format(2, "A") + DELETION)


@pytest.mark.parametrize("has_variants", [False, True], ids=["blocks", "rare variants"])
def test_partitions_of_a_panel_fit_in_memory(client, tmp_path, monkeypatch, has_variants):
    """Each sample has other positions, so each variant is a site with a genotype for all."""
    (tmp_path / "ref.fa").write_text(">c\n" + "A" * 200_000)
    samples, each, room = 40, 50, 1_000_000 if has_variants else 500_000
    line = SNP.format("{0}", "A") if has_variants else BLOCK.replace("1 . G", "{0} . A")
    paths = [tmp_path / f"{number}.g.vcf" for number in range(samples)]
    for number, path in enumerate(paths):
        places = range(100_000 + number, 100_000 + samples * each, samples)
        body = "".join(line.replace("END=12", "END={0}").format(pos) for pos in places)
        path.write_text((HEADER.format(number) + body).replace(" ", "\t"))
    monkeypatch.setattr(Budget, "for_a_task", room)
    record = gpf.genotype(tmp_path / "ref.fa", paths, tmp_path / "joint.vcf").run(client)
    assert len(vcf_records(tmp_path / "joint.vcf")) == samples * each * has_variants
    held = np.diff([*record.tables["gvcf_partitions"].start.clip(100_000, 102_000), 102_000])
    size = partitions.BYTES_PER_TEXT_BYTE * len(line)
    size += partitions.BYTES_PER_GENOTYPE * samples * has_variants
    assert room / 3 < held.max() * size < room


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (b"\ta\n", b"\tM\xfcller\n", "not UTF-8"),
        (b"#CHROM", b'##FILTER=<ID=RefCall,Description="">\n#CHROM', "DeepVariant"),
    ],
)
def test_a_header_that_would_mislead_is_refused(client, tmp_path, old, new, cause):
    join(client, tmp_path, a=DELETION)
    path = tmp_path / "a.g.vcf"
    path.write_bytes(path.read_bytes().replace(old, new))
    with pytest.raises(gpf.InputError, match=rf"a\.g\.vcf: .*{cause}"):
        gpf.genotype(tmp_path / "ref.fa", [path], tmp_path / "other.vcf").run(client)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (DELETION.replace(",<NON_REF>", ""), "not a gVCF"),
        (DELETION.replace(",999", ""), "PL does not fit"),
        ("c 2 . A G,<NON_REF> . PASS DP=900 GT:SQ:AD 1/1:98.1:0,900,0\n", "without PL"),
        (SNP.format(2, "A") + DELETION, "other alleles at this position"),
        (DELETION.replace("ATTC", "CTTC"), "REF differs"),
        (BLOCK.replace("END=12", "END=13"), "outside its contig"),
        (BLOCK.replace("c 1", "d 1"), "no such contig"),
        (BLOCK.replace(":28:", ":many:"), "many"),
    ],
)
def test_a_bad_gvcf_is_refused_with_its_place(client, tmp_path, body, cause):
    with pytest.raises(gpf.InputError, match=rf"a\.g\.vcf, .*line \d.*{re.escape(cause)}"):
        join(client, tmp_path, a=body)
    assert not (tmp_path / "joint.vcf").exists()


def test_gvcfs_of_samples_that_share_a_file_are_those_of_each_alone(client, tmp_path):
    rng = np.random.default_rng(1)
    contigs = simulation.random_genome(rng, {"a": 6000})
    variants, bams = simulation.random_variants(rng, contigs, spacing=200), []
    for seed, name in enumerate("xy"):
        reference, *fastq = sequence(tmp_path, contigs, variants[seed::2], name, seed)
        bams.append(tmp_path / f"{name}.bam")
        gpf.align(reference, *fastq, output=bams[-1], sample=name).run(client)
    gpf.call(reference, bams[1], tmp_path / "alone.g.vcf", gvcf=True).run(client)

    def run(count):
        pipeline, reads = gpf.Pipeline(), gpf.SAMBundle.defined("xy", gpf.FileLoader.load_sam(bams))
        parts = pipeline.add_process(gpf.ReadRepartitioner("partition", reads)).output
        gvcfs = [gpf.VCFBundle(f"gvcf {number}") for number in range(count)]
        pipeline.add_process(
            gpf.HaplotypeCallerProcess("call", reference, reads, parts, gvcfs=gvcfs)
        )
        pipeline.add_process(gpf.VCFWriterProcess("write", gvcfs[1], tmp_path / "y.g.vcf"))
        pipeline.run(client)

    run(2)
    assert vcf_records(tmp_path / "y.g.vcf") == vcf_records(tmp_path / "alone.g.vcf")
    with pytest.raises(gpf.InputError, match="3 are asked for, and the reads are of 2"):
        run(3)
