"""Tumours, against their normals and alone."""

import gzip

import numpy as np
import pysam
import pytest

import gpfdask as gpf
from gpfdask.caller.somatic.matching import OwnAlleles, foreign_share
from gpfdask.workflows import simulation
from gpfdask_widgets import ResultsView
from gpfdask_widgets.report import report
from tests.caller.assays import changed, reads, write_sam
from tests.caller.molecules import other_base, pairs, passing
from tests.caller.people import genome, records
from tests.support import ROOT, vcf_records

with pytest.MonkeyPatch.context() as patch:
    patch.syspath_prepend(ROOT / "benchmarks")
    from somatic_sample import Library, Patient

CONTIGS = genome(5, chr1=14_000)
BASES = CONTIGS["chr1"]
HOMOZYGOUS, HETEROZYGOUS = range(400, 6400, 200), range(6500, 8500, 200)
PERSON = dict.fromkeys(HOMOZYGOUS, 1.0) | dict.fromkeys(HETEROZYGOUS, 0.5)
STRANGERS_OWN = range(12_000, 13_500, 300)
STRANGER = dict(zip(HOMOZYGOUS, [1.0, 0.5, 1.0, 0.5, 1.0, 0.0] * 5, strict=True))
STRANGER |= dict.fromkeys([*STRANGERS_OWN, *HETEROZYGOUS[:8]], 1.0)
MNV, PARALOG, ARTIFACT, RELAPSE = (10_000, 10_001), (10_500, 10_512, 10_524), 11_000, 11_500
MUTATIONS = {9000: 0.4, 9500: 0.2, MNV: 0.3}
LOST = dict(zip(HETEROZYGOUS, [0.92, 0.08] * 5, strict=True))
TUMOUR = PERSON | LOST | MUTATIONS | {PARALOG: 0.15, ARTIFACT: 0.12}


def mixed(*parts):
    """The shares in a mixture of samples, each given after its part."""
    places = {place for _, shares in parts for place in shares}
    ordered = sorted(places, key=str)
    return {pos: sum(part * own.get(pos, 0) for part, own in parts) for pos in ordered}


SAMPLES = {
    "normal": (60, mixed((0.95, PERSON), (0.05, PERSON | MUTATIONS)) | {ARTIFACT: 0.12}),
    "tumour": (120, TUMOUR),
    "relapse": (60, PERSON | {9000: 0.06, RELAPSE: 0.3}),
    "stranger": (40, STRANGER),
    "contaminated": (250, mixed((0.96, PERSON | MUTATIONS), (0.04, STRANGER))),
    "mixed": (80, mixed((0.8, PERSON | {9000: 0.7}), (0.2, STRANGER))),
}


@pytest.fixture(scope="module")
def run(tmp_path_factory, client):
    """Run a sheet, whose rows are patient, status and sample."""
    folder = tmp_path_factory.mktemp("tumours")
    for seed, (name, (depth, shares)) in enumerate(SAMPLES.items()):
        write_sam(folder, CONTIGS, pairs("chr1", BASES, depth, shares, seed), name)

    def run(*rows, fuse=True, **settings):
        lines = [f"{row},{row.rpartition(',')[2]}.sam" for row in rows]
        (sheet := folder / "sheet.csv").write_text("\n".join(["patient,status,sample,bam", *lines]))
        output = tmp_path_factory.mktemp("out")
        pipeline = gpf.germline(folder / "ref.fa", samplesheet=sheet, output=output, **settings)
        pipeline.run(client, fuse=fuse)
        return pipeline, output

    return run


def filters(folder):
    return {pos: ";".join(r.filter) for (_, pos), r in records(folder / "somatic.vcf.gz").items()}


def verdicts(pipeline):
    return pipeline.record.tables["qc"].set_index("sample")


def write_sites(path, rows):
    """Rows of a position from 0, the steps to each ALT, and INFO; on a contig without 'chr'."""
    lines = ["##fileformat=VCFv4.2", "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO"]
    for pos, steps, info in sorted(rows):
        alts = ",".join(other_base(BASES, pos, step) for step in steps)
        lines.append(f"1\t{pos + 1}\t.\t{chr(BASES[pos])}\t{alts}\t.\t.\t{info}")
    path.write_bytes(gzip.compress("\n".join([*lines, ""]).encode()))
    return path


PATIENT = "p,0,normal", "p,1,tumour", "p,1,relapse", "q,0,stranger"


@pytest.fixture(scope="module")
def patient(run):
    return run(*PATIENT)


def test_mutations_pass_and_their_rivals_are_named(patient):
    assert filters(patient[1]) == {
        **dict.fromkeys([9000, 9500, MNV[0], RELAPSE], "PASS"),
        **dict.fromkeys(PARALOG, "ForeignReads"),
        ARTIFACT: "NormalArtifact",
    }


