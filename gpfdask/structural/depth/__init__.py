"""Copy number from the depth of the reads.

    grid = Grid.of(contigs, folder, targets)           # before the passes; a new folder on scratch
    counts = grid.count(owned_reads)                   # in the survey, of one sample; add with +
    samples = [Sample(name, counts, ploidy, is_tumour), ...]
    depths = measure(samples, grid, reference, run)    # between the passes; it runs tasks
    evidence = depths[0].profile.evidence(spans)       # anywhere, for spans of any length
    evidence.likelihoods(np.arange(5) / 2)             # log10, of 0 to 4 copies in a diploid

Counts and profiles are small, since their arrays lie in the grid's folder. `evidence` goes by whole
bins of 1,000 bases; `evidence_in` counts the reads at hand to the base, for shorter spans. Where
depth says nothing (in repeats and gaps, off the targets) all likelihoods are 0, and `ratio` is NaN.
"""

from gpfdask.structural.depth.counting import Counts, Grid
from gpfdask.structural.depth.measuring import Depth, Sample, measure
from gpfdask.structural.depth.profile import Evidence, Profile

__all__ = ["Counts", "Depth", "Evidence", "Grid", "Profile", "Sample", "measure"]
