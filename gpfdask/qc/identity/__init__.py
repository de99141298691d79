"""Whose reads these are: contamination, lanes, sex chromosomes, kinship and the pedigree."""