def test_each_tumour_has_its_own_genotype_and_fraction(patient):
    found = {pos: record for (_, pos), record in records(patient[1] / "somatic.vcf.gz").items()}
    assert list(found[9000].samples) == ["normal", "tumour", "relapse"]
    genotypes = {
        pos: [sum(x["GT"]) for x in found[pos].samples.values()] for pos in (9000, RELAPSE)
    }
    assert genotypes == {9000: [0, 1, 1], RELAPSE: [0, 0, 1]}
    call = found[9000].samples["tumour"]
    assert call["AF"][0] == pytest.approx(call["AD"][1] / call["DP"], abs=0.04)
    assert call["AF"][0] == pytest.approx(0.4, abs=0.1)
    assert found[MNV[0]].alts == ("".join(other_base(BASES, pos) for pos in MNV),)


def test_the_record_has_the_fractions_and_the_spectrum(patient):
    pipeline, folder = patient
    tables = gpf.RunRecord.load(folder).tables
    assert tables["tumour_fractions"].groupby("sample").substitutions.sum()["tumour"] == 3
    spectrum = tables["substitution_spectrum"].query("sample == 'relapse'")
    kinds = {"C>T" if BASES[pos] in b"CG" else "T>C" for pos in (9000, RELAPSE)}
    assert len(spectrum) == 96 and set(spectrum.query("mutations > 0").substitution) == kinds
    assert len(pipeline["somatic"].to_pandas()) == len(filters(folder))


def test_normals_are_called_as_without_tumours_and_no_loss_is_contamination(patient, run):
    pipeline, folder = patient
    _, alone = run("p,0,normal", "q,0,stranger")
    assert vcf_records(folder / "variants.vcf.gz") == vcf_records(alone / "variants.vcf.gz")
    tumours = verdicts(pipeline).loc[["tumour", "relapse"]]
    assert (tumours.contamination < 0.005).all() and (tumours.verdict == "pass").all()


def test_the_records_are_the_same_in_any_partitions_and_without_fusion(run, tmp_path):
    known = write_sites(tmp_path / "known.vcf.gz", [(pos, [2], ".") for pos in PERSON])
    pipeline, whole = run(*PATIENT[:2], known_sites=known, keep="bam", keep_original_qualities=True)
    assert any("Tumours are not recalibrated" in note for note in pipeline.record.notes)
    for name, is_changed in ("tumour", False), ("normal", True):
        assert next(pysam.AlignmentFile(whole / f"{name}.bam")).has_tag("OQ") == is_changed
    _, parts = run(*PATIENT[:2], known_sites=known, partition_length=5001, fuse=False)
    assert vcf_records(parts / "somatic.vcf.gz") == vcf_records(whole / "somatic.vcf.gz") != []


def test_a_swap_fails_and_contamination_is_filtered(run):
    pipeline, folder = run("p,0,normal", "p,1,contaminated", "q,0,stranger", "q,1,relapse")
    found, qc = records(folder / "somatic.vcf.gz"), verdicts(pipeline)
    assert {pos for _, pos in passing(found)} == {9000, 9500, MNV[0]}
    assert all("Contamination" in found["chr1", pos].filter for pos in STRANGERS_OWN)
    assert "UnmatchedNormal" in found["chr1", RELAPSE].samples["relapse"]["FT"]
    assert qc.contamination["contaminated"] == pytest.approx(0.04, abs=0.012)
    assert qc.verdict["relapse"] == "fail" and "swapped" in qc.reasons["relapse"]


def test_in_a_much_mixed_tumour_what_may_be_foreign_says_so(run):
    found = passing(records(run("p,0,normal", "p,1,mixed")[1] / "somatic.vcf.gz"))
    flags = {pos: record.info["MAY_BE_FOREIGN"] for (_, pos), record in found.items()}
    assert flags == {9000: False} | dict.fromkeys(STRANGERS_OWN, True)


def test_a_tumour_alone_is_marked_by_the_resource_and_the_panel(run, tmp_path):
    common = [(pos, [1, 2], "AC=1,9000;AF=1e-09,0.3") for pos in PERSON]
    resource = write_sites(tmp_path / "af.vcf.gz", [*common, (9000, [1], "AF=0.3")])
    harmless = (9500, [3], "."), (MNV[1], [2], ".")  # another ALT, and a part of an MNV
    panel = write_sites(tmp_path / "pon.vcf.gz", [(ARTIFACT, [2], "."), *harmless])
    (bed := tmp_path / "targets.bed").write_text("chr1\t6000\t10400\nchr1\t10900\t11100\n")
    settings = {"germline_resource": resource, "panel_of_normals": panel, "intervals": bed}
    _, folder = run("p,1,tumour", **settings)
    assert filters(folder) == {
        **dict.fromkeys([6000, 6200, *HETEROZYGOUS], "Germline"),
        **dict.fromkeys([9000, 9500, MNV[0]], "PASS"),
        ARTIFACT: "PanelOfNormals",
    }
    assert len(records(folder / "somatic.vcf.gz")["chr1", MNV[0]].ref) == len(MNV)
    assert not (folder / "variants.vcf.gz").exists()
    with pytest.raises(gpf.InputError, match="are for tumours, and there is none"):
        run("p,0,normal", **settings)
    with pytest.raises(gpf.InputError, match="all the samples are tumours"):
        run("p,1,tumour", gvcf=True)


