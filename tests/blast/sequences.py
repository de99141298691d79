"""Real sequences from two Debian packages, and BLAST+ itself to compare with."""

import functools
import gzip
import itertools
import os
from pathlib import Path
from random import Random

from gpfdask import blast
from gpfdask.blast import programs
from tests.support import missing, tool

os.environ.update(programs.OFFLINE)

UNIPROT = Path("/usr/share/doc/mmseqs2/example-data")
PYLORI = Path("/usr/share/doc/ragout/examples/H.Pylori/references")
CODONS = dict(
    zip(
        "FLSYCWPHQRIMTNKVADEG",
        "TTT CTG TCT TAT TGT TGG CCG CAT CAG CGT ATT ATG ACC AAC AAA GTG GCG GAT GAA GGC".split(),  # noqa: SIM905
        strict=True,
    )
)


@functools.cache
def _read(path, package):
    tool("blastn", "-version")
    if not path.exists():
        missing(f"the Debian package {package}")
    content = gzip.decompress(path.read_bytes()).decode()
    entries = (entry.split("\n", 1) for entry in content[1:].split("\n>"))
    return [(title.strip(), letters.replace("\n", "")) for title, letters in entries]


def proteins():
    return _read(UNIPROT / "DB.fasta.gz", "mmseqs2-examples")


def query_proteins():
    return _read(UNIPROT / "QUERY.fasta.gz", "mmseqs2-examples")


def genome(strain):
    return _read(PYLORI / f"{strain}.fasta.gz", "ragout-examples")[0][1]


def genome_pieces(length=None):
    """The start of four strains, in pieces of uneven length. The fifth, G27, gives the queries."""
    rng, pieces = Random(0), []
    for strain in ("ELS37", "Gambia94_24", "Puno120", "SJM180"):
        bases, start = genome(strain)[:length], 0
        while start < len(bases):
            end = start + rng.randint(200, 7000)
            pieces.append((f"{strain}_{start} of H. pylori", bases[start:end]))
            start = end
    return pieces


def genome_queries(count, length=None):
    rng, bases = Random(1), genome("G27")[:length]
    sizes = itertools.islice(itertools.cycle([30, 100, 300, 1000, 2000, 5000]), count)
    starts = ((rng.randrange(len(bases) - size), size) for size in sizes)
    return [(f"G27_{start}", bases[start : start + size]) for start, size in starts]


def as_genes(records):
    return [
        (title, "".join(CODONS.get(one, "NNN") for one in letters)) for title, letters in records
    ]


def family(letters, count, rng):
    """Relatives with changes, gaps and foreign stretches, which reorder them as BLAST+ refines."""
    alphabet = sorted(set(letters))
    for number in range(count):
        rate = rng.uniform(0.02, 0.12)
        copy = [rng.choice(alphabet) if rng.random() < rate else one for one in letters]
        for _ in range(rng.randrange(4)):
            at = rng.randrange(len(copy))
            copy[at : at + rng.randrange(25)] = rng.choices(alphabet, k=rng.randrange(25))
        yield f"relative{number}", "".join(copy)


def write(path, records):
    path.write_text("".join(f">{title}\n{letters}\n" for title, letters in records))
    return path


def make_database(base, records, alphabet, *flags):
    fasta = write(base.with_name(f"{base.name}.fasta"), records)
    tool("makeblastdb", "-in", fasta, "-dbtype", alphabet, "-out", base, *flags)
    return base


def theirs(program, query, db, outfmt=6, **flags):
    pairs = ([f"-{name}"] + [value] * (value is not True) for name, value in flags.items())
    return tool(program, "-query", query, "-db", db, "-outfmt", outfmt, *itertools.chain(*pairs))


def text(hits):
    return b"".join(hits.text()).decode()


def compare(client, program, query, db, parts, **flags):
    """Return the last hits, having seen that all are BLAST+'s own."""
    expected = theirs(program, query, db, **flags).splitlines()
    assert any(not line.startswith("#") for line in expected)
    for count in parts:
        hits = blast.search(program, query, db, parts=count, groups=1, client=client, **flags)
        assert text(hits).splitlines() == expected, f"in {count} parts"
    return hits
