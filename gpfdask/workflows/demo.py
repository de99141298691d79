"""A simulated sample whose true variants are known, to try gpfdask on."""

import filecmp
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from gpfdask.formats import vcf_parser
from gpfdask.storage.files import PathLike, staging
from gpfdask.variants import frames
from gpfdask.workflows import simulation

LENGTHS = {"chr1": 120_000, "chr2": 60_000, "chr3": 20_000}
KNOWN_SHARE = 0.9
KEY = {"chrom": "str", "pos": "int64", "ref": "str", "alt": "str"}


@dataclass(frozen=True)
class DemoSample:
    """The files of a simulated sample, from `DemoSample.simulate(folder)`."""

    reference: Path
    first: Path
    second: Path
    known_sites: Path
    truth: Path

    @staticmethod
    def simulate(folder: PathLike, seed: int = 1, scale: float = 1) -> "DemoSample":
        """Write 200 kb, times `scale`, at a depth of 30."""
        folder, rng = Path(folder).expanduser(), np.random.default_rng(seed)
        names = "demo.fa", "demo_1.fq.gz", "demo_2.fq.gz", "demo.known.vcf", "demo.truth.vcf"
        lengths = {name: int(length * scale) for name, length in LENGTHS.items()}
        contigs = simulation.random_genome(rng, lengths)
        variants = simulation.random_variants(rng, contigs)
        known = [variant for variant in variants if rng.random() < KNOWN_SHARE]
        with simulated_into(folder) as hidden:
            files = DemoSample(*(hidden / name for name in names))
            simulation.write_fasta(files.reference, contigs)
            simulation.write_vcf(files.truth, contigs, variants)
            simulation.write_vcf(files.known_sites, contigs, known)
            simulation.write_reads(rng, [files.first, files.second], contigs, variants)
        return DemoSample(*(folder / name for name in names))

    def compare(self, calls: pd.DataFrame | PathLike) -> pd.DataFrame:
        """Count the SNPs and indels of a frame or a VCF that are right, missed and false.

        A wrong genotype is both missed and false.
        """
        both = _copies(self.truth).merge(_copies(calls), how="outer", indicator="verdict")
        verdicts = both.verdict.cat.rename_categories(
            {"both": "right", "left_only": "missed", "right_only": "false"}
        )
        kinds = np.where(both.ref.str.len() == both.alt.str.len(), "SNPs", "indels")
        counts = pd.crosstab(kinds, verdicts, dropna=False)[["right", "missed", "false"]]
        return counts.rename_axis(index=None, columns=None)


@contextmanager
def simulated_into(folder: Path) -> Iterator[Path]:
    """Where to write. An equal file stays as it is, so that a second run finds the same inputs."""
    with staging(folder) as hidden:
        yield hidden
        names = [path.name for path in hidden.iterdir()]
        for name in filecmp.cmpfiles(hidden, folder, names, shallow=False)[0]:
            (hidden / name).unlink()


def _copies(variants: pd.DataFrame | PathLike) -> pd.DataFrame:
    """One sample's variants, with the copies that it has of each."""
    if not isinstance(variants, pd.DataFrame):
        variants = frames.to_frame(*vcf_parser.parse_file(Path(variants).expanduser()))
    (genotypes,) = (variants[column] for column in variants if column.endswith(".GT"))
    return variants[list(KEY)].astype(KEY).assign(copies=genotypes.str.count("1"))
