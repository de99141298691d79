"""Joint genotypes from single samples' gVCFs."""
