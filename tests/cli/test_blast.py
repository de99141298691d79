import gzip
import subprocess

import pytest
from click.testing import CliRunner

from gpfdask.cli import main
from tests.blast import sequences
from tests.blast.sequences import make_database, theirs, write
from tests.support import GPFDASK, cli


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("blast")
    query = write(folder / "-my query.fa", sequences.genome_queries(6, 30_000))
    return query, make_database(folder / "pylori", sequences.genome_pieces(30_000), "nucl")


def test_from_a_fasta_file_to_a_file(files):
    query, db = files
    flags = "-task", "blastn", "-reward", 2, "-penalty", -3, "-evalue=1e-3", "-lcase_masking"
    paths = "-query", query.name, "-db", "pylori.fasta", "-out", "-hits.tsv"
    done = cli("blast", "blastn", *paths, *flags, "--cores", 2, "--parts", 3, cwd=db.parent)
    expected = theirs("blastn", query, db, task="blastn", evalue=1e-3)
    assert (done.stdout, db.with_name("-hits.tsv").read_text()) == ("", expected)


def test_from_stdin_to_stdout(files):
    query, db = files
    command = [
        *GPFDASK,
        "blast",
        "blastn",
        "-db",
        db,
        "-outfmt",
        "7 qseqid stitle",
        "-num_threads",
        "1",
    ]
    done = subprocess.run(command, input=gzip.compress(query.read_bytes()), capture_output=True)
    assert done.stdout.decode() == theirs("blastn", query, db, "7 qseqid stitle"), done.stderr


@pytest.mark.parametrize("flag", ["-html", "-culling_limit=2", "-best_hit_overhang", "-seqidlist"])
def test_a_flag_is_refused_by_name(flag):
    result = CliRunner().invoke(main, ["blast", "blastn", "-db", "absent", flag])
    assert result.exit_code == 2
    assert result.stderr.startswith(f"Error: {flag.split('=')[0]} is refused: ")


def test_help_lists_the_flags_of_blast():
    assert "-max_target_seqs" in CliRunner().invoke(main, ["blast", "-help"]).stdout
