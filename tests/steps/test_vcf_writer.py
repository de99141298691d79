"""One writer for many files."""

import dataclasses

import pytest

import gpfdask as gpf
from gpfdask.bundles.variant_set import SharedParts, VariantSet
from gpfdask.engine.tasks import opaque
from gpfdask.variants import schema
from tests.support import tool
from tests.variants.tables import HEADER, RECORDS, parsed

LINES = RECORDS.splitlines()


def shared_bundles(count):
    """Sets whose tables share two results. Each has one of contig z's records, and that of a."""
    tables = [schema.packed(parsed(f"{line}\n", HEADER)) for line in LINES]
    results = [opaque([tables[n % 3] for n in range(count)]), opaque([tables[3]] * count)]
    info = gpf.PartitionInfo.of(HEADER.contigs, 1000)
    headers = (dataclasses.replace(HEADER, samples=(f"s{n}", "b")) for n in range(count))
    sets = (VariantSet(header, SharedParts(results, n), info) for n, header in enumerate(headers))
    return [gpf.VCFBundle.defined(f"set {n}", variants) for n, variants in enumerate(sets)]


@pytest.mark.parametrize("count", [4, pytest.param(1000, marks=pytest.mark.full)])
def test_the_tasks_do_not_grow_with_the_files(client, tmp_path, count):
    paths = [tmp_path / f"{n}.vcf{'.gz' * (n % 2)}" for n in range(count)]
    pipeline = gpf.Pipeline()
    written = pipeline.add_process(gpf.VCFWriterProcess("write", shared_bundles(count), paths))
    record = pipeline.run(client)
    assert written.output.value == paths
    assert len(record.tasks) == 2 + 3  # one for each result, and the values that they are handed
    for number, path in enumerate(paths):
        lines = tool("zcat", "--force", path).splitlines()
        assert [x for x in lines if not x.startswith("#")] == [LINES[number % 3], LINES[3]]
    assert "\ts2\tb\n" in paths[2].read_text(encoding="utf-8")


def test_each_bundle_needs_a_path():
    with pytest.raises(gpf.PipelineError, match="one path for each bundle"):
        gpf.VCFWriterProcess("write", shared_bundles(2), "a.vcf")
