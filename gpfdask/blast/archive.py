"""Reads from an archive of BLAST+ (-outfmt 11) what its tables round or leave out."""

import mmap
import re
from pathlib import Path

import numpy as np

from gpfdask.reads.ragged import Array

NO_OID = -1
ALIGNMENT = re.compile(rb"\n {6}\{\n {8}type ")  # one row or, if ungapped, all rows of a subject
EVALUE = re.compile(rb'id str "(?:e_value|sum_e)",\s+value real \{\s*(\d+),\s+10,\s+(-?\d+)\s*\}')
OID = re.compile(rb'db "BL_ORD_ID",\s+tag id (\d{1,10})\b')


def evalues_and_oids(path: Path) -> tuple[Array, Array]:
    """Each row's exact E-value and subject's OID. With -parse_seqids, the OIDs are NO_OID."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text:
        starts = np.array([found.start() for found in ALIGNMENT.finditer(text)], np.int64)
        rows = [(row.start(), float(b"%be%b" % row.groups())) for row in EVALUE.finditer(text)]
        named = [(oid.start(), int(oid[1])) for oid in OID.finditer(text)]
    oids = np.full(len(starts) + 1, NO_OID)
    oids[starts.searchsorted([at for at, _ in named])] = [oid for _, oid in named]
    evalues = np.array([evalue for _, evalue in rows], np.float64)
    return evalues, oids[starts.searchsorted([at for at, _ in rows])]
