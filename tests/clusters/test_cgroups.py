import pytest

from gpfdask.clusters.memory import cgroup_limits


@pytest.mark.parametrize(
    ("membership", "mount", "file"),
    [
        ("0::/job/step\n", "", "memory.max"),
        ("5:cpu,cpuacct:/\n4:memory:/job/step\n0::/\n", "memory", "memory.limit_in_bytes"),
    ],
)
def test_the_limit_of_a_job_holds_for_its_steps(membership, mount, file, tmp_path):
    assert cgroup_limits(tmp_path) == []  # as on a Mac
    (tmp_path / "proc/self").mkdir(parents=True)
    (tmp_path / "proc/self/cgroup").write_text(membership)
    for group, limit in {"job": 8 << 30, "job/step": "max", "other": 1 << 30}.items():
        (folder := tmp_path / "sys/fs/cgroup" / mount / group).mkdir(parents=True)
        (folder / file).write_text(f"{limit}\n")
    assert cgroup_limits(tmp_path) == [8 << 30]
