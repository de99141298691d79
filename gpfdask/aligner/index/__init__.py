"""Builds minibwa's index in less memory than it takes to load, and on all cores.

The files are those that minibwa's own builder writes, which needs 19 bytes for each base.
"""
