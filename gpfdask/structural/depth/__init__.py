"""Copy number from the depth of the reads.

    grid = Grid.of(contigs, folder, targets)           # before the passes; a new folder on scratch
    counts = grid.count(owned_reads)                   # in the survey, of one sample; add with +
    samples = [Sample(name, counts, ploidy, is_tumour), ...]
    depths = measure(samples, grid, reference, run)    # between the passes; it runs tasks
    depths[0].segments                                 # the losses and gains that depth finds
    evidence = depths[0].profile.evidence(spans)       # anywhere, for spans of any length
    evidence.likelihoods(np.arange(5) / 2)             # log10, of 0 to 4 copies in a diploid

Counts and profiles are small, since their arrays lie in the grid's folder. Evidence goes by whole
bins of 1,000 bases, or by targets. Where depth says nothing (in repeats and gaps, off the targets)
all likelihoods are 0, and the ratio is NaN.

A shotgun library is modelled by itself (`shotgun`), and targets by other samples (`batch`).
Either gives the observed and expected reads of units, which `levels` and `segments` cut up.
"""

from gpfdask.structural.depth.counting import Counts, Grid
from gpfdask.structural.depth.findings import Depth, Sample
from gpfdask.structural.depth.measuring import measure
from gpfdask.structural.depth.profile import Evidence, Profile
from gpfdask.structural.depth.segments import Segment

__all__ = ["Counts", "Depth", "Evidence", "Grid", "Profile", "Sample", "Segment", "measure"]
