"""The INFO fields that a pedigree adds to the variants.

    DENOVO=son;DENOVO_Q=48;INHERITANCE=de_novo:son,dominant:son

Without a pedigree, the variants have none of them.
"""

import re

from gpfdask.variants.header import Field

DE_NOVO, RECESSIVE, COMPOUND = "de_novo", "recessive", "compound_heterozygous"
DOMINANT, X_LINKED = "dominant", "x_linked"
MODES = (DE_NOVO, RECESSIVE, COMPOUND, DOMINANT, X_LINKED)

DENOVO = Field("DENOVO", ".", "String", "Children with an allele that neither parent has")
DENOVO_Q = Field("DENOVO_Q", ".", "Integer", "For each of DENOVO, its weakest evidence, in Phred")
INHERITANCE = Field(
    "INHERITANCE", ".", "String", "Modes of inheritance that the genotypes fit, as MODE:SAMPLE"
)


def encoded(name: str) -> str:
    """A sample's name as INFO can hold it, in the percent encoding of VCF 4.3."""
    return re.sub(r"[%;=,\s]", lambda found: f"%{ord(found[0]):02X}", name, flags=re.ASCII)


def label(mode: str, name: str) -> str:
    """An entry of INHERITANCE. The mode ends at the first colon."""
    return f"{mode}:{encoded(name)}"
