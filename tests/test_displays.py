"""Results show their first rows in a notebook."""

import numpy as np
import pandas as pd
import pytest

import gpfdask as gpf
import gpfdask.regions as gl
from gpfdask import arrays, blast
from gpfdask.workflows import simulation
from tests.support import tool


def test_regions_and_a_resource_of_them():
    genes = [f"<gene{number}>" for number in range(6)]
    result = gl.from_pandas(pd.DataFrame({"chr": "1", "start": 0, "stop": 9, "name": genes}))
    assert "regions: 6" in repr(result) and genes[4] in repr(result)
    for html in (result._repr_html_(), gpf.Resource.defined("genes", result)._repr_html_()):
        assert "&lt;gene4&gt;" in html and "gene5" not in html


def test_an_experiment():
    rows, columns = pd.DataFrame({"gene": ["<a>", "b"]}), pd.DataFrame({"age": [41]})
    html = arrays.SummarizedExperiment({"<x>": np.array([[7], [93]])}, rows, columns)._repr_html_()
    assert all(f"<td>{cell}</td>" in html for cell in (93, "&lt;a&gt;", 41)) and "<x>" not in html


def test_hits(client, tmp_path):
    tool("blastn", "-version")
    contigs = simulation.random_genome(np.random.default_rng(1), dict.fromkeys("abcdef", 300))
    database = simulation.write_fasta(tmp_path / "db.fa", contigs)
    queries = {f"query_{name}": bases.decode() for name, bases in contigs.items()}
    html = blast.search("blastn", queries, database)._repr_html_()
    assert "6 hits" in html and "<td>query_e</td>" in html and "query_f" not in html


def test_reads_and_variants_show_their_rows_and_then_that_they_are_lost(sample, tmp_path):
    with gpf.local_client(cores=1) as client:
        pipeline = gpf.germline(sample.reference, sample.first, sample.second)
        reads, variants = pipeline["aligned"].keep(), pipeline["variants"]
        assert "run the pipeline" in variants._repr_html_()
        pipeline.run(client)
        for bundle, column in (reads, "name"), (variants, "pos"):
            cells = [f"<td>{value}</td>" for value in bundle.to_pandas()[column]]
            assert all(cell in bundle._repr_html_() for cell in cells[:5])
            assert cells[-1] not in bundle._repr_html_()
    for bundle in reads, variants:
        assert "client that has been closed" in bundle._repr_html_()
    uses = reads.to_pandas, variants.to_pandas, lambda: reads.save(tmp_path / "reads")
    for use in uses:
        with pytest.raises(gpf.PipelineError, match="client that has been closed"):
            use()