def test_the_report_draws_each_tumour(patient):
    page = report(patient[0])
    assert "tumour: fractions" in page and "relapse: spectrum" in page


@pytest.mark.parametrize("sites", [300, 3000])
@pytest.mark.parametrize("level", [0, 0.002, 0.005, 0.01, 0.03])
def test_damage_at_homozygous_sites_is_no_contamination(sites, level):
    rng = np.random.default_rng(0)
    snps = np.arange(sites) << 2 | np.arange(sites) % 4
    normal = OwnAlleles(snps, np.tile([0, 40], (sites, 1)))
    by_context = rng.choice([0, 0.5, 1, 4], sites, p=[0.15, 0.15, 0.55, 0.15])
    damage = np.isin(snps & 3, (1, 2)) * level * by_context + 6e-4
    foreign = 0.03 * rng.choice([0, 0, 0, 0.5, 0.5, 1], sites)
    shares = []
    for rates in (damage, damage + foreign):
        refs = rng.binomial(100, rates)
        shares.append(foreign_share(OwnAlleles(snps, np.column_stack([refs, 100 - refs])), normal))
    assert not shares[0].for_calling and shares[1].share == pytest.approx(0.03, abs=0.01)


def test_damage_in_an_inherited_insertion_is_no_other_insertion(client, tmp_path):
    bases, inserted = (contigs := genome(9, x=3000))["x"], b"CGCGCACG"
    person = bases[:1500] + inserted + bases[1500:]
    mutated = person[:1505] + b"C" + person[1506:]  # no damage gives this one

    def aligned(rows):
        for name, flag, _, pos, *rest in rows:
            before, after = 1501 - pos, pos + 99 - 1508
            if before > 20 < after:
                yield [name, flag, "x", pos, 60, f"{before}M8I{after}M", *rest[2:]]
            elif before >= 100 or after >= 100:
                yield [name, flag, "x", pos - 8 * (after >= 100), *rest]

    damaged = pairs("x", person, 170, {}, 1, damage=0.04) + pairs("x", mutated, 30, {}, 2)
    write_sam(tmp_path, contigs, aligned(damaged), "t")
    write_sam(tmp_path, contigs, aligned(pairs("x", person, 60, {})), "n")
    (sheet := tmp_path / "sheet.csv").write_text("sample,status,bam\nn,0,n.sam\nt,1,t.sam\n")
    skip = ["markdup", "realign", "structural", "quality"]
    pipeline = gpf.germline(tmp_path / "ref.fa", samplesheet=sheet, skip=skip)
    pipeline.run(client)
    found = pipeline["somatic"].to_pandas().query("pos == 1500")
    assert found[["alt", "filter", "t.AD"]].to_numpy().tolist() == [["CCGCGCCCG", "PASS", "0,14"]]


def test_an_allele_that_few_reads_of_the_normal_miss_is_not_passed(client, tmp_path):
    bases = (contigs := genome(7, x=700))["x"]
    verdicts = {}
    for depth in (6, 30):
        write_sam(tmp_path, contigs, reads("x", bases, depth), "n")
        write_sam(tmp_path, contigs, reads("x", bases, 20) + reads("x", changed(bases), 20), "t")
        (sheet := tmp_path / "sheet.csv").write_text("sample,status,bam\nn,0,n.sam\nt,1,t.sam\n")
        pipeline = gpf.germline(tmp_path / "ref.fa", samplesheet=sheet, skip=["markdup", "quality"])
        pipeline.run(client)
        (verdicts[depth],) = pipeline["somatic"].to_pandas()["filter"]
    assert verdicts == {6: "Germline", 30: "PASS"}


