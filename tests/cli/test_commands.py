"""The command line, as a user meets it."""

import gzip
import json
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

import gpfdask as gpf
from gpfdask.cli import main
from tests.support import GPFDASK, cli, scores_in, vcf_records


def flags_for(sample, **changes):
    flags = {"-r": sample.reference, "-1": sample.first, "-2": sample.second, "-o": "out"}
    flags |= {"--known-sites": sample.known_sites} | changes
    return [str(word) for pair in flags.items() if pair[1] for word in pair]


def messages_in(stderr):
    """All but the reports of progress."""
    return [line for line in stderr.splitlines() if not re.search("^Note: Compiling| s$", line)]


def test_help_imports_nothing_heavy():
    done = cli("run", "--help", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "--known-sites" in done.stdout and "click" in imported
    assert not imported & {"numba", "dask", "numpy", "pandas", "pysam"}


def test_the_demo_calls_its_sample_and_can_be_run_again(tmp_path):
    first, second = (cli("demo", "-o", "kept", cwd=tmp_path) for _ in range(2))
    right, missed, false = scores_in(first.stdout)
    assert right + missed == len(vcf_records(tmp_path / "kept" / "demo.truth.vcf"))
    assert missed + false <= 3
    assert second.stdout == first.stdout and "Compiling" not in second.stderr


def test_without_known_sites_the_run_says_what_it_skips(sample, tmp_path):
    done = cli("run", *flags_for(sample, **{"--known-sites": None}), "--keep-bam", cwd=tmp_path)
    (note,) = json.loads((tmp_path / "out" / "run.json").read_text())["notes"]
    assert "known sites" in note and f"Note: {note}" in done.stderr
    written = {"demo.bam", "demo.bam.bai", "variants.vcf.gz", "variants.vcf.gz.tbi", "run.json"}
    assert written <= {path.name for path in (tmp_path / "out").iterdir()}
    assert len(vcf_records(tmp_path / "out" / "variants.vcf.gz")) > 50


@pytest.mark.parametrize("more", [(), ("--intervals=some.bed",), ("--skip=quality",)])
def test_a_run_ends_with_a_summary(sample, tmp_path, more):
    (tmp_path / "some.bed").write_text("chr1\t1000\t5000\n")
    said = cli("run", *flags_for(sample), *more, cwd=tmp_path).stderr.partition("Wrote out\n")[2]
    assert f"  {len(vcf_records(tmp_path / 'out' / 'variants.vcf.gz'))} variants are in" in said
    reads = len(gzip.decompress(sample.first.read_bytes()).splitlines()) // 2
    assert (f"demo: {reads:,} reads" in said) == ("--skip=quality" not in more)
    assert ("on the intervals" in said) == ("--intervals=some.bed" in more)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("run a_1.fq a_2.fq -o out", "before 'a_1.fq'. Give FASTQ as -1 FILE -2 FILE"),
        ("align -1 my reads.fq -o out.bam", "put a path with spaces in quotes"),
        ("run -2 a_2.fq -o out", "-2 needs -1"),
        ("run -o out", "no reads were given"),
        ("run -1 a_1.fq -o calls.vcf.gz", "-o names a folder"),
    ],
)
def test_a_slip_in_the_command_is_explained(sample, tmp_path, line, cause):
    done = cli(*line.split(), "-r", sample.reference, status=2, cwd=tmp_path)
    assert cause in done.stderr and not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["a_{}.fq.gz", "a_1_S1_L001_R{}_001.fastq.gz", "a.R{}.fq"])
@pytest.mark.parametrize("make", [gpf.germline, gpf.align])
def test_forgotten_mates_get_a_note(sample, tmp_path, make, name):
    def notes(*reads):
        return make(sample.reference, *reads, output=tmp_path / "out.bam").notes

    first, second = tmp_path / name.format(1), tmp_path / name.format(2)
    first.symlink_to(sample.first)
    assert not notes(first)
    second.symlink_to(sample.second)
    (note,) = notes(first)
    assert note.startswith(f"{second.name} is not used") and not notes(first, second)


