"""Calls alleles at any fraction of the reads: in mosaics, pools, mitochondria and tumours."""
