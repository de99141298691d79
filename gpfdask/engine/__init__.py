"""Processes, their plan, and the cluster that runs them. It knows no genomics."""
