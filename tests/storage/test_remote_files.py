"""Runs that read from and write to an S3 server on loopback."""

import json
import time
from pathlib import Path

import pytest

import gpfdask as gpf
import gpfdask.regions as gl
from gpfdask.formats.samplesheet import Sample
from gpfdask.storage import connections, uploads
from gpfdask.workflows.results_folder import write_results_to
from tests.storage.servers import _bucket, s3, store  # noqa: F401
from tests.support import cli, vcf_records
from tests.workflows.test_results_folder import Writer

# ruff: noqa: F811


@pytest.mark.full
def test_a_run_goes_from_and_to_a_bucket(store, sample, client, tmp_path):
    files = sample.reference, sample.first, sample.second
    reference, first, second = (f"s3://lab/{path.name}" for path in files)
    command = "run", "-r", reference, "-1", first, "-o", "s3://lab/results/"
    cli(*command, "-2", second, cwd=tmp_path)
    assert not list(tmp_path.iterdir())
    names = {key.rpartition("/")[2] for key in store.find("lab/results")}
    assert names == {"run.json", *json.loads(store.cat("lab/results/run.json"))["outputs"]}

    store.get_file("lab/results/variants.vcf.gz", str(fetched := tmp_path / "fetched.vcf.gz"))
    gpf.germline(*files, output=tmp_path / "local").run(client)
    assert vcf_records(fetched) == vcf_records(tmp_path / "local/variants.vcf.gz") != []
    assert "holds the results of other inputs" in cli(*command, cwd=tmp_path, status=2).stderr


def test_a_failure_uploads_nothing_and_keeps_the_copies(store, sample, tmp_path):
    url = f"s3://lab/{sample.first.name}"
    with pytest.raises(KeyboardInterrupt), gpf.Mirror(tmp_path) as mirror:
        inode = Path(mirror.input(url)).stat().st_ino
        (output := Path(mirror.output("s3://lab/a.bam"))).parent.mkdir(parents=True)
        output.write_text("reads")
        output.with_suffix(".bam.bai").write_text("index")
        raise KeyboardInterrupt
    assert not store.glob("lab/a.*")
    with gpf.Mirror(tmp_path) as mirror:
        assert Path(mirror.input(url)).stat().st_ino == inode
        mirror.output("s3://lab/a.bam")
    assert store.glob("lab/a.*") == ["lab/a.bam", "lab/a.bam.bai"]


def test_bad_urls_are_refused(store, sample, tmp_path):
    mirror, url = gpf.Mirror(tmp_path), f"s3://lab/{sample.first.name}"
    with pytest.raises(gpf.InputError, match=r"s3://lab/absent: no such file"):
        mirror.input("s3://lab/absent")
    with pytest.raises(gpf.InputError, match=r"other/results: cannot write there .no such file"):
        mirror.output("s3://other/results")
    with pytest.raises(gpf.InputError, match="Protocol not known"):
        mirror.input("nonsense://reads.fq")
    mirror.input(url)
    with pytest.raises(gpf.InputError, match="which the output would destroy"):
        mirror.output(url)
    with pytest.raises(gpf.InputError, match="can only be read"):
        mirror.output("http://127.0.0.1:1/results")


def test_a_download_from_a_bucket_outlasts_cut_connections(s3, store, tmp_path, monkeypatch):
    monkeypatch.setattr(connections, "RANGE_BYTES", 10_000)
    store.pipe_file("lab/large", content := bytes(range(256)) * 200)
    s3.cuts = 4
    assert Path(gpf.Mirror(tmp_path).input("s3://lab/large")).read_bytes() == content
    assert s3.cuts == 0


def test_a_presigned_link_is_read(store, sample, tmp_path):
    store.put_file(str(sample.known_sites), "lab/a b+c.vcf")
    path = Path(gpf.Mirror(tmp_path).input(store.sign("lab/a b+c.vcf")))
    assert (path.name, path.read_bytes()) == ("a b+c.vcf", sample.known_sites.read_bytes())


