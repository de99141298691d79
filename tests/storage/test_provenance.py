"""Headers name the reference and the command, and a user's text stays text there."""

import json
import shlex
import shutil

import pysam
import pytest

import gpfdask as gpf
from gpfdask.storage import provenance
from tests.storage.servers import web  # noqa: F401
from tests.support import cli, tool


def lines_of(path, key):
    with pysam.VariantFile(path) as file:
        return [record.value for record in file.header.records if record.key == key]


def commands_of(path):
    with pysam.AlignmentFile(path) as file:
        return [program["CL"] for program in file.header["PG"]]


@pytest.fixture(scope="module")
def odd(sample, client, tmp_path_factory):
    """A run whose files and sample have odd names."""
    folder = tmp_path_factory.mktemp("odd")
    reference = shutil.copy(sample.reference, folder / "my ref,<é>.fa")
    options = {"sample": "mother [1]/a", "gvcf": True, "keep": "bam", "skip": ["realign"]}
    gpf.germline(reference, sample.first, sample.second, output=folder / "a\n#b", **options).run(
        client
    )
    return reference, folder / "a\n#b"


def test_python_names_its_call(odd, sample, client, tmp_path):
    reference, out = odd
    (gvcf,), (bam,) = out.glob("*.g.vcf.gz"), out.glob("*.bam")
    (command,) = lines_of(out / "variants.vcf.gz", "gpfdask_command")
    assert command.startswith(f"gpfdask.germline(reference={str(reference)!r}, first=")
    assert f"output={str(out)!r}" in command
    assert lines_of(gvcf, "gpfdask_command") == [command] and commands_of(bam) == [command] * 2
    gpf.genotype(reference, gvcf, joint := tmp_path / "joint.vcf").run(client)
    assert lines_of(joint, "gpfdask_command")[0].startswith("gpfdask.genotype(")
    for path in out / "variants.vcf.gz", gvcf, joint:
        assert lines_of(path, "reference") == [reference.as_uri()]


def test_a_command_line_is_named_without_its_secrets(odd, web, tmp_path):  # noqa: F811
    (bam,), web.query = odd[1].glob("*.bam"), "sig=5ecre7"
    link = web.add("a.bam", bam.read_bytes())
    cli("markdup", link, "-o", "it's\there.bam", cwd=tmp_path)
    *earlier, command = commands_of(tmp_path / "it's\there.bam")
    assert earlier == commands_of(bam)
    assert shlex.split(command) == [
        "gpfdask",
        "markdup",
        f"{web.url}/a.bam",
        "-o",
        r"it's\there.bam",
    ]


def test_a_command_is_one_line_of_limited_length():
    words = ["-1https://h/a b?sig=1 2", "--bam=ftp://ann:pw@h/a", "\udcff\r"]
    with provenance.carrying_out(provenance.shell_command(words)):
        assert provenance.current_command() == r"-1https://h/a%20b --bam=ftp://h/a '\udcff\r'"
    for length, shown in (4000, 4000), (4001, 4003):
        with provenance.carrying_out("a" * length):
            assert len(provenance.current_command()) == shown


@pytest.mark.full
def test_multiqc_knows_an_odd_name_once(odd, tmp_path):
    shutil.copytree(odd[1], tmp_path / "results")
    (config := tmp_path / "offline.yaml").write_text("no_version_check: true\n")
    tool("multiqc", tmp_path / "results", "--config", config, "--outdir", tmp_path)
    found = json.loads((tmp_path / "multiqc_data" / "multiqc_data.json").read_text())
    saved = found["report_saved_raw_data"]
    for section in "multiqc_gpfdask_variants", "multiqc_picard_dups":
        assert list(saved[section]) == ["mother__1__a"]
