"""Compares calls with a truth set, by the haplotypes that they spell."""
