"""Annotation within a run: the same fields as from a file, typed, and written as Parquet."""

import gzip
import json
import random

import pandas as pd
import pysam
import pytest

import gpfdask as gpf
from gpfdask.errors import InputError
from gpfdask.storage.remote_reading import RemoteFile
from tests.annotation import files
from tests.annotation.files import annotate, declare, indexed, infos, lines_of, write_vcf
from tests.storage.servers import web  # noqa: F401


@pytest.fixture(scope="module")
def options(sample, tmp_path_factory):
    """One transcript over 18 kb, and a catalogue with every other true variant."""
    folder = tmp_path_factory.mktemp("sources")
    (genes := folder / "genes.gtf").write_text(
        "".join(
            f'1\t.\tCDS\t{start}\t{start + 2999}\t.\t+\t0\tgene_id "ABC"; transcript_id "T";\n'
            for start in (1001, 7001, 16_001)
        )
    )
    with pysam.VariantFile(sample.truth) as file:
        records = [f"{one.chrom} {one.pos} {one.ref} {one.alts[0]} AF=0.125;N=3;B" for one in file]
    declarations = [
        declare("AF", "A", "Float"),
        declare("N", 1, "Integer"),
        declare("B", 0, "Flag"),
    ]
    source = indexed(write_vcf(folder / "pop.vcf", {}, records[::2], declarations))
    return {"genes": genes, "annotate": [f"{source}:AF,N,B"]}


def germline(sample, **options):
    skip = ["quality", "structural", "realign"]
    return gpf.germline(sample.reference, sample.first, sample.second, skip=skip, **options)


def test_a_run_is_annotated_as_its_file_would_be(client, sample, options, tmp_path):
    folder = tmp_path / "out"
    choices = {"output": folder, "keep": "bam", "partition_length": 4000}
    (pipeline := germline(sample, parquet=True, **options, **choices)).run(client)
    frame, in_run = pipeline["variants"].to_pandas(), lines_of(folder / "variants.vcf.gz")
    assert dict(frame.dtypes[["gene", "consequence", "pop_AF", "N", "B"]].astype(str)) == {
        "gene": "str",
        "consequence": "str",
        "pop_AF": "float64",
        "N": "Int64",
        "B": "bool",
    }
    assert 0.3 < (frame.pop_AF == 0.125).mean() < 0.6 and "missense" in set(frame.consequence)
    pd.testing.assert_frame_equal(pd.read_parquet(folder / "variants.parquet"), frame)
    assert "variants.parquet" in json.dumps(
        json.loads((folder / "run.json").read_text())["outputs"]
    )
    assert germline(sample, parquet=True, **options, **choices).is_written()
    other = options | {"annotate": options["annotate"][0].removesuffix(",B")}
    assert not germline(sample, parquet=True, **other, **choices).is_written()

    germline(sample, **choices).run(client)
    assert not (folder / "variants.parquet").exists()
    plain = (folder / "variants.vcf.gz").rename(tmp_path / "plain.vcf.gz")
    assert lines_of(annotate(client, sample.reference, plain, **options)[0]) == in_run


@pytest.mark.full
def test_a_tumours_mutations_and_joined_gvcfs(client, sample, options, tmp_path):
    (sheet := tmp_path / "sheet.csv").write_text(
        f"patient,sample,status,fastq_1,fastq_2\np,t,1,{sample.first},{sample.second}\n"
    )
    choices = {"output": tmp_path, "parquet": True, "skip": ["quality", "structural"]}
    gpf.germline(sample.reference, samplesheet=sheet, **choices, **options).run(client)
    somatic = pd.read_parquet(tmp_path / "somatic.parquet")
    genes = [info.get("gene") for info in infos(tmp_path / "somatic.vcf.gz")]
    assert genes.count("ABC") == (somatic.gene == "ABC").sum() > 5 and somatic.N.max() == 3

    germline(sample, output=tmp_path / "own", gvcf=True).run(client)
    joining = gpf.genotype(sample.reference, tmp_path.glob("own/*.g.vcf.gz"), **options)
    joining.run(client)
    assert "missense" in set(joining["variants"].to_pandas().consequence)


@pytest.mark.parametrize(
    ("field", "message"),
    [("missing", "has no field 'missing'"), ("DP=INFO/N", "the name DP is taken")],
)
def test_a_bad_source_stops_a_run_before_it_aligns(client, sample, options, field, message):
    pipeline = germline(sample, annotate=f"{options['annotate'][0]},{field}")
    with pytest.raises(InputError, match=message):
        pipeline.run(client)
    assert not pipeline["aligned"].is_defined and pipeline.processes["align"].reached is None
    with pytest.raises(InputError, match="only to an output folder"):
        germline(sample, parquet=True)


def test_a_link_is_read_only_where_it_is_needed(client, web, tmp_path, monkeypatch):  # noqa: F811
    rng = random.Random(1)
    contigs = {"c": files.bases(rng, 2_000_000)}
    records = [
        f"c {at + 1} {contigs['c'][at]} N N={at};PAD={rng.randbytes(150).hex()}"
        for at in range(0, 2_000_000, 50)
    ]
    declarations = [declare("N", 1, "Integer"), declare("PAD", 1, "String")]
    source = indexed(write_vcf(tmp_path / "big.vcf", contigs, records, declarations))
    given = write_vcf(
        tmp_path / "in.vcf", contigs, [one.split(" N=")[0] for one in records[9::15_000]]
    )
    reference, sizes, read = files.write_fasta(tmp_path / "ref.fa", contigs), [], RemoteFile.read
    monkeypatch.setattr(
        RemoteFile, "read", lambda *own: sizes.append(len(data := read(*own))) or data
    )
    monkeypatch.chdir(tmp_path)
    web.query = "signature=hidden"

    def fetched(url):
        sizes.clear()
        output, _ = annotate(client, reference, given, annotate=f"{url}:N")
        assert [info["N"] for info in infos(output)] == ["450", "750450", "1500450"]
        assert b"hidden" not in gzip.decompress(output.read_bytes())
        return sum(sizes) / source.stat().st_size

    url = web.add("big.vcf.gz", source.read_bytes())
    assert fetched(url) >= 1
    web.add("big.vcf.gz.tbi", (tmp_path / "big.vcf.gz.tbi").read_bytes())
    assert fetched(url) < 0.3  # the header, two checks of the assembly, and three records
    web.has_ranges = False
    with pytest.raises(InputError, match="cannot send parts"):
        fetched(url)
