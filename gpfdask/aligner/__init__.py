"""From FASTQ to alignments."""
