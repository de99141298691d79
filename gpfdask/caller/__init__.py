"""From alignments to variants."""
