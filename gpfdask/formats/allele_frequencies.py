"""How common the first ALT of each known site is, by its INFO."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpfdask.reads.ragged import Array

NUMBER = r"[0-9]*\.?[0-9]+(?:[eE][-+]?[0-9]{1,3})?"
# A text that is quick to find, and the pattern to look for where it is found.
FORMS = (
    # dbSNP from build 152 on, which lists REF first. Its billion rare sites are not worth parsing.
    (";COMMON", rf"[\t;]FREQ=[^:;\t]+:[^,;|\t]*,(?P<value>{NUMBER})"),
    ("CAF=", rf"[\t;]CAF=[^,;\t]*,(?P<value>{NUMBER})"),  # earlier builds
    ("AF=", rf"[\t;]AF=(?P<value>{NUMBER})"),  # gnomAD, 1000 Genomes, any cohort
)
FEW_CHROMOSOMES = r"[\t;]AN=[1-4]?[0-9](?:[\t;]|$)"  # under 50 are no population


def frequencies_in(lines: pa.Array) -> Array:
    """One for each record of a VCF; NaN where it has none."""
    frequencies = np.full(len(lines), np.nan, np.float32)
    for hint, pattern in FORMS:
        rows = np.flatnonzero(np.asarray(pc.match_substring_regex(lines, hint)))
        if not len(rows):
            continue
        some = lines.take(rows)
        texts = pc.struct_field(pc.extract_regex(some, pattern), "value")
        values = texts.cast(pa.float64()).to_numpy(zero_copy_only=False)
        is_sound = (values <= 1) & ~np.asarray(pc.match_substring_regex(some, FEW_CHROMOSOMES))
        frequencies[rows[is_sound]] = values[is_sound]
    return frequencies


def frequencies_by_allele(lines: pa.Array, alts: Array) -> Array:
    """One for each ALT of records that have so many `alts`. Only AF lists more than the first."""
    firsts = np.cumsum(alts) - alts
    frequencies = np.full(alts.sum(), np.nan, np.float32)
    frequencies[firsts] = frequencies_in(lines)
    rows = np.flatnonzero((alts > 1) & ~np.isnan(frequencies[firsts]))
    texts = pc.extract_regex(lines.take(rows), r"[\t;]AF=(?P<values>[^;\t]*)")
    lists = pc.split_pattern(pc.struct_field(texts, "values").fill_null(""), ",")
    is_whole = pc.list_value_length(lists).to_numpy() == alts[rows]
    numbers = pc.extract_regex(lists.filter(is_whole).flatten(), rf"^(?P<value>{NUMBER})$")
    values = pc.struct_field(numbers, "value").cast(pa.float64()).to_numpy(zero_copy_only=False)
    is_listed = np.isin(np.arange(len(alts)), rows[is_whole]).repeat(alts)
    frequencies[is_listed] = np.where(values <= 1, values, np.nan)
    return frequencies
