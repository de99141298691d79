"""The reference and the known sites, which a run opens and checks once for all its processes."""

import itertools
import tempfile
from pathlib import Path

from gpfdask.engine.run import Run
from gpfdask.engine.tasks import shared, tasks
from gpfdask.formats import known_sites, vcf_text
from gpfdask.formats.fasta import Reference, clean_copy
from gpfdask.formats.text import TextFile
from gpfdask.inputs.scanning import scan_files
from gpfdask.inputs.shared_cache import in_the_cache, require_shared
from gpfdask.inputs.site_store import SiteStore


def open_reference(path: Path, run: Run) -> Reference:
    def make() -> Reference:
        run.protect(path)
        files = {"the clean copy": clean_copy(path)}
        require_shared(path, lambda: in_the_cache(files), "gpfdask index", run)
        with run.step("check the reference"):
            reference = Reference.open(path)
        run.memory.reserve("the reference", len(reference.genome.bases))
        return reference

    return run.once(("reference", path), make)


def loaded_sites(run: Run) -> dict[tuple[Path, Reference, bool], SiteStore]:
    """All known sites that the run's processes have asked for so far."""
    return run.once("known sites", dict)


def load_known_sites(
    path: Path, reference: Reference, run: Run, by_allele: bool = False
) -> SiteStore:
    """Parse a file once for the run. `by_allele` gives each ALT a row of its own."""
    if (key := (path, reference, by_allele)) not in (loaded := loaded_sites(run)):
        loaded[key] = _load_known_sites(*key, run)
    return loaded[key]


def _load_known_sites(path: Path, reference: Reference, by_allele: bool, run: Run) -> SiteStore:
    ((survey, file),) = scan_files(f"scan {path.name}", [vcf_text.VcfSurvey(path)], run)
    known_sites.check_header(survey, reference)
    folder = Path(tempfile.mkdtemp(prefix="sites-", dir=run.scratch))
    common = map(shared, (file, reference, survey.contig_lengths, by_allele, folder))
    arguments = survey.chunks, itertools.count(), *common
    read = run.gather(f"read {path.name}", tasks("read_sites", _store_chunk, *arguments))
    summaries, stores = zip(*read, strict=True)
    for note in known_sites.check_sites(survey, summaries, reference):
        run.note(note)
    run.record.counts["known_sites"][str(path)] = sum(summary.sites for summary in summaries)
    return SiteStore.concat(stores)


def _store_chunk(
    chunk: vcf_text.VcfChunk,
    number: int,
    file: TextFile,
    reference: Reference,
    lengths: dict[str, int],
    by_allele: bool,
    folder: Path,
) -> tuple[known_sites.Summary, SiteStore]:
    summary, sites = known_sites.read_chunk(chunk, file, reference, lengths, by_allele)
    return summary, SiteStore.write(sites, folder, number)
