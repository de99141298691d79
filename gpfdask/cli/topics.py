"""The headings under which `--help` lists the flags."""

import click

TOPICS = {
    "Input": "-r -1 -2 --bam --remap --samplesheet --sample --known-sites --quality-encoding",
    "Output": "-o --structural --metrics --table --gvcf --keep-bam --keep-cram --consensus"
    " --parquet --force --keep-checkpoints",
    "Exomes, panels and amplicons": "--intervals --padding --primers --umi",
    "Ploidy, sex and families": "--ploidy --ploidy-regions --circular --sex --pedigree",
    "Tumours and low fractions": "--germline-resource --panel-of-normals --low-fraction",
    "Annotation": "--genes --annotate",
    "Filters and quality control": "--hard-filters --threshold",
    "Stages": "--skip --aligner --optical-distance --apply-table --quality-bins"
    " --keep-original-qualities",
    "Cores, memory and disk": "--cores --memory --processes --scratch",
    "Clusters": "--cluster --jobs --dry-run --scheduler",
    "Tuning, which is seldom needed": "--partition-length --chunk-bases --quality-codec --no-fuse",
    "Help": "--help",
}


class CommandWithTopics(click.Command):
    """Lists its flags by topic. Those that have none come first, as its own options."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        options = [one for one in self.get_params(ctx) if isinstance(one, click.Option)]
        by_flag = {flag: one for one in options for flag in one.opts}
        sections = {
            topic: [by_flag[flag] for flag in flags.split() if flag in by_flag]
            for topic, flags in TOPICS.items()
        }
        own = [one for one in options if not any(one in listed for listed in sections.values())]
        for heading, listed in ({"Options": own} | sections).items():
            if rows := [row for one in listed if (row := one.get_help_record(ctx))]:
                with formatter.section(heading):
                    formatter.write_dl(rows, col_max=24)
