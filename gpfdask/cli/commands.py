"""The commands."""

import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

import gpfdask
import gpfdask_widgets
from gpfdask.cli import options, running
from gpfdask.cli.annotate import annotate
from gpfdask.cli.blast import blast
from gpfdask.cli.compare import compare
from gpfdask.cli.options import PATH
from gpfdask.cli.summary import summary

FILE_ENDINGS = (".vcf", ".vcf.gz", ".bcf", ".sam", ".bam", ".cram")


@click.group(
    cls=running.Group,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="gpfdask")
def main() -> None:
    """From sequencing reads to variants and quality control, in one Dask pipeline."""


@main.command()
@click.option("-o", "--output", type=PATH, help="Keep the sample and the results in this folder.")
@options.engine
def demo(output: str | None, **flags: Any) -> None:
    """Simulate a small sample, call it, and compare with its truth."""
    with tempfile.TemporaryDirectory() as temporary, ExitStack() as beside:
        folder = output or temporary
        with running.importing():
            beside.enter_context(running.compiling_early("germline", flags))
            sample = gpfdask.DemoSample.simulate(folder)
        reads = {"reference": sample.reference, "first": sample.first, "second": sample.second}
        flags |= {"known_sites": [sample.known_sites], "output": folder, "keep": "bam"}
        with running.finished(_reported_germline, **reads, **flags) as pipeline:
            assert pipeline.record_path
            scores = sample.compare(pipeline.record_path.with_name("variants.vcf.gz"))
    click.echo(f"\nThe calls, against the sample's true variants:\n{scores.to_string()}")
    click.echo(f"\nThe files are in {output}" if output else "\nTo keep the files, give -o FOLDER")


@main.command()
@click.argument("reference", type=PATH)
@options.aligner
@options.machine
def index(**flags: Any) -> None:
    """Check a reference and build its index, which `run` would do on first use."""
    from gpfdask.cli.progress import shown_progress  # too slow an import for --help

    with shown_progress() as progress:
        folder = gpfdask.index(**flags, progress=progress)
    click.echo(f"The index is in {folder}", err=True)


@main.command()
@options.reference()
@options.aligning
@click.option(
    "--samplesheet",
    type=PATH,
    help="A CSV file that lists samples and their lanes, in nf-core/sarek's layout.",
)
@options.output("The folder for the results.")
@options.known_sites
@options.sample
@click.option(
    "--remap", is_flag=True, help="Align the reads of --bam again, even if they are aligned."
)
@click.option(
    "--skip",
    type=click.Choice(["markdup", "realign", "recalibrate", "phase", "structural", "quality"]),
    multiple=True,
    help="Stages to leave out.",
)
@click.option(
    "--keep-bam",
    is_flag=True,
    help="Write each sample's cleaned reads as BAM, with recalibrated qualities.",
)
@click.option("--keep-cram", is_flag=True, help="Write them as CRAM instead.")
@click.option(
    "--force",
    is_flag=True,
    help="Ignore checkpoints, and replace the folder's results even if they are of other reads.",
)
@click.option(
    "--keep-checkpoints",
    is_flag=True,
    help="Keep the checkpoints after success, so that other settings need no new alignment.",
)
@options.marking
@options.recalibrating
@options.calling
@options.tumours
@click.option(
    "--consensus",
    is_flag=True,
    help="Write each sample's sequence as FASTA, with N where it is unsure.",
)
@options.pedigree
@options.annotating
@click.option("--parquet", is_flag=True, help="Write the variants as Parquet too.")
@options.thresholds
@options.engine
def run(keep_bam: bool, keep_cram: bool, **flags: Any) -> None:
    """Align, clean and check reads, and call their variants.

    Give the reads as -1 and -2, as --bam, or in a --samplesheet. For example:

    \b
      gpfdask run -r ref.fa -1 a_1.fq.gz -2 a_2.fq.gz -o results

    Then open results/report.html. The calls are in results/variants.vcf.gz.
    """
    if keep_bam and keep_cram:
        raise click.UsageError("give --keep-bam or --keep-cram, not both")
    output = flags["output"]
    if output.lower().endswith(FILE_ENDINGS) and not Path(output).is_dir():
        raise click.UsageError(f"-o names a folder for all results, not a file such as {output}")
    keep = "bam" if keep_bam else "cram" if keep_cram else None
    done = running.run(_reported_germline, keep=keep, unless_written=not flags["force"], **flags)
    if done.record:
        click.echo(summary(done.record), err=True)


