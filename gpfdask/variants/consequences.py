"""The INFO fields that `--genes` adds, and how severe each consequence is.

    gene=KCNE1;consequence=missense;severity=MODERATE;transcript=ENST01;protein_change=38S>38G

They describe a record's most severe consequence. BCSQ has all that `bcftools csq` finds.
"""

from gpfdask.variants.header import Field

HIGH, MODERATE, LOW, MODIFIER = SEVERITIES = "HIGH", "MODERATE", "LOW", "MODIFIER"

# The terms of `bcftools csq`, from the most severe down, in the classes of Ensembl's VEP.
TERMS = {
    HIGH: (
        *("splice_acceptor", "splice_donor", "stop_gained", "frameshift", "stop_lost"),
        "start_lost",
    ),
    MODERATE: (
        *("feature_truncation", "feature_elongation", "inframe_altering", "inframe_insertion"),
        *("inframe_deletion", "missense", "coding_sequence"),
    ),
    LOW: ("splice_region", "start_retained", "stop_retained", "synonymous"),
    # csq says non_coding for the introns of a non-coding transcript too, so it comes last.
    MODIFIER: ("5_prime_utr", "3_prime_utr", "intron", "non_coding"),
}
SEVERITY_OF = {term: severity for severity, terms in TERMS.items() for term in terms}
_RANKS = {term: rank for rank, term in enumerate(SEVERITY_OF)}

GENE = Field("gene", "1", "String", "The gene of the most severe consequence")
CONSEQUENCE = Field("consequence", "1", "String", "The most severe consequence")
SEVERITY = Field("severity", "1", "String", f"Its class: {', '.join(SEVERITIES)}")
TRANSCRIPT = Field("transcript", "1", "String", "Its transcript")
PROTEIN_CHANGE = Field("protein_change", "1", "String", "Its change of the protein")
SUMMARY = GENE, CONSEQUENCE, SEVERITY, TRANSCRIPT, PROTEIN_CHANGE

# `bcftools +split-vep` finds the names of the parts after "Format:".
BCSQ = Field(
    "BCSQ",
    ".",
    "String",
    "Haplotype-aware consequence annotation from BCFtools/csq, which takes 0/1 for 0|1."
    " Format: Consequence|gene|transcript|biotype|strand|amino_acid_change|dna_change",
)
BCSQ_MASK = Field(
    "BCSQ", ".", "Integer", "Bitmask of indexes to INFO/BCSQ, with interleaved haplotypes"
)


def worst_term(consequence: str) -> str:
    """The most severe of terms that are joined by &, as in "missense&splice_region"."""
    return min(consequence.split("&"), key=rank_of_term)


def rank_of_term(term: str) -> int:
    """0 for the most severe. A remark such as NMD_transcript comes last."""
    return _RANKS.get(term, len(_RANKS))
