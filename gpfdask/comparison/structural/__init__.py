"""Compares structural variants with a truth set, by their places and sizes."""
