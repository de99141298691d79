"""A pedigree in `run`, `call` and `genotype`."""

from urllib.parse import unquote

import pytest

import gpfdask as gpf
from gpfdask.workflows import simulation
from tests.caller.people import genome, records, sequence, snp
from tests.support import cli, copy_reference, shared, tool, vcf_records

PLAIN = genome(seed=3, c=16_000)["c"]
# Few reads span the repeat around 13,000.
CONTIGS = {"c": PLAIN[:12_942] + PLAIN[12_942:13_000] * 2 + PLAIN[13_058:]}
CHILD = "the kid; 1,2=50%"
# The father's, the mother's and the child's copies. The child's first is the father's.
BY_FATHER, BY_MOTHER, BY_EITHER, NEW = "10 00 10", "00 10 01", "10 01 10", "00 00 01"
PLANTED = {1000: BY_MOTHER, 2500: BY_FATHER, 4000: BY_EITHER}
PLANTED |= dict.fromkeys(range(6000, 9000, 150), BY_EITHER) | {9000: BY_FATHER, 9100: NEW}
PLANTED |= {11_000: BY_EITHER, 11_100: BY_EITHER, 13_000: NEW, 14_500: "10 10 11"}


@pytest.fixture(scope="module")
def folder(client, tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("trio"), ["sample,fastq_1,fastq_2"]
    for number in range(3):
        copies = {pos: tuple(map(int, own.split()[number])) for pos, own in PLANTED.items()}
        variants = [snp(CONTIGS, "c", pos, own) for pos, own in copies.items()]
        sequence(folder, CONTIGS, variants, str(number), number)
        rows.append(f"p{number},{number}_1.fq,{number}_2.fq")
    (folder / "sheet.csv").write_text("\n".join(rows))
    (folder / "trio.ped").write_text("f p0 0 0 1 1\nf p1 0 0 2 1\nf p2 p0 p1 2 2")
    options = {"samplesheet": folder / "sheet.csv", "pedigree": folder / "trio.ped", "keep": "bam"}
    gpf.germline(folder / "ref.fa", output=folder, gvcf=True, skip="quality", **options).run(client)
    return folder


def joined(client, folder, name, **options):
    gvcfs = [folder / f"p{number}.g.vcf.gz" for number in range(3)]
    options = {"pedigree": folder / "trio.ped", "gvcfs": gvcfs} | options
    gpf.genotype(folder / "ref.fa", output=folder / name, **options).run(client)
    return folder / name


@pytest.fixture(scope="module", params=["called jointly", "from gVCFs"])
def calls(request, client, folder):
    is_joint = request.param == "called jointly"
    path = folder / "variants.vcf.gz" if is_joint else joined(client, folder, "whole.vcf")
    return {pos: record for (_, pos), record in records(path).items()}


def test_de_novo_variants_and_modes_are_in_info(calls):
    new = {pos: record.info for pos, record in calls.items() if "DENOVO" in record.info}
    assert {pos: info["DENOVO"] for pos, info in new.items()} == {9100: ("p2",), 13_000: ("p2",)}
    assert all(30 <= info["DENOVO_Q"][0] <= 99 for info in new.values())
    assert {pos: x.info["INHERITANCE"] for pos, x in calls.items() if "INHERITANCE" in x.info} == {
        **dict.fromkeys(new, ("de_novo:p2", "dominant:p2")),
        14_500: ("recessive:p2",),
    }


def test_a_parents_block_in_the_repeat_is_sure_only_of_snps(folder):
    gvcfs = (records(folder / f"p{number}.g.vcf.gz").values() for number in range(2))
    blocks = [x.samples[0] for own in gvcfs for x in own if x.start <= 13_000 < x.stop]
    assert any(block["GQ"] < 20 <= block["SNP_GQ"] for block in blocks)


def test_a_child_is_paternal_then_maternal_as_far_as_parents_and_reads_tell(calls):
    child = {pos: record.samples["p2"] for pos, record in calls.items()}
    assert {pos: own["GT"] for pos, own in child.items() if own.get("PS") == 1} == {
        pos: tuple(map(int, own[-2:]))
        for pos, own in PLANTED.items()
        if pos < 10_000 and pos != 4000
    }
    assert [child[pos]["PS"] for pos in (11_000, 11_100)] == [11_001] * 2
    assert not child[4000].phased and not child[13_000].phased
    assert calls[9000].samples["p0"]["PS"] == 6001


def test_the_records_are_the_same_for_any_partition_length(client, folder):
    whole = vcf_records(joined(client, folder, "one.vcf"))
    assert vcf_records(joined(client, folder, "cut.vcf", partition_length=1000)) == whole


def test_a_name_that_info_cannot_hold_is_encoded(client, folder):
    text = tool("bcftools", "view", folder / "p2.g.vcf.gz").replace("\tp2\n", f"\t{CHILD}\n")
    (renamed := folder / "renamed.g.vcf").write_text(text)
    (pedigree := folder / "odd.ped").write_text(f"f\t{CHILD}\tp0\tp1\t2\t2\n")
    gvcfs = [renamed, folder / "p1.g.vcf.gz", folder / "p0.g.vcf.gz"]
    path = joined(client, folder, "odd.vcf", gvcfs=gvcfs, pedigree=pedigree)
    names = tool("bcftools", "query", "-i", 'DENOVO!="."', "-f", "%DENOVO\n", path).split()
    assert list(map(unquote, names)) == [CHILD] * 2


def joined_trio(client, folder, places, **people):
    """A pipeline that has joined gVCFs of these genotypes. The phased ones are one set."""
    reference = simulation.write_fasta(folder / "ref.fa", {"c": b"A" * 3000})
    for name, genotypes in people.items():
        lines = ["##fileformat=VCFv4.2", f"#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT {name}"]
        for pos, own in zip(places, genotypes.split(), strict=True):
            evidence = "30,0,0:0,99,99,99,99,99" if own == "0/0" else "15,15,0:99,0,99,99,99,99"
            lines.append(f"c {pos} . A C,<NON_REF> 99 . . GT:AD:PL:PS {own}:{evidence}:{places[0]}")
        (folder / name).write_text("\n".join(lines).replace(" ", "\t"))
    (pedigree := folder / "trio.ped").write_text("f kid dad mum 1")
    gvcfs = [folder / name for name in people]
    pipeline = gpf.genotype(reference, gvcfs, pedigree=pedigree, partition_length=1000)
    pipeline.run(client)
    return pipeline


def test_a_set_whose_reads_contradict_the_parents_keeps_only_what_those_tell(client, tmp_path):
    people = {"dad": "0/1 0/1 0/0", "mum": "0/0 0/1 0/1", "kid": "0|1 0|1 0|1"}
    pipeline = joined_trio(client, tmp_path, (900, 1100, 1300), **people)
    with client.as_current():
        assert pipeline["variants"].to_pandas()["kid.GT"].tolist() == ["1|0", "0/1", "0|1"]


@pytest.mark.parametrize("count", [19, 20])
def test_many_de_novo_variants_are_counted_and_doubted(client, tmp_path, count):
    people = {"dad": "0/0 " * count, "mum": "0/0 " * count, "kid": "0/1 " * count}
    record = joined_trio(client, tmp_path, range(100, 100 * count + 1, 100), **people).record
    assert record.counts["family"]["de_novo"] == {"kid": count}
    assert any("Are the parents right?" in note for note in record.notes) == (count == 20)


@pytest.mark.full
def test_the_command_call_takes_a_pedigree_with_or_without_phase(folder):
    bams = (folder / f"p{number}.bam" for number in range(3))
    call = "call", "-r", "ref.fa", *bams, "--pedigree", "trio.ped", "--cores", 1, "-o", "a.vcf"
    cli(*call, "--partition-length", 4000, cwd=folder)
    assert vcf_records(folder / "a.vcf") == vcf_records(folder / "variants.vcf.gz")
    cli(*call, "--skip", "phase", cwd=folder)
    text = "".join(vcf_records(folder / "a.vcf"))
    assert "|" not in text and text.count("DENOVO=p2") == 2


def test_the_demo_trio_has_its_causes_across_partitions(client, tmp_path):
    trio = gpf.DemoTrio.simulate(tmp_path)
    options = {"genes": trio.genes, "annotate": f"{trio.population}:pop_AF=AF", "output": tmp_path}
    options |= {"skip": ["quality", "structural"], "partition_length": 16_000}
    pipeline = gpf.germline(
        trio.reference, samplesheet=trio.samplesheet, pedigree=trio.pedigree, **options
    )
    assert pipeline.run(client).plan.shuffles == 1
    with client.as_current():
        calls = pipeline["variants"].to_pandas()
        rare, from_file = (
            gpf.family_candidates(source, trio.pedigree, where=lambda v: v.pop_AF.fillna(0) < 0.01)
            for source in (pipeline["variants"], tmp_path / "variants.vcf.gz")
        )
    paired = calls.gene[calls.INHERITANCE.str.contains("compound_heterozygous:child", na=False)]
    assert paired.tolist() == ["GENE1", "GENE1", "GENE4", "GENE4"]
    assert rare[["mode", "gene", "consequence"]].to_numpy().tolist() == [
        ["de_novo", "GENE2", "stop_gained"],
        ["dominant", "GENE2", "stop_gained"],
        ["compound_heterozygous", "GENE4", "stop_gained"],
        ["compound_heterozygous", "GENE4", "frameshift"],
    ]
    assert from_file[["mode", "pos"]].equals(rare[["mode", "pos"]])


def test_the_real_trio_has_no_de_novo_variant(client, tmp_path):
    data, names = shared("data/real/trio"), ("NA12877", "NA12878", "NA12882")
    reference, pedigree = copy_reference("data/real/trio/ref.fa", tmp_path), data / "trio.ped"
    rows = "".join(f"{name},{data / name}_1.fq.gz,{data / name}_2.fq.gz\n" for name in names)
    (sheet := tmp_path / "sheet.csv").write_text(f"sample,fastq_1,fastq_2\n{rows}")
    options = {"samplesheet": sheet, "gvcf": True, "skip": ["quality", "structural"]}
    pipelines = [gpf.germline(reference, pedigree=pedigree, output=tmp_path, **options)]
    pipelines[0].run(client)
    for pattern in (f"{tmp_path}/{{}}.g.vcf.gz", f"{data}/{{}}.gatk.g.vcf.gz"):
        pipelines.append(
            gpf.genotype(reference, list(map(pattern.format, names)), pedigree=pedigree)
        )
        pipelines[-1].run(client)
    for pipeline in pipelines:
        with client.as_current():
            calls = pipeline["variants"].to_pandas()
        assert calls.DENOVO.isna().all() and (calls["NA12882.PS"] == 1).any()
        assert not [note for note in pipeline.record.notes if "parent" in note]
