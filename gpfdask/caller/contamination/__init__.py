"""Reads of another individual among a sample's: how many there are, and what calls make of it."""
