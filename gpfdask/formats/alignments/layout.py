"""How BAM lays out a record: fixed fields, then name, CIGAR, bases, qualities and tags."""

import numpy as np

FIXED = np.dtype(
    [
        ("size", "<i4"),  # of the rest of the record
        ("contig", "<i4"),
        ("pos", "<i4"),
        ("name_size", "u1"),  # with its closing zero
        ("mapq", "u1"),
        ("bin", "<u2"),
        ("cigar_size", "<u2"),
        ("flag", "<u2"),
        ("seq_size", "<i4"),
        ("mate_contig", "<i4"),
        ("mate_pos", "<i4"),
        ("tlen", "<i4"),
    ]
)
FIXED_SIZE = FIXED.itemsize
PLAIN_FIELDS = ("contig", "pos", "mapq", "flag", "mate_contig", "mate_pos", "tlen")  # as in Reads

MAX_NAME_LENGTH = 254
MAX_CIGAR_LENGTH = 0xFFFF  # a longer one stays in the tag CG, where BAM keeps it
MAX_QUALITY = 93

LETTERS = np.frombuffer(b"=ACMGRSVTWYHKDBN", np.uint8)
CODES = np.full(256, 15, np.uint8)
CODES[LETTERS] = np.arange(16)
