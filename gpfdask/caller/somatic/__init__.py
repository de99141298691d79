"""Calls the mutations of tumours, against their normals or alone."""
