import os

import pytest

from gpfdask import InputError
from gpfdask.storage.derived import Derived
from gpfdask.storage.files import existing, refuse_repeats, size_text, staging


def test_staged_files_appear_only_at_the_end(tmp_path):
    with staging(tmp_path / "out") as hidden:
        (hidden / "result").write_text("whole")
        (hidden / "parts").mkdir()
        assert not (tmp_path / "out" / "result").exists()
    assert [path.read_text() for path in (tmp_path / "out").iterdir()] == ["whole"]


@pytest.mark.parametrize(
    ("name", "stale", "new"),
    [
        ("a.bam", ["a.bai", "a.bam.csi"], ["a.bam.bai"]),
        ("a.cram", ["a.crai"], ["a.cram.crai"]),
        ("a.vcf.gz", ["a.vcf.gz.csi"], ["a.vcf.gz.tbi"]),
        ("a.vcf", ["a.vcf.idx"], []),
    ],
)
def test_no_index_outlasts_the_file_that_it_was_made_of(tmp_path, name, stale, new):
    for one in name, *stale, *new, "b.bai":
        (tmp_path / one).write_text("old")
    with staging(tmp_path) as hidden:
        for one in name, *new:
            (hidden / one).write_text("new")
    held = {path.name: path.read_text() for path in tmp_path.iterdir()}
    assert held == dict.fromkeys([name, *new], "new") | {"b.bai": "old"}


def test_a_failure_keeps_the_earlier_file(tmp_path):
    (tmp_path / "result").write_text("earlier")
    with pytest.raises(KeyboardInterrupt), staging(tmp_path) as hidden:
        (hidden / "result").write_text("half")
        raise KeyboardInterrupt
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_only_files_are_inputs(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for name, cause in {"lost": "no such file", ".": "a folder", "pipe": "a pipe"}.items():
        with pytest.raises(InputError, match=cause):
            existing(tmp_path / name)


def test_links_and_copies_are_repeats(tmp_path):
    for name, content in {"one": "a", "other": "b", "copy": "a"}.items():
        (tmp_path / name).write_text(content)
    (tmp_path / "link").symlink_to("one")
    for name, cause in {"link": "link: the file is given twice", "copy": "copy is a copy"}.items():
        with pytest.raises(InputError, match=cause):
            refuse_repeats([tmp_path / "one", tmp_path / "other", tmp_path / name])


def test_a_dangling_link_to_an_indexs_folder_is_named(tmp_path):
    (source := tmp_path / "ref.fa").write_text(">a\nACGT\n")
    (tmp_path / "ref.fa.gpfdask").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(InputError, match=r"gpfdask is a link to .*elsewhere, which is not there"):
        Derived(source, "a").ensure(print)
    (tmp_path / "elsewhere").mkdir()
    with pytest.raises(ZeroDivisionError):  # and not the error of removing a link as a folder
        Derived(source, "a").ensure(lambda folder: 1 / 0)
    Derived(source, "a").ensure(lambda folder: (folder / "a.txt").touch())
    assert (tmp_path / "elsewhere" / "a.txt").exists()


def test_small_sizes_have_no_exponent():
    sizes = 50, 142_000, 1e6, 73_400_320, 2e12
    assert list(map(size_text, sizes)) == ["0.05 kB", "142 kB", "1 MB", "73.4 MB", "2,000 GB"]
