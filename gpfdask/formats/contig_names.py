"""The names that a contig may have, by section 1.2.1 of SAM's specification.

VCF has the same rule since 4.3. Picard and GATK refuse a file of any version that breaks it.
"""

import re
from collections.abc import Iterable

from gpfdask.errors import InputError

IN_FASTA = "in the FASTA, and in the files that were made with it"
IN_HEADER = "with `samtools reheader`"

_NOT_IN_SAM = re.compile(r"""^[*=]|[^!-~]|[\\,"'`()\[\]{}<>]""")
# Picard takes a record that starts with # for a comment, and cannot parse an ID with =.
_NOT_IN_VCF = re.compile(rf"^#|=|{_NOT_IN_SAM.pattern}")


def check_for_sam(names: Iterable[str], place: object, where: str = IN_FASTA) -> None:
    """Refuse names that SAM, BAM and CRAM cannot hold. `where` says where to rename them."""
    _check(names, _NOT_IN_SAM, "SAM, BAM or VCF", place, where)


def check_for_vcf(names: Iterable[str], place: object) -> None:
    """Refuse those too that only VCF cannot hold."""
    _check(names, _NOT_IN_VCF, "VCF", place, IN_FASTA)


def _check(
    names: Iterable[str], forbidden: re.Pattern[str], formats: str, place: object, where: str
) -> None:
    for name in names:
        if found := forbidden.search(name):
            has = "has" if found.start() else "starts with"
            raise InputError(
                f"{place}: {name[:80]!r} cannot name a contig in {formats}, since it {has}"
                f" {found[0]!r}: Picard and GATK could not read the file. Rename it {where}"
            )
