"""Duplicate marking by Picard's rules. Keys move, and reads stay where they are.

reads ─► ends ─► (by name) ─► templates ─► (by key) ─► verdicts ─► flags
"""
