"""Copied fields against `bcftools annotate` after normalising, and the rest unchanged."""

import gzip
import random
import shutil

import pandas as pd
import pysam
import pytest

import gpfdask as gpf
from gpfdask.annotation import opening
from gpfdask.annotation.requests import Request, Wanted
from gpfdask.errors import InputError
from gpfdask.formats import indexed_records, tabix
from tests.annotation import files
from tests.annotation.files import annotate, declare, indexed, infos, lines_of, write_vcf
from tests.support import cli, shared, tool

KINDS = {
    "F": "A Float",
    "R": "R Integer",
    "N": "1 Integer",
    "S": "1 String",
    "L": ". String",
    "B": "0 Flag",
}
DECLARATIONS = [declare(key, *kind.split()) for key, kind in KINDS.items()]
ALL = ",".join(KINDS)


def spelling(rng, text, pos, ref, alt):
    """The same allele, shifted right as far as chance has it, and perhaps padded."""
    haplotype = text[pos - 1 : pos + 3000]
    changed = alt + haplotype[len(ref) :]
    same = [*map(str.__eq__, haplotype, changed), False].index(False)
    shift = (
        rng.choice([0, max(same - 1, 0), rng.randrange(max(same, 1))])
        if len(ref) != len(alt)
        else 0
    )
    pad = rng.choice([0, 0, 2])
    return pos + shift, haplotype[shift:][: len(ref) + pad], changed[shift:][: len(alt) + pad]


def as_records(rng, name, text, alleles, describe):
    """Alleles that start at one place share a record."""
    by_place, records = {}, []
    for allele in alleles:
        pos, ref, alt = spelling(rng, text, *allele)
        by_place.setdefault(pos, []).append((ref, alt))
    for pos, own in sorted(by_place.items()):
        longest = max((ref for ref, _ in own), key=len)
        alts = [alt + longest[len(ref) :] for ref, alt in own]
        records.append(f"{name} {pos} {longest} {','.join(alts)} {describe(len(alts))}")
    return records


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    """Two contigs full of repeats, some longer than a partition; calls, and a catalogue."""
    folder, rng = tmp_path_factory.mktemp("case"), random.Random(7)

    def describe(count):
        values = {
            "F": ",".join(rng.choice([".", "0.5", "0.25", "1e-05"]) for _ in range(count)),
            "R": ",".join(str(rng.randrange(99)) for _ in range(count + 1)),
            "N": rng.randrange(99),
            "S": f"s{rng.randrange(99)}",
            "L": rng.choice(["a", "a,b"]),
        }
        entries = [f"{key}={value}" for key, value in values.items() if rng.random() < 0.9]
        return ";".join(entries + ["B"] * rng.randrange(2)) or "."

    contigs, calls, listed = {}, [], []
    for name in "chr1", "chr2":
        pieces = (
            files.bases(rng, 40) + files.bases(rng, rng.randint(1, 3)) * rng.choice([0, 5, 20, 700])
            for _ in range(150)
        )
        text = contigs[name] = "".join(pieces) + files.bases(rng, 100)
        alleles = {}
        for pos in sorted(rng.choices(range(20, len(text) - 100), k=3000) * 2):
            base, after = text[pos - 1], text[pos : pos + rng.randint(1, 3)]
            ref, alt = rng.choice(
                [(base, files.reverse(base)), (base + after, base), (base, base + after)]
            )
            while len(ref) != len(alt) and ref[-1] == alt[-1] and pos > 1:
                pos, ref, alt = pos - 1, text[pos - 2] + ref[:-1], text[pos - 2] + alt[:-1]
            alleles[pos, ref, alt] = True
        calls += as_records(
            rng, name, text, [one for one in alleles if rng.random() < 0.5], lambda _: "."
        )
        listed += as_records(
            rng, name, text, [one for one in alleles if rng.random() < 0.7], describe
        )
    reference = files.write_fasta(folder / "ref.fa", contigs)
    source = write_vcf(folder / "source.vcf", contigs, listed, DECLARATIONS)
    return reference, write_vcf(folder / "in.vcf", contigs, calls), source, contigs


def normalised(reference, path):
    tool(
        "bcftools",
        "norm",
        "-m-",
        "-w",
        10_000,
        "-f",
        reference,
        "-o",
        plain := path.with_name(f"norm.{path.stem}"),
        path,
    )
    return indexed(plain)


def by_allele(path, keys):
    found = ({key: info.get(key, ".") for key in keys} for info in infos(path))
    return {
        (*cells[:2], *cells[3:5]): info for cells, info in zip(lines_of(path), found, strict=True)
    }