def recompressed(change):
    return lambda content: gzip.compress(change(gzip.decompress(content).splitlines(True)), 1)


BAD_INPUTS = {
    "missing": ("-2", None, "no such file"),
    "cut": ("-1", lambda content: content[:70_000], "cut short or damaged after record"),
    "shorter": ("-2", recompressed(lambda lines: b"".join(lines[:-4])), "ends after 6,299 reads"),
    "rotated": ("-2", recompressed(lambda x: b"".join(x[4:] + x[:4])), "mates are out of step"),
    "not FASTA": ("-r", lambda content: b"Dear reader,\n", "line 1: not a FASTA file"),
    "other names": ("--known-sites", lambda text: text.replace(b"chr", b"LG"), "--rename-chrs"),
    "other lengths": ("--known-sites", lambda text: text.replace(b"=36000", b"=9"), "has 9 bases"),
}


@pytest.mark.parametrize(("flag", "spoil", "cause"), BAD_INPUTS.values(), ids=BAD_INPUTS)
def test_bad_input_gives_one_message_and_no_output(sample, tmp_path, flag, spoil, cause):
    flags = flags_for(sample)
    if spoil:
        (tmp_path / "bad").write_bytes(spoil(Path(flags[flags.index(flag) + 1]).read_bytes()))
    done = cli("run", *flags_for(sample, **{flag: "bad"}), status=2, cwd=tmp_path)
    (message,) = messages_in(done.stderr)
    assert message.startswith("Error: ") and str(tmp_path / "bad") in message and cause in message
    assert "align:" not in done.stderr
    assert {path.name for path in tmp_path.iterdir()} <= {"bad"}


@pytest.mark.parametrize(
    ("number", "after", "processes"),
    [
        (signal.SIGINT, "align: insert sizes", 1),
        (signal.SIGTERM, "realign", 1),
        pytest.param(signal.SIGINT, "partition", 2, marks=pytest.mark.full),
        pytest.param(signal.SIGTERM, "partition", 2, marks=pytest.mark.full),
    ],
)
def test_an_interrupted_run_leaves_only_checkpoints(sample, tmp_path, number, after, processes):
    (scratch := tmp_path / "scratch").mkdir()
    flags = "--keep-bam", "--partition-length=1000", "--cores=2", f"--processes={processes}"
    with subprocess.Popen(
        [*GPFDASK, "run", *flags_for(sample), *flags, f"--scratch={scratch}"],
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as run:
        assert any(line.startswith(after) for line in run.stderr)
        os.killpg(run.pid, number)  # as a terminal or a batch system does
        said = messages_in(run.stderr.read())
    assert (run.returncode, said) == (130, ["Interrupted. No unfinished output was left."])
    left = {path.name for pattern in ("out/*", "out/*/*") for path in tmp_path.glob(pattern)}
    assert left - {"lock"} == {".gpfdask", "checkpoints"}
    assert not [path for path in scratch.rglob("*") if path.is_file() and path.stat().st_size]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (
            "run --bam a b --skip realign markdup",
            {"bam": ("a", "b"), "skip": ("realign", "markdup")},
        ),
        ("call --known-sites a.vcf b.vcf.gz c.bam", {"known_sites": ("a.vcf", "b.vcf.gz")}),
        ("genotype --known-sites a.vcf b.g.vcf.gz", {"gvcfs": ("b.g.vcf.gz",)}),
    ],
)
def test_a_flag_may_take_several_values(line, expected):
    name, *words = f"{line} -r ref -o out".split()
    parent = main.make_context("gpfdask", [name])  # or the command would lose -h for good
    parsed = main.get_command(parent, name).make_context(name, words, parent).params
    assert {key: parsed[key] for key in expected} == expected
