"""Files on web and FTP servers, behind bad connections, and links whose secrets stay secret."""

import gzip
import json
import os
import pickle
import random
import traceback
from pathlib import Path
from urllib.parse import quote

import numpy as np
import pytest
from click.testing import CliRunner

import gpfdask as gpf
import gpfdask.regions as gl
from gpfdask import arrays
from gpfdask.cli import main
from gpfdask.errors import without_secrets
from gpfdask.formats.samplesheet import read_samplesheet
from gpfdask.storage import remote_reading
from gpfdask.storage.files import fingerprint
from gpfdask.storage.urls import digest, public
from tests.storage.servers import PASSWORD, ftp, web  # noqa: F401
from tests.support import vcf_records

# ruff: noqa: F811

CONTENT = random.Random(1).randbytes(5000)
LARGE = random.Random(2).randbytes(10 * (MB := 1 << 20))
SIGNED = "X-Amz-Credential=AK%2F2026%3a&X-Amz-Signature=5ecre7"


@pytest.fixture(autouse=True)
def impatient(monkeypatch, tmp_path):
    monkeypatch.setattr(remote_reading, "PAUSES", (0, 0))
    monkeypatch.setattr(remote_reading, "FIRST_PAUSES", (0,))
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")


@pytest.fixture(params=["web", "ftp"])
def site(request):
    return request.getfixturevalue(request.param)


def fetch(url):
    return Path(gpf.Mirror("copies").input(url))


def with_login(url, password=PASSWORD):
    return url.replace("://", f"://ann:{quote(password, safe='')}@")


@pytest.mark.parametrize("content", [b"", CONTENT])
def test_a_file_is_fetched_under_its_name(site, content):
    path = fetch(site.add("a é.fq", content))
    assert (path.name, path.read_bytes()) == ("a é.fq", content)


def test_a_download_goes_on_where_it_was_cut(site):
    site.cuts, site.cut_after = 4, 2 * MB
    assert fetch(site.add("a", LARGE)).read_bytes() == LARGE
    assert len(site.starts) == 5 and all(np.diff(site.starts) > 0)


def test_a_server_without_ranges_is_read_from_the_start_again(site):
    site.cuts, site.has_ranges = 2, False
    assert fetch(site.add("a", CONTENT)).read_bytes() == CONTENT
    assert site.starts == [0, 0, 0]


def test_a_cut_is_seen_though_the_size_is_not_told(web):
    web.cuts, web.has_sizes, web.has_ranges = 1, False, False
    assert fetch(web.add("a", CONTENT)).read_bytes() == CONTENT


@pytest.mark.parametrize("is_replaced", [False, True])
def test_the_next_command_goes_on_with_the_same_file_only(site, is_replaced):
    url, site.cuts, site.has_ranges = site.add("a", LARGE), 100, False
    site.cut_after = 2 * MB
    with pytest.raises(gpf.InputError, match=f"{url}: ."):
        fetch(url)
    assert not list(Path("copies").rglob("a"))
    site.cuts, site.has_ranges, content = 0, True, LARGE[::-1] if is_replaced else LARGE
    if is_replaced:
        site.add("a", content)
        os.utime(site.folder / "a", (1e9, 1e9))
    assert fetch(url).read_bytes() == content
    assert (site.starts[-1] == 0) == is_replaced


def test_two_versions_are_never_joined(site):
    site.cuts, site.cut_after = 1, 2 * MB
    with remote_reading.RemoteFile(site.add("a", LARGE)) as file:
        file.read(10)
        os.utime(site.folder / "a", (1e9, 1e9))
        with pytest.raises(gpf.InputError, match="changed while it was being read"):
            file.read()


def test_a_file_without_a_date_is_known_by_its_content(site):
    site.has_dates = False
    first, again, other = (
        fingerprint(fetch(site.add("a", content))) for content in (CONTENT, CONTENT, CONTENT[::-1])
    )
    assert first == again != other


def test_a_renewed_link_is_the_same_file_and_another_query_is_not(web):
    web.query = SIGNED
    before = fetch(web.add("a.gz", packed := gzip.compress(CONTENT)))
    assert before.read_bytes() == packed
    web.query, inode = f"{SIGNED}8", before.stat().st_ino
    assert fetch(f"{web.url}/a.gz?{web.query}").stat().st_ino == inode
    links = "get", "get?id=1", "get?id=2", f"get?id=3&{SIGNED}", "get?token=1", "get?token=2"
    assert len({digest(f"{web.url}/{link}") for link in links}) == len(links)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("https://h/a.fq?sig=1&b=c@d: no", "https://h/a.fq: no"),
        ("at 'ftp://ann:p/w?rd@h:21/a', so", "at 'ftp://h:21/a', so"),
        ("ftp://ann:p@ss@h/a", "ftp://h/a"),
        ("(https://token@h/a@b)", "(https://h/a@b)"),
        ("/data/https:/ann:pw@h/a?sig=1", "/data/https:/h/a"),
        ("http://h:80/a@b and s3://lab/c. Is it?", "http://h:80/a@b and s3://lab/c. Is it?"),
    ],
)
def test_secrets_are_taken_out_of_any_message(text, shown):
    assert without_secrets(text) == shown
    assert str(pickle.loads(pickle.dumps(gpf.InputError(text)))) == shown
    assert public("https://h/a b?c=d e&sig=1") == "https://h/a%20b"