@pytest.fixture(scope="module")
def annotated(client, case):
    reference, given, source, _ = case
    output, _ = annotate(client, reference, given, annotate=f"{indexed(source)}:{ALL}")
    return output.rename(output.with_name("ours.vcf.gz"))


def test_they_are_those_of_bcftools_annotate_after_normalising(case, annotated):
    reference, given, source, _ = case
    theirs, ours = given.with_name("theirs.vcf"), normalised(reference, annotated)
    columns = ",".join(f"INFO/{key}" for key in KINDS)
    tool(
        "bcftools",
        "annotate",
        "-a",
        normalised(reference, source),
        "-c",
        columns,
        "-o",
        theirs,
        normalised(reference, given),
    )
    assert by_allele(ours, "FNS") == by_allele(theirs, "FNS")
    assert sum(info["N"] != "." for info in by_allele(theirs, "N").values()) > 1000
    # A record's flag, free text and value for REF are not split with its alleles.
    single = [cells for cells in lines_of(annotated) if "," not in cells[4]]
    singles = write_vcf(
        given.with_name("singles.vcf"), case[3], map("\t".join, single), DECLARATIONS
    )
    assert (
        by_allele(normalised(reference, singles), KINDS).items() <= by_allele(theirs, KINDS).items()
    )
    assert len(lines_of(annotated)) - len(single) > 30


@pytest.mark.parametrize(
    "form", ["csi", "bcf", "bcf without index", "plain", "unsorted", "renamed"]
)
def test_any_form_of_the_source_and_any_partition_length(
    client, case, annotated, tmp_path, form, monkeypatch
):
    monkeypatch.setattr(indexed_records, "BLOCK", 1000)
    monkeypatch.setattr(indexed_records, "MOST_FETCHED", 3000)
    monkeypatch.setattr(tabix, "NEAR", 0)
    reference, given, source, _ = case
    lines = source.read_text().splitlines(keepends=True)
    if form == "unsorted":
        lines.sort(key=lambda line: (line[0] != "#", line[0] != "#" and line[::-1]))
    text = "".join(lines)
    (source := tmp_path / "a:b.vcf").write_text(
        text.replace("chr", "") if form == "renamed" else text
    )
    if form in ("csi", "renamed"):
        source = indexed(source, "-m", 10)
    if form.startswith("bcf"):
        tool("bcftools", "view", "-Ob", source, "-o", source := tmp_path / "source.bcf")
    if form == "bcf":
        tool("bcftools", "index", source)
    length = 1000 if form == "csi" else 30_000
    output, _ = annotate(
        client, reference, given, annotate=f"{source}:{ALL}", partition_length=length
    )
    assert lines_of(output) == lines_of(annotated)


@pytest.fixture
def tiny(tmp_path):
    contigs = {"c": "ACGT" * 50}
    return files.write_fasta(tmp_path / "ref.fa", contigs), contigs


def test_several_alts_ids_filters_and_names_that_clash(client, tiny, tmp_path):
    reference, contigs = tiny
    declarations = [declare("AF", "A", "Float"), *DECLARATIONS, declare("END", 1, "Integer")]
    listed = [
        "c\t5\trs1\tA\tC\t9\tAC0;RF\tAF=0.5;L=x,y;R=1,2",
        "c\t5\trs2\tA\tT\t.\tPASS\tAF=0.125;L=z;B",
        "c\t9\trs3\tA\tG\t.\tPASS\tAF=0.25",
        "c\t13\tsv1\tA\t<DEL>\t.\t.\tEND=30",
        "c\t13\tsv2\tA\t<DEL>\t.\t.\tEND=40",
    ]
    source = write_vcf(tmp_path / "gnomad.v4.vcf", contigs, listed, declarations)
    calls = [
        "c\t5\tmine;rs2\tA\tG,T,C\t7\tLow\tAF=1,0,0",
        "c 9 A G",
        "c 13 A <DEL> END=40",
        "c 17 A C",
    ]
    given = write_vcf(tmp_path / "in.vcf", contigs, calls, declarations[::7])
    options = {"annotate": [f"{source}:AF,ID,FILTER,L,R", f"{source}:INFO/mark:=INFO/B,rs=ID"]}
    (pipeline := gpf.annotate(reference, given, output := tmp_path / "o.vcf.gz", **options)).run(
        client
    )
    assert "its AF is copied as gnomad_AF" in " ".join(pipeline.record.notes)
    assert [cells[2] for cells in lines_of(output)] == ["mine;rs2;rs1", "rs3", "sv2", "."]
    assert lines_of(output)[0][5:] == [
        *("7", "Low"),
        "AF=1,0,0;gnomad_AF=.,0.125,0.5;gnomad_FILTER=.,PASS,AC0&RF;L=.,z,x%2Cy;R=1,.,.,2;mark;rs=.,rs2,rs1",
    ]
    frame = pipeline["variants"].to_pandas()
    assert frame.gnomad_AF.dtype == float and frame.mark.dtype == bool
    assert frame.gnomad_AF.fillna(-1).tolist() == [-1, 0.25, -1, -1]
    assert frame["gnomad_AF.all"].dropna().tolist() == [".,0.125,0.5"]
    back = gpf.VCFBundle.from_dask("back", frame, pipeline["variants"])
    pd.testing.assert_frame_equal(back.to_pandas(), frame)

    again, notes = annotate(client, reference, output, **options)
    assert lines_of(again) == lines_of(output) and "are replaced" in notes
    with pytest.raises(InputError, match="the name AF is taken"):
        annotate(client, reference, given, annotate=f"{source}:AF=AF")


