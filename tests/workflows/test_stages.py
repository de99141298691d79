"""The stages one by one against the fused run, and `germline` on alignment files."""

import shutil

import pysam
import pytest

import gpfdask as gpf
from tests.alignments import (
    bwa_mem,
    header_lines,
    indexed_copy,
    placements,
    rewritten,
    sorted_by_name,
    unordered,
    write,
)
from tests.support import bam_records, cli, copy_reference, shared, tool, vcf_records


@pytest.fixture(scope="module")
def run(client, sample, tmp_path_factory):
    """Runs `germline` for a sample "s", and returns the folder of its results."""

    def run(*fastq, reference=sample.reference, **options):
        folder = tmp_path_factory.mktemp("run")
        options = {"known_sites": sample.known_sites, "keep": "bam"} | options
        gpf.germline(reference, *fastq, output=folder, **options).run(client)
        return folder

    return run


@pytest.fixture(scope="module")
def fused(run, sample):
    return run(sample.first, sample.second, sample="s", partition_length=10_000)


@pytest.fixture(scope="module")
def aligned(client, sample, tmp_path_factory):
    path = tmp_path_factory.mktemp("aligned") / "aligned.bam"
    gpf.align(sample.reference, sample.first, sample.second, output=path, sample="s").run(client)
    return path


def calls(folder):
    return vcf_records(folder / "variants.vcf.gz")


def sites(folder):
    return sorted(tuple(line.split("\t")[:5]) for line in calls(folder))


def assert_same_results(folder, expected):
    assert unordered(folder / "s.bam") == unordered(expected / "s.bam")
    assert calls(folder) == calls(expected) != []


def programs(path):
    return [line.split("\t")[1] for line in header_lines(path) if "PN:gpfdask" in line]


def validate(path, reference, folder):
    copy = indexed_copy(reference, folder)
    tool("samtools", "dict", "-o", copy.with_suffix(".dict"), copy)
    return tool("PicardCommandLine", "ValidateSamFile", f"I={path}", f"R={copy}")


def test_stages_one_by_one_give_the_fused_results(client, sample, aligned, fused, tmp_path):
    marked, realigned, cleaned = (tmp_path / name for name in ("m.cram", "r.sam", "s.bam"))
    reference, known = sample.reference, {"known_sites": sample.known_sites}
    gpf.markdup(aligned, marked, reference=reference).run(client)
    gpf.realign(reference, marked, realigned, **known).run(client)
    gpf.recalibrate(reference, realigned, cleaned, **known).run(client)
    gpf.call(reference, cleaned, tmp_path / "variants.vcf.gz", **known).run(client)
    assert_same_results(tmp_path, fused)
    apart, together = (
        [line.partition("\tCL:")[0] for line in header_lines(path)]
        for path in (cleaned, fused / "s.bam")
    )
    assert apart == together


@pytest.mark.full
def test_commands_one_by_one_give_the_fused_results_on_real_reads(tmp_path):
    source = shared("data/real/na12878")
    reference = "-r", copy_reference("data/real/na12878/ref.fa", tmp_path)
    reads = "-1", source / "reads_1.fq.gz", "-2", source / "reads_2.fq.gz", "--sample", "s"
    known = "--known-sites", source / "known.vcf.gz"
    cli("run", *reference, *reads, *known, "--keep-bam", "-o", tmp_path / "fused")
    cli("align", *reference, *reads, "-o", "a.bam", cwd=tmp_path)
    sorted_by_name(tmp_path / "a.bam", tmp_path / "by_name.bam")  # so that ties go by name
    cli("markdup", "by_name.bam", "-o", "m.bam", cwd=tmp_path)
    cli("realign", *reference, "m.bam", "-o", "r.bam", *known, cwd=tmp_path)
    cli("recalibrate", *reference, "r.bam", "-o", "s.bam", *known, cwd=tmp_path)
    cli("call", *reference, "s.bam", "-o", "variants.vcf.gz", *known, cwd=tmp_path)
    assert_same_results(tmp_path, tmp_path / "fused")


def test_picard_finds_no_error_in_the_kept_reads(fused, sample, tmp_path):
    assert "No errors found" in validate(fused / "s.bam", sample.reference, tmp_path)


@pytest.mark.full
@pytest.mark.parametrize("aligner", ["minibwa", "bwa-mem"])
@pytest.mark.parametrize("name", ["hg002", "na12878"])
def test_picard_finds_no_error_in_real_reads(run, tmp_path, name, aligner):
    source = shared(f"data/real/{name}")
    options = {"sample": "s", "known_sites": source / "known.vcf.gz", "aligner": aligner}
    reference = indexed_copy(source / "ref.fa", tmp_path)
    folder = run(*sorted(source.glob("reads_?.fq.gz")), reference=reference, **options)
    assert "No errors found" in validate(folder / "s.bam", reference, folder)


