import gzip
import shutil
from random import Random

import pytest

import gpfdask as gpf
from gpfdask import blast
from tests.blast import sequences
from tests.blast.sequences import write
from tests.support import examples

COMPLEMENT = str.maketrans("ACGT", "TGCA")


def reverse(bases):
    return bases.translate(COMPLEMENT)[::-1]


@pytest.fixture(scope="module")
def bacterium():
    return sequences.genome("G27")[:50_000]


@pytest.fixture(scope="module")
def contaminated(client, sample, bacterium, tmp_path_factory):
    """A BAM with 30 pairs of H. pylori and 10 of nothing known, and a database of suspects."""
    folder, rng = tmp_path_factory.mktemp("contaminated"), Random(0)
    fragments = [bacterium[at : at + 400] for at in range(500, 30_000, 1000)]
    fragments += ["".join(rng.choices("ACGT", k=400)) for _ in range(10)]
    for path, strand in ((sample.first, str), (sample.second, reverse)):
        own = gzip.decompress(path.read_bytes()).decode().splitlines(keepends=True)[:2000]
        foreign = (f"@x{n}\n{strand(f)[:150]}\n+\n{'I' * 150}\n" for n, f in enumerate(fragments))
        (folder / path.stem).write_text("".join([*own, *foreign]))
    reads = folder / sample.first.stem, folder / sample.second.stem
    gpf.align(sample.reference, *reads, output=folder / "reads.bam").run(client)
    suspects = [("other a decoy", bacterium[::-1]), ("G27 Helicobacter pylori", bacterium)]
    return folder / "reads.bam", write(folder / "suspects.fa", suspects)


def test_unmapped_reads_are_traced_to_their_source(client, contaminated):
    (pipeline := gpf.identify_unmapped(*contaminated)).run(client)
    origins = pipeline["origins"].value
    assert origins[["saccver", "queries", "share"]].to_numpy().tolist() == [
        ["G27", 60, 0.75],
        ["(no hit)", 20, 0.25],
    ]
    assert origins.stitle[0] == "G27 Helicobacter pylori" and origins.median_pident[0] == 100
    names = set(pipeline["hits"].value.to_pandas().qaccver)
    assert names == {f"x{number}/{mate}" for number in range(30) for mate in (1, 2)}


def test_the_same_reads_are_taken_however_the_file_is_cut(client, contaminated):
    def taken(chunk_bytes):
        loaded, pipeline = (
            gpf.FileLoader.load_sam(contaminated[0], chunk_bytes=chunk_bytes),
            gpf.Pipeline(),
        )
        reads = gpf.SAMBundle.defined("reads", loaded)
        pipeline.add_process(gpf.UnmappedReadsProcess("unmapped", reads, most=15))
        assert pipeline.run(client).notes == ["15 of the 80 unmapped reads stand for all of them"]
        return pipeline["unmapped"].value

    assert len(taken(1000)) == 15 and taken(1000) == taken(10**8)


def test_regions_hold_the_letters_that_were_hit(client, bacterium, tmp_path):
    db = write(tmp_path / "db.fa", [("chromosome", bacterium)])
    queries = {"plus": bacterium[1000:1300], "minus": "N" * 7 + reverse(bacterium[9000:9200])}
    hits = blast.search("blastn", queries, db, client=client)
    columns = ["chr", "start", "stop", "strand"]
    assert gpf.hits_as_regions(hits).regs[[*columns, "qaccver"]].to_numpy().tolist() == [
        ["chromosome", 1000, 1300, "+", "plus"],
        ["chromosome", 9000, 9200, "-", "minus"],
    ]
    assert gpf.hits_as_regions(hits, on="query").regs[columns].to_numpy().tolist() == [
        ["plus", 0, 300, "+"],
        ["minus", 7, 207, "-"],
    ]
    assert gpf.hits_as_regions(blast.search("blastn", {}, db, client=client)).regs.empty


def test_a_protein_has_no_strand(client, tmp_path):
    db = write(tmp_path / "db.fa", proteins := sequences.proteins()[:1])
    ((_, gene),) = sequences.as_genes(proteins)
    hits = blast.search("blastx", {"gene": reverse(gene)}, db, max_hsps=1, client=client)
    assert gpf.hits_as_regions(hits).regs.strand.tolist() == ["*"]
    assert gpf.hits_as_regions(hits, on="query").regs.strand.tolist() == ["-"]


def test_the_examples_of_the_docs_run(
    manual, client, contaminated, bacterium, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    for path, name in zip(contaminated, ("sample.bam", "microbes.fa"), strict=True):
        shutil.copyfile(path, name)
    write(tmp_path / "genes.fa", [("gene", bacterium[2000:3000])])
    with client.as_current():
        exec(examples(manual, "docs/blast.md"), names := {})
    assert names["frame"].stitle[0] == "G27 Helicobacter pylori"
    assert names["regions"].regs.start.iloc[0] == 2000