@pytest.mark.full
def test_indels_and_duplications_are_found_from_damaged_reads(client, tmp_path):
    bases = simulation.random_genome(np.random.default_rng(0), {"chr1": 110_000})["chr1"]
    person = Patient(bases, spacing=1000)
    reference = simulation.write_fasta(tmp_path / "ref.fa", {"chr1": bases})
    known = simulation.write_vcf(tmp_path / "known.vcf", {"chr1": bases}, person.germline)
    for name, library in {"n": Library(40, 0.05), "t": Library(150, 1, 0.01, 0.005)}.items():
        person.sequence([tmp_path / f"{name}{side}.fq" for side in (1, 2)], library)
    (sheet := tmp_path / "sheet.csv").write_text(
        "sample,status,fastq_1,fastq_2\nn,0,n1.fq,n2.fq\nt,1,t1.fq,t2.fq\n"
    )
    pipeline = gpf.germline(
        reference, samplesheet=sheet, known_sites=known, output=tmp_path / "out"
    )
    notes = " ".join(pipeline.run(client).notes)
    assert all(words in notes for words in ("as in FFPE", "oxidation", "% t, which is allowed"))
    found = passing(records(tmp_path / "out/somatic.vcf.gz"))
    found = {(pos, len(record.alts[0]) - len(record.ref)) for (_, pos), record in found.items()}
    planted = {(one.event.anchor, one.event.growth): one.fraction for one in person.mutations}
    wanted = {key for key, fraction in planted.items() if fraction >= 0.1}
    assert found <= planted.keys() and len(wanted - found) <= 0.03 * len(wanted)
    assert not any(growth for _, growth in wanted - found)


def test_contigs_that_only_one_sample_covers(client, tmp_path):
    contigs = genome(8, a=700, b=700, c=700, chrM=700)
    write_sam(tmp_path, contigs, reads("a", changed(contigs["a"]), 30), "n")
    write_sam(tmp_path, contigs, reads("b", changed(contigs["b"]), 30), "t")
    write_sam(tmp_path, contigs, [[4, "*", 0, 0, "*", "*", 0, 0, "ACGT" * 25, "F" * 100]], "u")
    rows = "sample,status,bam\nn,0,n.sam\nt,1,t.sam\nu,1,u.sam\n"
    (sheet := tmp_path / "sheet.csv").write_text(rows)
    pipeline = gpf.germline(tmp_path / "ref.fa", samplesheet=sheet, partition_length=1000)
    assert "too few SNPs to check" in " ".join(pipeline.run(client).notes)
    assert pipeline["somatic"].to_pandas()["filter"].tolist() == ["Germline"]


@pytest.mark.full
def test_the_demo_pair_has_its_mutations_and_their_reads_are_shown(client, tmp_path):
    pair, output = gpf.DemoPair.simulate(tmp_path), tmp_path / "out"
    settings = {"samplesheet": pair.samplesheet, "genes": pair.genes, "keep": "bam"}
    gpf.germline(pair.reference, output=output, **settings).run(client)
    view = ResultsView(output / "somatic.vcf.gz")
    found = view.selection().dropna(subset="protein_change").set_index("gene")
    assert found.consequence.to_dict() == {"GENE2": "stop_gained", "GENE4": "frameshift"}
    assert found["tumour.AF"].astype(float).tolist() == pytest.approx([0.4, 0.125], abs=0.05)
    view.set("consequence", "stop_gained")
    view.set("pick", 0)
    assert f"ALT T: {found['tumour.AD']['GENE2'].split(',')[1]} reads" in str(view.panel.blocks)


def test_a_complex_indel_is_one_record_and_a_listed_indel_is_found_in_its_repeat(client, tmp_path):
    flanks = genome(9, x=2400)["x"]
    whole, left = b"GATCCTGAGTCAAGCTTACG", b"GTGAGTG"  # lacks 4 and 9 bases, in two gaps
    bases = flanks[:985] + whole + flanks[985:1600] + b"GCACACAT" + flanks[1600:]
    tumour = bases.replace(whole, left).replace(b"GCACACAT", b"GCACAT")
    rng, contigs = np.random.default_rng(0), {"x": bases}
    reference = simulation.write_fasta(tmp_path / "ref.fa", contigs)
    simulation.write_reads(rng, [tmp_path / "1.fq", tmp_path / "2.fq"], {"x": tumour}, [], 40)
    (sheet := tmp_path / "sheet.csv").write_text("sample,status,fastq_1,fastq_2\nt,1,1.fq,2.fq\n")
    (panel := tmp_path / "pon.vcf").write_text(
        "##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n"
        "x\t1625\t.\tACA\tA\t.\t.\t.\n"
    )
    for length in (990, 5000):
        settings = {"panel_of_normals": panel, "partition_length": length, "skip": ["quality"]}
        pipeline = gpf.germline(reference, samplesheet=sheet, **settings)
        pipeline.run(client)
        found = pipeline["somatic"].to_pandas()
        assert found["filter"].tolist() == ["PASS", "PanelOfNormals"]
        pos, ref, alt = found.loc[0, ["pos", "ref", "alt"]]
        spelled = bases[: pos - 1] + alt.encode() + bases[pos - 1 + len(ref) :]
        assert spelled == bases.replace(whole, left)