def test_kept_reads_have_the_usual_tags_and_right_mate_fields(fused):
    (group,) = (line for line in header_lines(fused / "s.bam") if line.startswith("@RG"))
    assert [field[:2] for field in group.split("\t")[1:]] == ["ID", "PL", "PU", "SM", "LB"]
    with pysam.AlignmentFile(str(fused / "s.bam")) as file:
        reads = [read for read in file.fetch() if read.is_mapped and read.mate_is_mapped]
    primaries = {(r.query_name, r.is_read1): r for r in reads if not r.is_supplementary}
    assert any(read.has_tag("OP") for read in reads)
    for read in reads:
        mate = primaries[read.query_name, not read.is_read1]
        described = read.next_reference_start, read.get_tag("MC"), read.get_tag("MQ")
        assert described == (mate.reference_start, mate.cigarstring, mate.mapping_quality)
        assert all(map(read.has_tag, ["RG", "NM", "MD"]))


def test_a_stage_can_be_left_out(run, aligned):
    kept = run(bam=aligned, skip=["realign"]) / "s.bam"
    assert programs(kept) == [f"ID:gpfdask.{x}" for x in ("align", "markdup", "recalibrate")]
    assert not any("\tOC:Z:" in record for record in bam_records(kept))


def test_with_all_stages_left_out_the_reads_are_untouched(sample, aligned, tmp_path):
    skips = [word for stage in ("markdup", "realign", "recalibrate") for word in ("--skip", stage)]
    cli("run", "-r", sample.reference, "--bam", aligned, "-o", tmp_path, "--keep-bam", *skips)
    assert bam_records(tmp_path / "s.bam") == bam_records(aligned)


def test_an_aligned_file_keeps_its_alignments(run, aligned, fused):
    assert_same_results(run(bam=aligned), fused)


def test_cram_in_and_out(run, sample, aligned, fused, tmp_path):
    reference, cram = copy_reference(sample.reference, tmp_path), tmp_path / "in.cram"
    tool("samtools", "view", "-C", "-T", reference, "-o", cram, aligned)
    folder = run(bam=cram, keep="cram", partition_length=10_000)
    assert unordered(folder / "s.cram", reference) == unordered(fused / "s.bam")
    assert calls(folder) == calls(fused)
    in_region = "-c", "-T", reference, folder / "s.cram", "chr2:5000-9000"
    assert tool("samtools", "view", *in_region) == tool(
        "samtools", "view", "-c", fused / "s.bam", in_region[-1]
    )


def test_several_files_of_one_sample_are_one_input(run, aligned, fused, tmp_path):
    tool("samtools", "view", "-f", 64, "-o", tmp_path / "1.bam", "-U", tmp_path / "2.bam", aligned)
    assert_same_results(run(bam=tmp_path.glob("?.bam")), fused)


@pytest.mark.parametrize("lists_contigs", [False, True])
def test_an_unaligned_file_is_aligned_and_keeps_its_tags(
    run, sample, fused, tmp_path, lists_contigs
):
    def with_barcode(record):
        record.set_tag("RX", record.query_name[-4:])
        return record

    (group,) = (line for line in header_lines(fused / "s.bam") if line.startswith("@RG"))
    fastq, bare = ("-1", sample.first, "-2", sample.second), tmp_path / "bare.bam"
    tool("samtools", "import", *fastq, "-r", group, "-o", bare)
    contigs = [line for line in header_lines(fused / "s.bam") if line.startswith("@SQ")]
    header = header_lines(bare) + contigs * lists_contigs
    folder = run(bam=rewritten(bare, tmp_path / "unaligned.bam", with_barcode, header))
    expected = rewritten(fused / "s.bam", tmp_path / "expected.bam", with_barcode)
    assert unordered(folder / "s.bam") == unordered(expected)
    assert calls(folder) == calls(fused)


def test_remapping_starts_from_the_reads_as_sequenced(run, sample, aligned, fused):
    cleaned = run(bam=aligned, keep_original_qualities=True) / "s.bam"
    assert_same_results(run(bam=cleaned, remap=True), fused)


def test_remapping_in_many_chunks_finds_all_mates(client, sample, aligned, tmp_path):
    reads = gpf.SAMBundle.defined("reads", gpf.FileLoader.load_sam(aligned, chunk_bytes=500_000))
    pipeline = gpf.Pipeline()
    reads = pipeline.add_process(gpf.BwaMemProcess("align", sample.reference, reads)).output
    write(client, pipeline, reads, tmp_path / "again.bam")
    assert bam_records(tmp_path / "again.bam") == bam_records(aligned)


