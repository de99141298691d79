"""The results of the other fields as experiments: matrices of places by samples."""

from gpfdask.workflows.experiments_coverage import coverage
from gpfdask.workflows.experiments_genotypes import genotypes
from gpfdask.workflows.experiments_regions import region_map

__all__ = ["coverage", "genotypes", "region_map"]