def test_a_denied_write_is_found_before_any_work(s3, store, sample, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    s3.denies = lambda method, path: method == "PUT"
    reads, query = f"s3://lab/{sample.first.name}", gl.get_example_dataset()
    for attempt in (
        lambda: gpf.germline(sample.reference, reads, output="s3://lab/denied"),
        lambda: gpf.align(sample.reference, reads, output="s3://lab/denied.bam"),
        lambda: query.materialize("s3://lab/denied"),
    ):
        with pytest.raises(gpf.InputError, match=r"lab/denied.*: cannot write there .*Denied"):
            attempt()
    assert not list(tmp_path.iterdir())


@pytest.fixture
def upload(store, client, tmp_path, monkeypatch):
    """Runs a pipeline that writes the word `reads` into files of a folder in the bucket."""
    monkeypatch.chdir(tmp_path)
    for name in "ref.fa", "ann", "bob":
        (tmp_path / name).write_text(name)

    def upload(reads, *names, force=False):
        with gpf.Mirror("copies") as mirror:
            folder = Path(mirror.output(f"s3://lab/{tmp_path.name}"))
            paths = [folder / name for name in ("variants.vcf.gz", *names)]
            (pipeline := gpf.Pipeline()).add_process(Writer(paths, reads, lambda: None))
            samples = [Sample("a", alignments=[Path(mirror.input(reads))])]
            write_results_to(folder, pipeline, tmp_path / "ref.fa", samples, [], {}, force=force)
            pipeline.run(client)

    return upload


def held(store, folder):
    found = store.cat(keys) if (keys := store.find(folder)) else {}
    texts = {key.rpartition("/")[2]: text for key, text in found.items()}
    return {name: text.decode() for name, text in texts.items() if name[:4] not in ("run.", ".gpf")}


@pytest.mark.parametrize("is_released", [False, True])
def test_a_bucket_holds_one_runs_results(store, upload, tmp_path, is_released):
    folder = f"lab/{tmp_path.name}"
    upload("ann", "a.bam", "edited.bed")
    if is_released:  # whose records have no checksums
        record = json.loads(store.cat(f"{folder}/run.json"))
        for stamp in record["outputs"].values():
            del stamp["crc32"]
        store.pipe_file(f"{folder}/run.json", json.dumps(record).encode())
    time.sleep(1.1)  # a bucket's dates are in seconds
    store.pipe({f"{folder}/edited.bed": b"abc", f"{folder}/mine.bam": b"mine"})
    with pytest.raises(gpf.InputError, match=f"s3://{folder}/? holds the results of other inputs"):
        upload("bob")
    with pytest.raises(gpf.InputError, match=r"mine\.bam is in the way"):
        upload("bob", "mine.bam", force=True)
    upload("bob", force=True)
    assert held(store, folder) == {
        "variants.vcf.gz": "bob",
        "edited.bed": "abc",
        "mine.bam": "mine",
    }


def test_an_input_in_the_bucket_stays(store, upload, tmp_path):
    upload("ann", "a.bam", "b.bam")
    reads = f"s3://lab/{tmp_path.name}/a.bam"
    with pytest.raises(gpf.InputError, match="which the output would destroy"):
        upload(reads, "a.bam", force=True)
    upload(reads, force=True)
    assert set(held(store, f"lab/{tmp_path.name}")) == {"a.bam", "a.bam.bai", "variants.vcf.gz"}


def test_a_cut_upload_leaves_no_mixture_and_is_made_good(s3, store, upload, tmp_path):
    folder = f"lab/{tmp_path.name}"
    upload("ann", "a.bam", "old.bed")
    s3.denies = lambda method, path: method == "PUT" and path.endswith("z.bed")
    with pytest.raises(gpf.InputError, match="The output is kept in"):
        upload("bob", "a.bam", "z.bed", force=True)
    assert held(store, folder) == {"a.bam": "bob", "a.bam.bai": "bob"}
    assert not store.exists(f"{folder}/run.json")
    s3.denies = None
    upload("bob", "z.bed")
    assert held(store, folder) == {"variants.vcf.gz": "bob", "z.bed": "bob"}
    assert not store.glob(f"{folder}/.*")


def test_a_bucket_that_allows_no_removal_takes_new_results_only(s3, store, upload, tmp_path):
    s3.denies = lambda method, path: method in ("DELETE", "POST")
    upload("ann")
    assert held(store, f"lab/{tmp_path.name}") == {"variants.vcf.gz": "ann"}
    with pytest.raises(gpf.InputError, match="no permission to remove"):
        upload("ann")
    gl.get_example_dataset(load=True).to_dataset_files("s3://lab/append-only")
    assert len(gl.load_from_path("s3://lab/append-only").materialize().meta) == 7


def test_no_moment_of_an_upload_passes_for_a_dataset(store, monkeypatch):
    manager, put, moments = gl.RemoteManager("s3://lab/killed"), uploads.put, []
    address = manager.address_for("half")

    def put_and_look(path, target):
        put(path, target)
        if target.endswith((".gdm", ".xml")):
            moments.append(target)
            assert manager.get_dataset_list().empty
            for folder in address, f"{address}/files":
                with pytest.raises(gpf.InputError, match="holds no samples"):
                    gl.load_from_path(folder)

    monkeypatch.setattr(uploads, "put", put_and_look)
    manager.upload_dataset(gl.get_example_dataset(load=True), "half")
    assert len(moments) == 8 and len(manager.get_dataset_samples("half")) == 7
    store.pipe_file(f"{address}/.gpfdask-being-written", b"")
    with pytest.raises(gpf.InputError, match="was interrupted"):
        manager.upload_dataset(gl.get_example_dataset(load=True), "half")
    manager.delete_dataset("half")
    assert not store.find(address)
