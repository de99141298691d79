"""Primer schemes: BED files with a row for each primer, as ARTIC, iVar and samtools have them."""