@pytest.mark.parametrize("form", ["plain", "indexed", "spreadsheet"])
def test_bed_against_plain_overlaps(client, case, tmp_path, form):
    reference, given, _, contigs = case
    rng, rows = random.Random(8), []
    for name, text in contigs.items():
        for start in sorted(rng.choices(range(len(text)), k=300)):
            rows.append(
                (
                    name,
                    start,
                    start + rng.choice([1, 2, 50, 900]),
                    f"n{rng.randrange(9)}",
                    rng.randrange(9) / 4,
                )
            )
    (bed := tmp_path / "a.bed").write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))
    fields = "label,height,inside"
    if form == "indexed":
        bed = pysam.tabix_index(str(bed), preset="bed")
    if form == "spreadsheet":
        table = pd.DataFrame(rows, columns=["Chromosome", "Start", "End", "Label", "Peak height"])
        table.to_csv(bed, index=False, encoding="utf-8-sig", lineterminator="\r\n")
        fields = "height=peak_height,label"
    output, _ = annotate(
        client, reference, given, annotate=f"{bed}:{fields}", partition_length=20_000
    )
    for cells, info in zip(lines_of(output), infos(output), strict=True):
        start = int(cells[1]) - 1
        over = [
            row
            for row in rows
            if row[0] == cells[0] and start < row[2] and row[1] < start + len(cells[3])
        ]
        wanted = {
            key: ",".join(dict.fromkeys(str(row[at]) for row in over))
            for key, at in (("label", 3), ("height", 4))
        }
        assert info == ((wanted | {"inside": ""} if "inside" in fields else wanted) if over else {})
    with pysam.VariantFile(output) as file:
        assert [file.header.info[key].type for key in ("label", "height")] == ["String", "Float"]


@pytest.mark.parametrize(
    ("text", "address", "wanted"),
    [
        ("a.vcf:AF", "a.vcf", [("AF", None)]),
        ("x:y.vcf:AF, AC,", "x:y.vcf", [("AF", None), ("AC", None)]),
        ("a.vcf:pop:=INFO/AF,n=AN", "a.vcf", [("INFO/AF", "pop"), ("AN", "n")]),
    ],
)
def test_how_a_request_is_read(tmp_path, text, address, wanted):
    (tmp_path / address).touch()
    request = Request.parse(f"{tmp_path}/{text}")
    assert request == (str(tmp_path / address), None, tuple(Wanted(*one) for one in wanted))


def test_faults_of_a_source(client, case, tmp_path, monkeypatch):
    reference, given, source, contigs = case

    def refused(request, message):
        with pytest.raises(InputError, match=message):
            annotate(client, reference, given, annotate=request)

    refused(str(source), "is not FILE:FIELD")
    refused("https://localhost:8080/a.vcf.gz", "is not FILE:FIELD")
    refused((), "nothing to annotate by")
    refused(f"{source}:f", "has no field 'f'. It has F, ")
    shifted = [f"chr1 {pos} {contigs['chr1'][pos]} N" for pos in range(1, 40)]
    other = write_vcf(tmp_path / "other.vcf", contigs, shifted, DECLARATIONS)
    refused(f"{other}:F", "another reference .* REF differs")
    refused(f"{indexed(other)}:F", "another reference .* REF differs")
    shutil.copy(indexed(source), tmp_path / "other.vcf.gz")
    refused(f"{other}.gz:F", "not the file that its index was made for")
    write_vcf(other, {"chr1": "A" * 9}, ["chr1 1 A C"], DECLARATIONS)
    refused(f"{other}:F", "another reference .* has 9 bases there")
    monkeypatch.setattr(opening, "LARGEST_WITHOUT_INDEX", source.stat().st_size - 1)
    shutil.copy(source, other)
    refused(f"{other}:F", "no index beside it")


