"""Measures every task of a run, and explains where the time went."""
