"""What the callers of germline, somatic and structural variants have in common."""

from collections.abc import Sequence

from gpfdask.caller.interval_files import load_intervals
from gpfdask.caller.reference_model import SITES_AFTER, SITES_BEFORE
from gpfdask.caller.settings import CallSettings
from gpfdask.caller.spans import widened
from gpfdask.engine.run import Run
from gpfdask.errors import InputError
from gpfdask.formats import contig_names, intervals
from gpfdask.formats.header import SamHeader
from gpfdask.haplotypes.circles import circular_contigs
from gpfdask.steps.partition_process import PartitionCollector
from gpfdask.storage.provenance import url_of


class CallerProcess(PartitionCollector):
    """Calls the samples that its read groups name, within the intervals of its settings."""

    downsamples = sees_molecules = True
    settings: CallSettings

    def prepare(self, run: Run) -> None:
        super().prepare(run)
        assert self.reference
        contig_names.check_for_vcf(self.reference.contigs, self.reference.path)
        self.reference_url = url_of(self.reference.path)
        self.intervals = load_intervals(self.settings, self.reference, run)

    def start(self, headers: Sequence[SamHeader], run: Run) -> None:
        by_group = [header.samples_by_group() for header in headers]
        if not all(map(any, by_group)):
            cause = "an input has no read group (@RG) with a sample (SM)"
            raise InputError(f"{cause}; name it with --sample")
        self.names = list(dict.fromkeys(name for names in by_group for name in names if name))
        self.contigs = contigs = headers[0].contigs
        self.circular = circular_contigs(contigs.names, self.settings.circular)
        self.targets = intervals.to_spans(self.intervals, contigs, self.settings.padding)
        # Where a site can lie that bears on a target.
        self.approaches = widened(self.targets, SITES_BEFORE, SITES_AFTER, contigs.lengths)
