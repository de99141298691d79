"""The figures, as functions from a run to blocks. They know no widgets."""