@main.command()
@options.reference()
@options.aligning
@options.reads_out
@options.sample
@options.engine
def align(**flags: Any) -> None:
    """Align reads."""
    running.run(gpfdask.align, **flags)


@main.command()
@options.reads_in
@options.reads_out
@click.option("--metrics", type=PATH, help="Write Picard's metrics file.")
@options.reference(required=False)
@options.marking
@options.engine
def markdup(**flags: Any) -> None:
    """Flag duplicates, as Picard's MarkDuplicates does."""
    running.run(gpfdask.markdup, **flags)


@main.command()
@options.reference()
@options.reads_in
@options.reads_out
@options.known_sites
@options.engine
def realign(**flags: Any) -> None:
    """Realign reads around indels, as GATK 3's IndelRealigner does."""
    running.run(gpfdask.realign, **flags)


@main.command()
@options.reference(required=False)
@options.reads_in
@options.reads_out
@options.known_sites
@click.option("--table", type=PATH, help="Write the table that is learnt, in GATK's format.")
@click.option("--apply-table", type=PATH, help="Apply this table instead of learning one.")
@options.recalibrating
@options.engine
def recalibrate(**flags: Any) -> None:
    """Recalibrate base qualities, as GATK's BaseRecalibrator and ApplyBQSR do."""
    running.run(gpfdask.recalibrate, **flags)


@main.command()
@options.reference()
@options.reads_in
@options.variants_out
@click.option("--structural", type=PATH, help="Write the structural variants too, to this VCF.")
@options.known_sites
@options.sample
@options.calling
@options.pedigree
@click.option("--skip", type=click.Choice(["phase"]), multiple=True, help="A stage to leave out.")
@options.annotating
@options.engine
def call(**flags: Any) -> None:
    """Call the variants of one sample, or of several jointly."""
    running.run(gpfdask.call, **flags)


@main.command()
@options.reference()
@click.argument("gvcfs", nargs=-1, type=PATH, required=True)
@options.variants_out
@options.known_sites
@options.hard_filters
@options.pedigree
@options.annotating
@options.partition_length
@options.cluster
def genotype(**flags: Any) -> None:
    """Join gVCFs, ours or GATK's, into joint genotypes."""
    running.run(gpfdask.genotype, **flags)


@main.command()
@options.reference()
@options.reads_in
@options.output("The folder for the results.")
@click.option("--intervals", type=PATH, help="The targets: BED, or an interval list.")
@options.primers
@options.known_sites
@options.sample
@options.ploidy
@options.pedigree
@options.thresholds
@click.option("--force", is_flag=True, help="Replace the results of other inputs.")
@options.engine
def qc(**flags: Any) -> None:
    """Check aligned reads, as `run` does, and give each sample a verdict."""
    done = running.run(_reported_quality_control, **flags)
    assert done.record
    click.echo(summary(done.record), err=True)


main.add_command(annotate)
main.add_command(blast)
main.add_command(compare)


def _reported_germline(**flags: Any) -> "gpfdask.Pipeline":
    return _reported(gpfdask.germline(**flags))


def _reported_quality_control(**flags: Any) -> "gpfdask.Pipeline":
    return _reported(gpfdask.quality_control(**flags))


def _reported(pipeline: "gpfdask.Pipeline") -> "gpfdask.Pipeline":
    assert pipeline.record_path
    return gpfdask_widgets.add_report(pipeline, pipeline.record_path.with_name("report.html"))