@pytest.mark.parametrize(
    ("records", "message"),
    [
        (["c 9 A C", "c 5 A C"], "line 5 .* not sorted"),
        (["c 5 A C", "d 5 A C", "c 9 A C"], "at c:9: the records are not sorted"),
        (["c 6 A C", "c 7 A C"], "another reference .* 2 of 2"),
        (["d 5 A C"], "another reference .* names d"),
        (["c 5 A C N=3"], "does not declare"),
    ],
)
def test_faults_of_the_variants(client, tiny, tmp_path, records, message):
    source = write_vcf(tmp_path / "source.vcf", tiny[1], ["c 5 A C N=1"], DECLARATIONS)
    with pytest.raises(InputError, match=message):
        annotate(
            client,
            tiny[0],
            write_vcf(tmp_path / "in.vcf", tiny[1], records),
            annotate=f"{source}:N",
        )
    assert not list(tmp_path.glob("annotated*"))


def test_no_records_unknown_contigs_and_a_bare_header(client, tiny, tmp_path):
    source = write_vcf(tmp_path / "source.vcf", tiny[1], ["c 5 A C N=1"], DECLARATIONS)
    (genes := tmp_path / "genes.gff").write_text("c\t.\ttRNA\t1\t70\t.\t+\t.\tID=t\n")
    options = {"annotate": f"{indexed(source)}:N", "genes": genes}
    given = write_vcf(tmp_path / "in.vcf", {}, [])
    assert lines_of(annotate(client, tiny[0], given, **options)[0]) == []
    write_vcf(given, {}, ["decoy 5 A C", "chrc 5 a c", "chrc 200 T A"])
    output, notes = annotate(client, tiny[0], given, **options)
    assert [(info.get("N"), info.get("gene")) for info in infos(output)] == [
        (None, None),
        ("1", "t"),
        (None, None),
    ]
    assert "1 records stay as they are" in notes


@pytest.mark.parametrize("caller", ["gatk", "gvcf", "freebayes", "bcftools"])
def test_nothing_of_a_callers_file_is_lost(client, tmp_path, caller):
    folder = shared("data/vectors/haplotype_caller")
    reference = shutil.copy(
        next(folder.glob("*.fa*a" if list(folder.glob("*.fasta")) else "*.fa")), tmp_path / "ref.fa"
    )
    bam, given = min(folder.glob("*.bam")), tmp_path / "in.vcf"
    (contig,) = (fasta := pysam.FastaFile(str(reference))).references
    if caller == "freebayes":
        given.write_text(tool("freebayes", "-f", reference, bam))
    elif caller == "bcftools":
        tool("bcftools", "mpileup", "-f", reference, "-o", tmp_path / "pile", bam)
        tool("bcftools", "call", "-mv", "-o", given, tmp_path / "pile")
    else:
        given.write_text(
            tool(
                "bcftools",
                "view",
                min(folder.glob("*.g.vcf*" if caller == "gvcf" else "*joint*.vcf*")),
            )
        )
    (genes := tmp_path / "genes.gff").write_text(
        f"{contig}\t.\tCDS\t1\t{fasta.lengths[0]}\t.\t+\t0\tID=a\n"
    )
    output, _ = annotate(client, reference, given, genes=genes, annotate=f"{given}:depth=DP")
    header = [line for line in given.read_text().splitlines() if line[0] == "#"]
    assert set(header) < set(gzip.decompress(output.read_bytes()).decode().splitlines())
    for old, new, info in zip(lines_of(given), lines_of(output), infos(output), strict=True):
        assert old[:7] == new[:7] and all(map(str.startswith, new[7:], old[7:]))
        assert old[4][0] == "<" or ("consequence" in info and "depth" in info)


@pytest.mark.full
def test_the_command(case, annotated, tmp_path):
    reference, given, source, _ = case
    cli(
        "annotate",
        "-r",
        reference,
        given,
        "-o",
        tmp_path / "o.vcf",
        "--annotate",
        f"{source}.gz:{ALL}",
        "--cores",
        1,
    )
    assert lines_of(tmp_path / "o.vcf") == lines_of(annotated)
