"""Measures of the reads and the calls: depth, insert sizes, qualities, Ti/Tv."""
