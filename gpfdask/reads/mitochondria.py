"""The names that references give to the mitochondrial genome."""

import re

MITOCHONDRION = re.compile(r"(chr)?(M|MT|Mito|MtDNA|mitochondri\w+)|NC_012920\.\d", re.IGNORECASE)
