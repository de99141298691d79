"""How the genome is cut into partitions, from where the reads fall."""
