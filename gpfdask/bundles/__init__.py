"""The typed resources, the partitioning of the genome, and the processes that work on it."""
