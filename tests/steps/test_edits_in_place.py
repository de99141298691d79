"""A user's step may edit its rows in place. Others see only what it returns."""

import pytest

import gpfdask as gpf
from gpfdask.workflows.simulation import write_fasta

STARTS = 101, 991, 1501, 2991
VCF_HEADER = """##fileformat=VCFv4.2
##contig=<ID=a,length=4000>
##INFO=<ID=DP,Number=1,Type=Integer,Description="Depth">
#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO
"""
AS_GIVEN = [(60, 4 * 37, at - 1) for at in STARTS]


@pytest.fixture
def inputs(tmp_path):
    """Reads, their partitions, and a reference with a known site at each read."""
    lines = (f"r{at}\t0\ta\t{at}\t60\t4M\t*\t0\t0\tACGT\tFFFF\n" for at in STARTS)
    (path := tmp_path / "a.sam").write_text("@SQ\tSN:a\tLN:4000\n" + "".join(lines))
    reads = gpf.SAMBundle.defined("reads", gpf.FileLoader.load_sam(path))
    parts = gpf.PartitionInfoBundle.defined("p", gpf.PartitionInfo.of(reads.header.contigs, 1000))
    records = (f"a\t{at}\t.\tA\tC\t50\tPASS\tDP=9\n" for at in STARTS)
    (sites := tmp_path / "a.vcf").write_text(VCF_HEADER + "".join(records))
    reference = write_fasta(tmp_path / "a.fa", {"a": b"A" * 4000})
    return reads, parts, {"reference": reference, "known_sites": sites}


class Scribble(gpf.PartitionProcess):
    """Writes into all that it is given, in two passes."""

    surveys = True

    def survey(self, partition):
        self.transform(partition)
        return 0

    def transform(self, partition):
        partition.owned_reads().mapq[:] -= 1
        partition.reads.qual.values[:] -= 2
        partition.known_sites.start[:] = 0
        return partition.reads


class Look(gpf.PartitionCollector):
    def collect(self, partition):
        reads, sites = partition.owned_reads(), partition.known_sites
        own = sites.start[partition.spans.contain(sites.contig, sites.end - 1)]
        rows = zip(reads.mapq, reads.qual.values.reshape(-1, 4).sum(1), own, strict=True)
        return [tuple(map(int, row)) for row in rows]


@pytest.mark.parametrize(("fuse", "room"), [(True, 0.08), (True, 0), (False, 0.08)])
def test_edited_reads_reach_only_the_steps_after_it(client, inputs, monkeypatch, fuse, room):
    monkeypatch.setattr("gpfdask.steps.fusion.UNPACKED", room)
    reads, parts, known = inputs
    add = (pipeline := gpf.Pipeline()).add_process
    edited = add(Scribble("scribble", reads, parts, **known)).output
    add(Look("beside", reads, parts, **known))
    add(Look("after", edited, parts, **known))
    assert len(pipeline.run(client, fuse=fuse).plan.names) == (1 if fuse else 3)
    beside, after = (
        [row for rows in pipeline[name].value for row in rows] for name in ("beside", "after")
    )
    assert beside == AS_GIVEN
    assert after == [(mapq - 1, bases - 8, site) for mapq, bases, site in AS_GIVEN]


@pytest.mark.parametrize("returned", [lambda chunk: chunk.reads, lambda chunk: chunk])
def test_an_edited_chunk_leaves_its_input_as_it_was(client, inputs, returned):
    class Lower(gpf.ChunkProcess):
        def transform(self, chunk):
            chunk.reads.mapq[:] -= 1
            return returned(chunk)

    add = (pipeline := gpf.Pipeline()).add_process
    once = add(Lower("once", inputs[0])).output.keep()
    twice = add(Lower("twice", once)).output
    pipeline.run(client)
    assert [set(reads.to_pandas().mapq) for reads in (once, twice)] == [{59}, {58}]


def test_edited_variants_leave_their_input_as_it_was(client, inputs):
    def lower(variants):
        variants.loc[:, "qual"] -= 1
        variants.iloc[:, variants.columns.get_loc("DP")] -= 1
        return variants

    class Call(gpf.PartitionProcess):
        def transform(self, partition):
            starts = partition.owned_reads().to_pandas()[["pos"]].astype(int) + 1
            fields = {"id": None, "ref": "A", "alt": "C", "qual": 50.0, "filter": "PASS", "DP": 9}
            return starts.assign(chrom="a", **fields)

    class Lower(gpf.PartitionProcess):
        def transform(self, partition):
            return lower(partition.variants)

    reads, parts, _ = inputs
    add = (pipeline := gpf.Pipeline()).add_process
    calls = add(Call("call", reads, parts, gpf.VCFBundle("calls"))).output.keep()
    one, other = (add(Lower(name, calls, parts)).output for name in ("one", "other"))
    pipeline.run(client)
    frame = calls.to_dask()
    frame.map_partitions(lower, meta=frame).compute()
    found = [set(map(tuple, x.to_pandas()[["qual", "DP"]].to_numpy())) for x in (calls, one, other)]
    assert found == [{(50, 9)}, {(49, 8)}, {(49, 8)}]
