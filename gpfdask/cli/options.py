"""The flags, each defined once. Their names are the keywords of the Python API."""

import functools
import re
import tempfile
from collections.abc import Callable
from typing import Any

import click

from gpfdask.cli.topics import CommandWithTopics

Decorator = Callable[[Any], Any]


class AtLeast(click.ParamType):
    """As click.IntRange, but without its "[x>=1]" in the help."""

    name = "integer"

    def __init__(self, least: int) -> None:
        self.range = click.IntRange(min=least)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        return self.range.convert(value, param, ctx)


PATH = click.Path(readable=False)  # the API checks files, and words the faults
POSITIVE = AtLeast(1)


def _use_for_temporary_files(context: click.Context, _: object, scratch: str | None) -> str | None:
    """This process's own, and its libraries', go there too. Workers have their own folders."""
    if scratch:
        from gpfdask.storage.files import scratch_folder

        context.call_on_close(functools.partial(setattr, tempfile, "tempdir", tempfile.tempdir))
        tempfile.tempdir = str(scratch_folder(scratch))
    return scratch


def together(*decorators: Decorator) -> Decorator:
    def decorate(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


class Command(CommandWithTopics):
    """Lets a repeatable flag take several values at once, as in `--bam a.bam b.bam`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        repeatable = {flag for p in self.params if p.multiple for flag in p.opts}
        has_arguments = any(isinstance(p, click.Argument) for p in self.params)
        spelled_out: list[str] = []
        for word in args:
            flag = spelled_out[-2] if len(spelled_out) > 1 else None
            is_value = not has_arguments or _is_one_more(word, flag)
            if flag in repeatable and is_value and not word.startswith("-"):
                spelled_out.append(flag)
            spelled_out.append(word)
        if takes_fastq := any("-1" in p.opts for p in self.params):
            ctx.allow_extra_args = True  # to refuse them below, with a hint
        left = super().parse_args(ctx, spelled_out)
        if left and takes_fastq and not ctx.resilient_parsing:
            ctx.fail(
                f"no flag stands before '{left[0]}'. Give FASTQ as -1 FILE -2 FILE,"
                " and put a path with spaces in quotes"
            )
        return left


def _is_one_more(path: str, flag: str | None) -> bool:
    """Tells one more file of a flag from the reads or VCFs that may follow, by its suffix."""
    suffix = {"--known-sites": r"(?<!\.g)\.vcf", "--strata": r"\.bed"}.get(flag or "")
    return bool(suffix and re.search(rf"{suffix}(\.b?gz)?(\?.*)?$", path, re.IGNORECASE))


def _levels(ctx: click.Context, param: click.Parameter, text: str | None) -> list[int]:
    return [click.INT(level, param, ctx) for level in text.split(",")] if text else []


def _limits(ctx: click.Context, param: click.Parameter, texts: list[str]) -> dict[str, float]:
    limits = {}
    for text in texts:
        name, equals, limit = text.partition("=")
        if not equals:
            raise click.BadParameter(f"'{text}' is not NAME=VALUE, as gap_depth=20 is")
        limits[name.strip().replace("-", "_")] = click.FLOAT(limit, param, ctx)
    return limits


def reference(required: bool = True) -> Decorator:
    text = "The reference, as FASTA." if required else "The reference, where needed, as for CRAM."
    return click.option("-r", "--reference", type=PATH, required=required, help=text)


def output(text: str) -> Decorator:
    return click.option("-o", "--output", type=PATH, required=True, help=text)


reads_in = click.argument("reads", nargs=-1, type=PATH, required=True)
reads_out = output("The sorted, indexed output: .bam, .cram or .sam.")
variants_out = output("The output: .vcf.gz, with an index, or .vcf.")
known_sites = click.option(
    "--known-sites",
    type=PATH,
    multiple=True,
    help="VCF files of known variants, such as dbSNP. Recalibration needs them.",
)
sample = click.option(
    "--sample",
    metavar="NAME",
    help="The sample's name.  [default: from the FASTQ's name, or the read groups' SM]",
)
aligner = click.option(
    "--aligner",
    type=click.Choice(["minibwa", "bwa-mem"]),
    default="minibwa",
    show_default=True,
    help="minibwa is built in; bwa-mem runs the program bwa, and is slower.",
)
hard_filters = click.option(
    "--hard-filters", is_flag=True, help="Add GATK's hard filters to FILTER."
)
thresholds = click.option(
    "--threshold",
    "thresholds",
    multiple=True,
    metavar="NAME=VALUE",
    callback=_limits,
    help="Change a threshold of quality control, such as gap_depth=20.",
)
pedigree = click.option(
    "--pedigree", type=PATH, help="A PED file: the samples' parents and sexes, and who is affected."
)
primers = click.option(
    "--primers", type=PATH, help="BED of the amplicons' primers, which are clipped before calling."
)
partition_length = click.option(
    "--partition-length",
    type=POSITIVE,
    metavar="BASES",
    help="How much of the genome one task takes. Crowded stretches are split further."
    "  [default: 1000000]",
)

aligning = together(
    click.option(
        "-1",
        "first",
        type=PATH,
        help="FASTQ of first mates, of interleaved pairs, or of single reads.",
    ),
    click.option("-2", "second", type=PATH, help="FASTQ of second mates."),
    click.option("--bam", type=PATH, multiple=True, help="SAM, BAM or CRAM files, aligned or not."),
    click.option(
        "--quality-encoding",
        type=click.Choice(["phred33", "phred64", "solexa"]),
        help="The encoding of qualities, which only old FASTQ files need.",
    ),
    click.option(
        "--umi",
        metavar="STRUCTURE",
        help="Where the reads' bases hold UMIs, as fgbio's read structure: 3M2S+T for both mates,"
        " or '+T 8M+T' for each. UMIs in read names or RX are found without it.",
    ),
    aligner,
    click.option(
        "--chunk-bases", type=POSITIVE, metavar="BASES", help="How many bases one task aligns."
    ),
)
marking = click.option(
    "--optical-distance",
    type=AtLeast(0),
    default=100,
    show_default=True,
    metavar="PIXELS",
    help="Duplicates this close count as optical in the metrics. Give 2500 for a patterned"
    " flow cell.",
)
recalibrating = together(
    click.option(
        "--quality-bins",
        metavar="Q,Q,...",
        callback=_levels,
        help="Round recalibrated qualities to these levels, such as 10,20,30.",
    ),
    click.option(
        "--keep-original-qualities",
        is_flag=True,
        help="Keep the qualities from before recalibration, in the tag OQ.",
    ),
)
ploidy = together(
    click.option(
        "--ploidy",
        type=POSITIVE,
        metavar="N",
        help="The ploidy of all contigs.  [default: 2; by sex on human X and Y]",
    ),
    click.option(
        "--ploidy-regions",
        type=PATH,
        help="BED whose fourth column sets the ploidy of its regions.",
    ),
    click.option(
        "--sex",
        type=click.Choice(["XX", "XY"], case_sensitive=False),
        help="The sample's sex, for the ploidy of X and Y.  [default: from the reads]",
    ),
    click.option(
        "--circular",
        multiple=True,
        metavar="CONTIG",
        help="A circular contig, such as a plasmid. Mitochondria are known by name.",
    ),
)
calling = together(
    click.option(
        "--intervals", type=PATH, help="Call only in these regions: BED, or an interval list."
    ),
    click.option(
        "--padding",
        type=AtLeast(0),
        default=0,
        metavar="BASES",
        help="Widen each interval by this much on both sides.",
    ),
    primers,
    ploidy,
    click.option(
        "--low-fraction",
        is_flag=True,
        help="Call alleles at any fraction of the reads, as in mosaics, pools and viruses.",
    ),
    click.option(
        "--gvcf",
        is_flag=True,
        help="Write a gVCF for each sample, to join later with `gpfdask genotype`.",
    ),
    hard_filters,
)
tumours = together(
    click.option(
        "--germline-resource",
        type=PATH,
        help="A VCF with AF, such as gnomAD's, to mark a tumour's inherited variants.",
    ),
    click.option(
        "--panel-of-normals", type=PATH, help="A VCF of recurrent artifacts, to mark in tumours."
    ),
)
annotating = together(
    click.option(
        "--genes", type=PATH, help="GFF3 or GTF of genes, to add each variant's consequences."
    ),
    click.option(
        "--annotate",
        multiple=True,
        metavar="FILE:FIELD,...",
        help="Copy fields from a VCF, BCF or BED file, as in gnomad.vcf.gz:AF. NEW=FIELD renames"
        " one.",
    ),
)
machine = together(
    click.option("--cores", type=POSITIVE, metavar="N", help="Cores to use.  [default: all]"),
    click.option("--memory", metavar="SIZE", help="Memory to use, such as 16GB.  [default: all]"),
)
cluster = together(
    machine,
    click.option(
        "--processes", type=POSITIVE, metavar="N", help="How many worker processes share the cores."
    ),
    click.option(
        "--scheduler", metavar="ADDRESS", help="Run on a Dask cluster that you have started."
    ),
    click.option(
        "--cluster",
        type=click.Choice(["slurm", "pbs", "sge", "lsf", "moab", "oar", "htcondor"]),
        help="Submit jobs to this batch system. --cores, --memory and --processes are then those"
        " of each job.",
    ),
    click.option(
        "--jobs", type=POSITIVE, metavar="N", help="The most jobs to run at one time.  [default: 8]"
    ),
    click.option("--dry-run", is_flag=True, help="Print the job script, and submit nothing."),
    click.option(
        "--scratch",
        type=PATH,
        callback=_use_for_temporary_files,
        help="The folder for temporary files, on a disk with plenty of room."
        "  [default: TMPDIR; on a cluster, a hidden folder]",
    ),
)
engine = together(
    click.option(
        "--quality-codec",
        type=click.Choice(["context-ans", "delta-huffman", "zstd"]),
        default="context-ans",
        show_default=True,
        help="How base qualities are compressed between stages, without loss.",
    ),
    partition_length,
    click.option(
        "--no-fuse",
        is_flag=True,
        help="Move the reads anew for each stage, to measure what fusing the stages saves.",
    ),
    cluster,
)
