"""Keeps the bases of PCR primers out of the evidence, with a scheme or without."""
