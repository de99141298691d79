"""Processes, their plan, and the tasks that run it. It knows no genomics."""