def test_reads_without_their_mates_are_aligned_alone_and_reported(
    client, sample, aligned, tmp_path
):
    tool("samtools", "view", "-f", 64, "-F", 2048, "-o", (firsts := tmp_path / "1.bam"), aligned)
    record = gpf.align(sample.reference, bam=firsts, output=tmp_path / "out.bam").run(client)
    (note,) = record.notes
    assert note.startswith(f"{len(bam_records(firsts)):,} reads of {firsts} lack their mates")
    assert {flag for _, flag, *_ in placements(tmp_path / "out.bam")} <= {"0", "4", "16"}


@pytest.mark.parametrize("remap", [False, True])
def test_a_file_without_reads_gives_no_calls(run, aligned, tmp_path, remap):
    folder = run(bam=rewritten(aligned, tmp_path / "none.bam", lambda record: None), remap=remap)
    assert calls(folder) == bam_records(folder / "s.bam") == []


def test_a_file_without_read_groups_needs_a_name_and_gets_a_group(run, sample, fused, tmp_path):
    reference = indexed_copy(sample.reference, tmp_path)
    path = bwa_mem(tmp_path / "lane.bam", reference, sample.first, sample.second, group=None)
    with pytest.raises(gpf.InputError, match=r"lane\.bam has no read group.*--sample"):
        run(bam=path)
    folder = run(bam=path, sample="s")
    assert "@RG\tID:lane\tPL:ILLUMINA\tPU:lane\tSM:s\tLB:s" in header_lines(folder / "s.bam")
    assert all("RG:Z:lane" in record for record in unordered(folder / "s.bam"))
    assert sites(folder) == sites(fused)


def test_a_sample_sheet_renames_its_files(run, aligned, tmp_path):
    (sheet := tmp_path / "sheet.csv").write_text(f"sample,bam\n../t,{aligned}\n")
    folder = run(samplesheet=sheet, skip=["realign", "recalibrate"])
    assert any("\tSM:../t" in line for line in header_lines(folder / "_._t.bam"))


def test_a_contig_too_long_for_bai_gets_a_csi(client, tmp_path):
    source, output = tmp_path / "in.sam", tmp_path / "out.bam"
    record = "r\t0\tlong\t600000000\t60\t4M\t*\t0\t0\tACGT\tIIII\n"
    source.write_text(f"@SQ\tSN:long\tLN:672000000\n{record}")
    gpf.markdup(source, output, partition_length=100_000_000).run(client)
    assert [path.name for path in tmp_path.glob("out.bam.*")] == ["out.bam.csi"]
    assert tool("samtools", "view", output, "long:599999000") == record


def test_one_name_for_several_samples_is_refused(run, aligned, tmp_path):
    header = [*header_lines(aligned), "@RG\tID:other\tSM:t"]
    path = rewritten(aligned, tmp_path / "two.bam", header=header)
    with pytest.raises(gpf.InputError, match=r"two\.bam holds several samples.*: s, t"):
        run(bam=path, sample="u")


@pytest.mark.parametrize("names", [("chr3", "chr1", "chr2"), ("chr3", "chr2")])
def test_contigs_in_another_order_or_only_some(run, aligned, fused, tmp_path, names):
    def if_listed(record):
        return record if {record.reference_name, record.next_reference_name} <= {*names} else None

    lines = header_lines(aligned)
    header = [line for name in names for line in lines if line.startswith(f"@SQ\tSN:{name}\t")]
    header += [line for line in lines if line.startswith("@RG")]
    folder = run(bam=rewritten(aligned, tmp_path / "in.bam", if_listed, header), keep="cram")
    assert sites(folder) == [site for site in sites(fused) if site[0] in names]
    assert tuple(dict.fromkeys(line.split("\t")[0] for line in calls(folder))) == names


def test_another_reference_is_refused_unless_the_reads_are_remapped(run, sample, aligned, tmp_path):
    (other := tmp_path / "other.fa").write_text(sample.reference.read_text().replace(">chr", ">"))
    with pytest.raises(
        gpf.InputError, match=r"aligned\.bam was made with another .*samtools reheader"
    ):
        run(bam=aligned, reference=other, known_sites=())
    folder = run(bam=aligned, reference=other, known_sites=(), remap=True)
    assert {site[0] for site in sites(folder)} == {"1", "2", "3"}


def test_an_output_that_names_an_input_is_refused(client, sample, aligned, tmp_path):
    reads = shutil.copyfile(aligned, tmp_path / "s.bam")
    reference = shutil.copyfile(sample.reference, tmp_path / "ref.fa")
    (link := tmp_path / "link.bam").symlink_to(reads)
    for pipeline in (
        gpf.markdup(reads, reads),
        gpf.markdup(reads, tmp_path / "out.bam", metrics=reference, reference=reference),
        gpf.realign(reference, link, reads),
        gpf.germline(reference, bam=reads, output=tmp_path, keep="bam"),
    ):
        with pytest.raises(gpf.InputError, match="this is an input"):
            pipeline.run(client)
    assert reads.read_bytes() == aligned.read_bytes()
    assert reference.read_bytes() == sample.reference.read_bytes()