def test_each_refusal_has_its_cause_and_no_secret(web, ftp):
    web.query = SIGNED
    causes = {
        web.add("a.bed", CONTENT) + "0": "denies access .HTTP 403.",
        f"{web.url}/absent.bed?{SIGNED}": "no such file",
        with_login(f"{ftp.url}/absent.bed", "5ecre7"): "530 Authentication failed",
        f"{ftp.url}/absent.bed": "No such file",
        f"{ftp.url.replace('//', '//ann:5ecre7/5ecre7@')}/a.bed": ".",
    }
    for url, cause in causes.items():
        for use in fetch, gl.load_from_path, arrays.open:
            with pytest.raises(gpf.InputError, match=rf"\.bed: .*{cause}") as refusal:
                use(url)
            assert "5ecre7" not in "".join(traceback.format_exception(refusal.value))


def test_a_mirror_removes_only_its_own_copies(web):
    mine = [Path(folder, "mine") for folder in ("inputs", "outputs")]
    for path in mine:
        path.mkdir(parents=True)
    others = Path(gpf.Mirror(".").input(web.add("b", CONTENT)))
    with gpf.Mirror(".") as mirror:
        own = Path(mirror.input(web.add("a", CONTENT)))
    assert all(map(Path.exists, [*mine, others])) and not own.parent.exists()


def test_a_local_namesake_stands_in_only_for_a_missing_file(web):
    Path("a.fq").write_text("another person's")
    sheet = web.add("sheet.csv", b"sample,fastq_1\nann,a.fq\n")
    with gpf.Mirror("copies") as mirror:
        copy = mirror.input(sheet)
        assert read_samplesheet(copy)[0].paths == [Path("a.fq").absolute()]
        web.add("a.fq", CONTENT)
        web.cuts, web.has_ranges = 100, False
        with pytest.raises(gpf.InputError, match=f"line 2: {web.url}/a.fq: "):
            read_samplesheet(copy)


def test_a_url_never_becomes_a_local_folder(web, sample):
    url = f"{web.url}/my folder?{SIGNED}"
    for attempt in gpf.index, gpf.DemoSample.simulate:
        with pytest.raises(gpf.InputError, match="folder: this must be a local path"):
            attempt(url)
    assert not list(Path().iterdir())


def test_the_command_line_prints_no_secret(web, sample):
    url = f"{web.url}/a.fq?{SIGNED}"
    for words in [url], ["-1", url], ["-1", url, "--cores", url]:
        done = CliRunner().invoke(main, ["run", "-r", str(sample.reference), "-o", "out", *words])
        assert done.exit_code == 2 and "/a.fq" in done.output and "5ecre7" not in done.output


def test_regions_and_arrays_are_read_from_links(web, ftp, tmp_path, client, caplog):
    lines = b"".join(b"chr1\t%d\t%d\n" % (start, start + 5) for start in range(3000))
    arrays.realize(arrays.DelayedArray(values := np.eye(4)), tmp_path / "a.h5", "eye")
    web.query = SIGNED
    for site, login in (web, str), (ftp, with_login):
        dataset = gl.load_from_path(login(site.add("a.bed.gz", gzip.compress(lines))))
        site.cuts = 3
        result = dataset.materialize()
        assert result.regs.start.tolist() == list(range(3000)) and site.cuts == 0
        matrix = arrays.open(login(site.add("a.h5", (tmp_path / "a.h5").read_bytes())))
        assert (np.asarray(matrix) == values).all()
        with pytest.raises(gpf.InputError, match=r"b\.bed, line 3,001") as refusal:
            gl.load_from_path(login(site.add("b.bed", lines + b"chr1\tx\ty\n"))).materialize()
        gl.load_from_path(login(site.add("c.bed", b"chr1\t1\t2\tname\t1,5\n")))
        assert "c.bed: the score is read as text" in caplog.text
        shown = f"{dataset!r} {result.meta} {matrix!r} {refusal.value} {caplog.text}"
        assert "5ecre7" not in shown and "w0rd" not in shown


def test_a_matrix_whose_file_is_replaced_must_be_opened_again(web, tmp_path, client):
    arrays.realize(arrays.DelayedArray(np.eye(4)), web.folder / "a.h5", "eye")
    matrix = arrays.open(f"{web.url}/a.h5")
    os.utime(web.folder / "a.h5", (1e9, 1e9))
    with pytest.raises(gpf.InputError, match="has changed since it was opened"):
        np.asarray(matrix)


def test_a_run_reads_a_sheet_of_links_and_writes_to_a_server(web, ftp, sample, client, caplog):
    web.query = SIGNED
    first = web.add("a_1.fq.gz", sample.first.read_bytes())
    known = web.add("known.vcf", sample.known_sites.read_bytes())
    ftp.add("a_2.fq.gz", sample.second.read_bytes())
    sheet = ftp.add("sheet.csv", f"sample,fastq_1,fastq_2\ndemo,{first},a_2.fq.gz\n".encode())
    with pytest.raises(gpf.InputError, match=r"out: cannot write there \(550"):
        gpf.germline(sample.reference, samplesheet=sheet, output=f"{ftp.url}/out")

    options = {"samplesheet": with_login(sheet), "known_sites": [known], "keep": "bam"}
    gpf.germline(sample.reference, output=with_login(f"{ftp.url}/out"), **options).run(client)
    assert not list(Path().iterdir())
    files = sample.reference, sample.first, sample.second
    gpf.germline(*files, known_sites=sample.known_sites, output="local").run(client)
    out = ftp.folder / "out"
    assert vcf_records(out / "variants.vcf.gz") == vcf_records(Path("local/variants.vcf.gz")) != []

    record = json.loads((out / "run.json").read_text())
    assert {path.name for path in out.iterdir()} == {"run.json", *record["outputs"]}
    origins = [one["path"] for one in record["inputs"][1:]]
    assert origins == [f"{web.url}/a_1.fq.gz", f"{ftp.url}/a_2.fq.gz"]
    contents = [path.read_bytes() for path in out.iterdir()] + [caplog.text.encode()]
    for content in contents:
        text = gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content
        assert b"5ecre7" not in text and b"w0rd" not in text
