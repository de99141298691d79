"""Repositories, and clusters whose workers cannot see the client's files."""

import os
import uuid
from pathlib import Path

import pandas as pd
import pytest
from fsspec.implementations.memory import MemoryFileSystem

import gpfdask as gpf
import gpfdask.regions as gl
from gpfdask.workflows import regions_demo
from tests.storage.servers import _bucket, s3, store  # noqa: F401
from tests.support import missing

pytestmark = pytest.mark.usefixtures("_on_a_cluster")

ENCODE = "HG19_ENCODE_BROAD_AUG_2017"
HERE = Path("/proc/self/cwd")  # which is another folder in each process


def papers_first_script(genes_path, address, mode):
    genes = gl.load_from_path(genes_path)
    promoters = genes.reg_project(
        new_field_dict={"start": genes.start - 2000, "stop": genes.start + 2000}
    )
    gl.set_remote_address(address)
    gl.login()
    gl.set_mode(mode)
    hms = gl.load_from_remote(ENCODE, owner="public")
    hms_ac = hms[hms["experiment_target"] == "H3K9ac-human"]
    mapping = promoters.map(
        hms_ac, refName="prom", expName="hm", new_reg_fields={"avg_signal": gl.AVG("signal")}
    )
    return mapping.materialize().to_matrix(
        columns_meta=["hm.biosample_term_name"],
        index_regs=["gene_symbol"],
        values_regs=["avg_signal"],
        fill_value=0,
    )


def publish(genes_path, address):
    """Return the matrix that the script is to give, by pandas alone."""
    genes = regions_demo.genes(100)
    peaks = regions_demo.histone_peaks(genes)
    genes.to_dataset_files(genes_path)
    gl.RemoteManager(address).upload_dataset(peaks, f"public.{ENCODE}")
    starts = genes.regs.assign(
        tss=genes.regs.start.where(genes.regs.strand == "+", genes.regs.stop)
    )
    marks = peaks.regs.join(peaks.meta.map("".join)).query("experiment_target == 'H3K9ac-human'")
    pairs = starts[["chr", "tss", "gene_symbol"]].merge(marks)
    hits = pairs.query("start < tss + 2000 and tss - 2000 < stop")
    return hits.pivot_table("signal", "gene_symbol", "biosample_term_name", fill_value=0)


def assert_same(matrix, expected):
    assert len(expected) == 100
    pd.testing.assert_frame_equal(
        matrix["avg_signal"],
        expected,
        check_names=False,
        check_column_type=False,
        check_index_type=False,
    )


def test_workers_need_not_see_the_clients_files(tmp_path, monkeypatch):
    if not HERE.exists():
        missing("/proc")
    with gpf.local_client(cores=2, processes=2) as cluster:
        monkeypatch.chdir(tmp_path)
        expected = publish(HERE / "genes", HERE / "repository")
        assert not any(cluster.run(os.path.exists, HERE / "genes").values())
        for mode in "local", "remote":
            gl.set_master(cluster)
            before = cluster.cluster.scheduler.n_tasks
            assert_same(papers_first_script(HERE / "genes", HERE / "repository", mode), expected)
        assert cluster.cluster.scheduler.n_tasks > before

        gl.set_partition_size(300)
        merged = gl.load_from_remote(ENCODE, "public").cover(1, "ANY")
        written = merged.materialize(HERE / "out", "kept", all_load=False)
        for copy in written, gl.load_from_remote("kept"):
            pd.testing.assert_frame_equal(copy.materialize().regs, merged.materialize().regs)


@pytest.mark.parametrize("mode", ["local", "remote"])
def test_the_repository_may_be_a_bucket(mode, store, tmp_path):  # noqa: F811
    expected = publish(tmp_path / "genes", address := f"s3://lab/{mode}")
    assert_same(papers_first_script(tmp_path / "genes", address, mode), expected)
    gl.get_remote_manager().delete_dataset(f"public.{ENCODE}")
    store.invalidate_cache()
    assert not store.find(address)
    gl.set_remote_address("s3://no-such-bucket/gmql")
    with pytest.raises(gpf.InputError, match="no-such-bucket"):
        gl.login()
    with pytest.raises(gpf.InputError, match="no-such-bucket"):
        gl.get_remote_manager().upload_dataset(tmp_path / "genes", "genes")
    assert not store.exists("no-such-bucket")


def test_a_scheduler_by_its_address(client):
    gl.set_master(client.scheduler.address)
    before = client.cluster.scheduler.n_tasks
    assert len(gl.get_example_dataset().head(3).regs) == 3
    assert client.cluster.scheduler.n_tasks > before


