"""Pile-up, local assembly and the pair-HMM, for every caller."""
