"""Reads as columns of arrays, the kernels that every stage shares, and the codecs."""