@pytest.fixture(params=["folder", "memory"])
def manager(request, tmp_path):
    (tmp_path / "repository").mkdir()
    is_folder = request.param == "folder"
    gl.set_remote_address(tmp_path / "repository" if is_folder else f"memory://{uuid.uuid4()}")
    manager = gl.get_remote_manager()
    manager.upload_dataset(gl.get_example_dataset(load=True), "public.first")
    manager.login("ada")
    manager.upload_dataset(gl.get_example_dataset("Example_Dataset_2", load=True), "second")
    return manager


def test_listing_and_searching(manager):
    assert manager.get_dataset_list().to_numpy().tolist() == [
        ["second", "ada"],
        ["first", "public"],
    ]
    assert manager.get_dataset_samples("first", "PUBLIC").name[6] == "S_00006.gdm"
    assert "pvalue" in manager.get_dataset_schema("second").get_attributes()
    found = manager.search((gl.MetaField("cell") == "k562") & (gl.MetaField("ID") < 3))
    assert list(found.index) == [
        ("ada", "second", "S_00001.gdm"),
        ("public", "first", "S_00001.gdm"),
    ]
    manager.login("bo")
    assert manager.get_dataset_list().name.tolist() == ["first"]
    assert manager.get_memory_usage() == 0
    with pytest.raises(
        gpf.InputError, match=r"no such dataset; there are first \(owner 'public'\)"
    ):
        gl.load_from_remote("second")
    assert len(gl.load_from_remote("second", owner="ada").materialize().meta) == 6


def test_downloading_uploading_and_deleting(manager, tmp_path):
    manager.download_dataset("public.first", tmp_path / "copy")
    manager.upload_dataset(tmp_path / "copy", "third")
    original = gl.get_example_dataset().materialize().regs
    pd.testing.assert_frame_equal(gl.load_from_remote("third").materialize().regs, original)
    manager.download_sample("third", "S_00002", tmp_path / "one", how="meta")
    assert [path.name for path in (tmp_path / "one").iterdir()] == ["S_00002.gdm.meta"]
    with pytest.raises(gpf.InputError, match="not empty"):
        manager.upload_dataset(tmp_path / "copy", "second")
    with pytest.raises(gpf.InputError, match="not empty"):
        manager.download_dataset("second", tmp_path / "one")
    for name in "..", "../../public/first", "*", "":
        with pytest.raises(gpf.InputError, match="no usable name"):
            manager.delete_dataset(name)
    manager.delete_dataset("second")
    assert manager.get_dataset_list().name.tolist() == ["third", "first"]


def test_an_interrupted_deletion_leaves_no_part_of_a_dataset(manager, monkeypatch):
    def interrupted(remove):
        def stand_in(*arguments, **named):
            remove(*arguments, **named)
            if "S_00002" in str(arguments):
                raise KeyboardInterrupt

        return stand_in

    with monkeypatch.context() as patch:
        patch.setattr(os, "unlink", interrupted(os.unlink))
        patch.setattr(MemoryFileSystem, "rm_file", interrupted(MemoryFileSystem.rm_file))
        with pytest.raises(KeyboardInterrupt):
            manager.delete_dataset("second")
    assert manager.get_dataset_list().name.tolist() == ["first"]
    with pytest.raises(gpf.InputError, match="no such"):
        gl.load_from_path(manager.address_for("second"))
    if manager.address.startswith("memory"):
        manager.delete_dataset("second")
    manager.upload_dataset(gl.get_example_dataset(load=True), "second")
    assert len(manager.get_dataset_samples("second")) == 7


def test_what_there_is_not_says_what_to_do(tmp_path):
    for master in "yarn", "spark://head:7077":
        with pytest.raises(gpf.InputError, match="address of a Dask scheduler"):
            gl.set_master(master)
    with pytest.raises(gpf.InputError, match="set_remote_address first"):
        gl.login()
    with pytest.raises(gpf.InputError, match="no client for the GMQL web service"):
        gl.set_remote_address("http://127.0.0.1/gmql-rest/")
    gl.set_remote_address(tmp_path / "absent")
    with pytest.raises(gpf.InputError, match="absent: no such file or folder"):
        gl.login()


def test_an_unfinished_upload_hinders_nobody(tmp_path):
    (tmp_path / "public/HALF/.gpfdask-1").mkdir(parents=True)
    manager = gl.RemoteManager(tmp_path)
    manager.upload_dataset(gl.get_example_dataset(load=True), "public.WHOLE")
    assert manager.get_dataset_list().name.tolist() == ["WHOLE"]
    assert len(manager.search(gl.MetaField("cell") == "K562")) == 2
