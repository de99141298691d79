"""The programs and flags of BLAST+: those that are handed on, and those that are refused."""

import difflib
from typing import Literal, NamedTuple

from gpfdask.errors import InputError

Alphabet = Literal["nucl", "prot"]  # as BLAST+ spells them
ALPHABET_NAMES: dict[Alphabet, str] = {"nucl": "nucleotide", "prot": "protein"}


class Program(NamedTuple):
    query: Alphabet
    database: Alphabet
    # BLAST+ searches this many letters of queries at a time, and a marginal hit can depend on the
    # other queries of its round. So batches are cut where it cuts. (blastn's rounds vary in size.)
    round_letters: int


PROGRAMS = {
    "blastn": Program("nucl", "nucl", 250_000),
    "blastp": Program("prot", "prot", 10_000),
    "blastx": Program("nucl", "prot", 10_002),
    "tblastn": Program("prot", "nucl", 20_000),
}

WITH_VALUE = (
    "comp_based_stats",
    "db_gencode",
    "db_hard_mask",
    "db_soft_mask",
    "dbsize",
    "dust",
    "evalue",
    "filtering_db",
    "gapextend",
    "gapopen",
    "matrix",
    "max_hsps",
    "max_intron_length",
    "max_target_seqs",
    "min_raw_gapped_score",
    "off_diagonal_range",
    "penalty",
    "perc_identity",
    "qcov_hsp_perc",
    "query_gencode",
    "query_loc",
    "reward",
    "searchsp",
    "seg",
    "soft_masking",
    "strand",
    "sum_stats",
    "task",
    "template_length",
    "template_type",
    "threshold",
    "window_masker_db",
    "window_size",
    "word_size",
    "xdrop_gap",
    "xdrop_gap_final",
    "xdrop_ungap",
)
SWITCHES = (
    "lcase_masking",
    "no_greedy",
    "subject_besthit",
    "ungapped",
    "use_sw_tback",
)

_LISTS = ("gilist", "ipglist", "seqidlist", "taxidlist", "taxids")
_REFUSALS = {
    "it compares subjects with each other, so a split would change the result": (
        "culling_limit",
        "best_hit_overhang",
        "best_hit_score_edge",
    ),
    "a split would change the E-values; make an alias of the list with blastdb_aliastool,"
    " and give that as -db": (*_LISTS, *(f"negative_{name}" for name in _LISTS)),
    "its statistics are not those of a database; give the FASTA file as -db": (
        "subject",
        "subject_loc",
    ),
    "an index covers the whole database, and cannot be split": ("use_index", "index_name"),
    "blast_formatter would look the queries up by their accessions, at NCBI": ("parse_deflines",),
    "the search runs on your cluster, not at NCBI": ("remote", "entrez_query"),
    "it is meant for the pairwise reports, and only tables are written; see -max_target_seqs": (
        "html",
        "line_length",
        "num_alignments",
        "num_descriptions",
        "show_gis",
        "sorthits",
        "sorthsps",
    ),
    "the queries come from FASTA, and the settings from flags": (
        "export_search_strategy",
        "import_search_strategy",
        "in_pssm",
    ),
}


def refusal(name: str) -> InputError:
    """The error for a flag that is refused or unknown."""
    for reason, names in _REFUSALS.items():
        if name in names:
            return InputError(f"-{name} is refused: {reason}")
    alike = difflib.get_close_matches(name, WITH_VALUE + SWITCHES, 1, cutoff=0.8)
    return InputError(f"-{name} is not known" + "".join(f"; try -{one}" for one in alike))
