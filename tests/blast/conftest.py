from types import SimpleNamespace

import pytest

from tests.blast import sequences
from tests.blast.sequences import make_database, write


@pytest.fixture(scope="session")
def small(tmp_path_factory):
    """Slices of the real sequences. `searches` has the queries and the database of each program."""
    folder = tmp_path_factory.mktemp("blast")
    proteins, pieces = sequences.proteins()[:600], sequences.genome_pieces(60_000)
    chosen = [*sequences.query_proteins()[:3], *proteins[5:600:200]]
    pylori = make_database(folder / "pylori", pieces, "nucl")
    uniprot = make_database(folder / "uniprot", proteins, "prot")
    genes = make_database(folder / "genes", pieces + sequences.as_genes(proteins[:300]), "nucl")
    bases = write(folder / "bases.fa", sequences.genome_queries(8, 60_000))
    residues = write(folder / "residues.fa", chosen)
    coding = write(
        folder / "coding.fa", sequences.as_genes(chosen[2:]) + sequences.genome_queries(4)
    )
    searches = {
        "blastn": (bases, pylori),
        "blastp": (residues, uniprot),
        "blastx": (coding, uniprot),
        "tblastn": (residues, genes),
    }
    return SimpleNamespace(proteins=proteins, pieces=pieces, searches=searches)
