"""Duplicate marking, indel realignment and base recalibration."""
