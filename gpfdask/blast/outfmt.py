"""What -outfmt asks for: a table, its columns, and what is between them."""

from typing import NamedTuple

from gpfdask.errors import InputError


def _words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


STANDARD = _words(
    "qaccver saccver pident length mismatch gapopen qstart qend sstart send evalue bitscore"
)
INTEGERS = _words(
    "qlen slen qstart qend sstart send score length nident mismatch positive gapopen gaps qframe"
    " sframe"
)
# These are kept as BLAST+ spelt them, since they are rounded or may be "N/A".
PRINTED_FLOATS = _words("evalue bitscore pident ppos")
PRINTED_INTEGERS = _words("qcovs qcovhsp qcovus staxid")
QUERY_NAMES = _words("qseqid qacc qaccver")
TEXTS = QUERY_NAMES + _words(
    "qgi sseqid sallseqid sgi sallgi sacc saccver sallacc qseq sseq frames btop ssciname scomname"
    " sblastname sskingdom staxids sscinames scomnames sblastnames sskingdoms stitle salltitles"
    " sstrand"
)
DELIMITERS = {"6": "\t", "7": "\t", "10": ","}


class OutputFormat(NamedTuple):
    columns: tuple[str, ...]
    delimiter: str
    has_comments: bool

    @staticmethod
    def parse(outfmt: int | str) -> "OutputFormat":
        number, *words = str(outfmt).split() or [""]
        if number not in DELIMITERS:
            raise InputError(f"-outfmt '{outfmt}': only the tables 6, 7 and 10 can be merged")
        delimiter = DELIMITERS[number]
        if words and words[0].startswith("delim="):
            delimiter = words.pop(0).removeprefix("delim=") or delimiter
        columns = [name for word in words or ["std"] for name in _columns(word)]
        return OutputFormat(tuple(dict.fromkeys(columns)), delimiter, number == "7")

    @property
    def fetched(self) -> tuple[str, ...]:
        """Its columns, and those that the merge and the regions need. A row starts with a digit."""
        return tuple(dict.fromkeys(("score", "sseqid", *STANDARD, *self.columns)))


def _columns(word: str) -> tuple[str, ...]:
    if word == "std":
        return STANDARD
    if word not in INTEGERS + PRINTED_FLOATS + PRINTED_INTEGERS + TEXTS:
        raise InputError(f"-outfmt: there is no column '{word}'; `blastn -help` lists them")
    return (word,)
