"""Runs that read from and write to an S3 server on loopback."""

import json
import os
from pathlib import Path

import fsspec
import pytest
from moto.server import ThreadedMotoServer

import gpfdask as gpf
from tests.support import cli, vcf_records


@pytest.fixture(scope="module")
def store(sample):
    """A bucket with the sample. No key, setting or proxy of this machine is looked up."""
    (server := ThreadedMotoServer("127.0.0.1", 0, verbose=False)).start()
    settings = {
        "AWS_ENDPOINT_URL": "http://{}:{}".format(*server.get_host_and_port()),
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "dummy",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "no_proxy": "*",
    }
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_"))]:
            patch.delenv(name)
        for name, value in settings.items():
            patch.setenv(name, value)
        store = fsspec.filesystem("s3", use_listings_cache=False)
        store.mkdir("lab")
        for path in sample.reference, sample.first, sample.second:
            store.put_file(str(path), f"lab/{path.name}")
        yield store
        store.rm("lab", recursive=True)  # moto's servers in one process share their buckets
        store.clear_instance_cache()
    server.stop()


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
    with pytest.raises(gpf.InputError, match="s3://other/results: no such file or bucket"):
        mirror.output("s3://other/results")
    with pytest.raises(gpf.InputError, match="Protocol not known"):
        mirror.input("nonsense://reads.fq")
    mirror.input(url)
    with pytest.raises(gpf.InputError, match="which the output would destroy"):
        mirror.output(url)
