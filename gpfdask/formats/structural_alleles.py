"""Reads a structural variant from an ALT allele, in any of the ways that callers spell one."""

import re
from collections.abc import Mapping
from typing import NamedTuple

TYPES = DEL, DUP, INS, INV, BND = "DEL", "DUP", "INS", "INV", "BND"
# Which bases a junction keeps at its first cut, and at its second: those to the left or the right.
LEFT, RIGHT = "L", "R"
JUNCTION_TYPES = {"LR": DEL, "RL": DUP, "LL": INV, "RR": INV}
NAMED_SIDES = {"3to5": "LR", "5to3": "RL", "3to3": "LL", "5to5": "RR"}  # delly's CT
NAMED_SIDES |= {"+-": "LR", "-+": "RL", "++": "LL", "--": "RR"}  # STRANDS, of LUMPY and others
SYNONYMS = {"TRA": BND, "CTX": BND, "CN0": DEL} | {f"CN{copies}": DUP for copies in range(2, 100)}
BREAKEND = re.compile(r"([A-Za-z]*|\.)([][])(.+):([0-9]{1,10})\2([A-Za-z]*|\.)")
NOT_SEARCHED = "junctions_not_searched"  # our header line for a sample of amplicons
INTEGER = re.compile(r"[-+]?[0-9]{1,10}")


class StructuralAllele(NamedTuple):
    """`start` and `end` are cuts: each is the number of its contig's bases that lie before it."""

    type: str
    contig: str
    start: int
    end_contig: str
    end: int
    size: int  # 0 for a translocation, and for an insertion of unknown length
    sides: str = ""  # if the allele stands for one junction
    is_breakend: bool = False
    slack: int = 0  # how far a confidence interval reaches


def parse_info(text: str) -> dict[str, str]:
    return dict(entry.partition("=")[::2] for entry in text.split(";"))


def parse_allele(
    contig: str, pos: int, ref: str, alt: str, info: Mapping[str, str], number: int = 0
) -> StructuralAllele | None:
    """What ALT allele `number`, from 0, stands for. None if it has no type or no extent.

    A breakend whose mate is on the same contig has the type of the event that makes its junction.
    Its `start` is its own cut, which may lie after `end`.
    """
    if alt.isalpha():
        found = _spelled(contig, pos, ref.upper(), alt.upper(), info)
    elif mate := BREAKEND.fullmatch(alt):
        found = _breakend(contig, pos, *mate.groups())
    else:
        found = _symbolic(contig, pos, alt, info, number)
    bounds = (bound for key in ("CIPOS", "CIEND") for bound in _integers(info, key))
    return found and found._replace(slack=max(map(abs, bounds), default=0))


def _spelled(
    contig: str, pos: int, ref: str, alt: str, info: Mapping[str, str]
) -> StructuralAllele | None:
    suffix = _shared_start(ref[:0:-1], alt[:0:-1])
    ref, alt = ref[: len(ref) - suffix], alt[: len(alt) - suffix]
    start, end = pos - 1 + _shared_start(ref, alt), pos - 1 + len(ref)
    if info.get("SVTYPE") == INV:
        return StructuralAllele(INV, contig, start, contig, end, end - start)
    if not (growth := len(alt) - len(ref)):
        return None
    return StructuralAllele(INS if growth > 0 else DEL, contig, start, contig, end, abs(growth))


def _shared_start(one: str, other: str) -> int:
    differences = (at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differences, min(len(one), len(other)))


def _breakend(
    contig: str, pos: int, before: str, bracket: str, mate_contig: str, mate_pos: str, after: str
) -> StructuralAllele | None:
    if bool(before) == bool(after) or mate_contig.startswith("<"):  # a contig of an assembly
        return None
    sides = (LEFT if before else RIGHT) + (LEFT if bracket == "]" else RIGHT)
    start, end = pos - (sides[0] == RIGHT), int(mate_pos) - (sides[1] == RIGHT)
    kind, size, added = BND, 0, len(before + after) - 1
    if mate_contig == contig:
        is_first = (start, sides[0]) <= (end, sides[1])
        kind, size = JUNCTION_TYPES[sides if is_first else sides[::-1]], abs(end - start)
        if kind != INV and added > size:
            kind, size = INS, added + (size if kind == DUP else -size)
    return StructuralAllele(kind, contig, start, mate_contig, end, size, sides, is_breakend=True)


def _symbolic(
    contig: str, pos: int, alt: str, info: Mapping[str, str], number: int
) -> StructuralAllele | None:
    if not (alt.startswith("<") and alt.endswith(">")):
        return None
    name = alt[1:-1].upper().partition(":")[0]
    kind = info.get("SVTYPE") if name == "CNV" else SYNONYMS.get(name, name)
    ends, lengths = _integers(info, "END"), _integers(info, "SVLEN") or _integers(info, "INSLEN")
    size = abs(lengths[min(number, len(lengths) - 1)]) if lengths else 0
    if kind == BND:
        ends = _integers(info, "POS2") or _integers(info, "END2") or ends
        if not ends or (other := info.get("CHR2", contig)) == contig:
            return None
        return StructuralAllele(BND, contig, pos, other, ends[0], 0, _sides(info), is_breakend=True)
    if kind == INS:
        return StructuralAllele(INS, contig, pos, contig, pos, size)
    # One END cannot serve several lengths.
    end = ends[0] if ends and ends[0] > pos and len(lengths) < 2 else pos + size
    if kind not in (DEL, DUP, INV) or end == pos:
        return None
    sides = _sides(info) if kind == INV else ""
    return StructuralAllele(kind, contig, pos, contig, end, size or end - pos, sides)


def _sides(info: Mapping[str, str]) -> str:
    """Callers that write each junction of an inversion as a record of its own say which it is."""
    if "INV3" in info or "INV5" in info:  # Manta's
        return "LL" if "INV3" in info else "RR"
    return NAMED_SIDES.get(re.sub(r":\d+$", "", info.get("CT") or info.get("STRANDS", "")), "")


def _integers(info: Mapping[str, str], key: str) -> list[int]:
    """None of the values, unless all are whole numbers."""
    values = info.get(key, "").split(",")
    return list(map(int, values)) if all(map(INTEGER.fullmatch, values)) else []
