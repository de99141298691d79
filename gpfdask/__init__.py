"""From sequencing reads to variants in one fused, in-memory Dask pipeline."""
