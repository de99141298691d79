"""Duplicate marking by Picard's rules, or by molecule with UMIs. Keys move, and reads stay put.

reads ─► ends ─► (by name) ─► templates ─► (by key) ─► verdicts ─► flags
"""
