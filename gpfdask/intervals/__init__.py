"""Intervals of the genome as arrays: sorting them, finding their neighbours, and their depth."""
