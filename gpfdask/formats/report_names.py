"""The name by which MultiQC knows a sample, in all the files that it reads."""

import re


def multiqc_name(sample: str) -> str:
    """MultiQC would cut a name at a slash and, in Picard's file, at a space or a bracket."""
    return re.sub(r"[\s/\[\]]", "_", sample)
