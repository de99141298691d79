"""Structural variants and copy number."""
