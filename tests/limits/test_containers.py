"""A container's memory limit and CPU quota are found and kept to."""

import pytest

from factored_mse import _limits


@pytest.mark.parametrize(
    ("groups", "files", "least"),
    [
        ("0::/", {"memory.max": 7}, 7),
        ("0::/a/b:c", {"a/b:c/memory.max": 5, "a/memory.max": "max"}, 5),
        ("0::/a/b", {"a/b/memory.max": 9, "a/memory.max": 6, "other/memory.max": 1}, 6),
        ("5:cpu:/x\n4:memory:/slurm/job\n0::/", {"memory/slurm/memory.limit_in_bytes": 4}, 4),
        ("4:memory,cpu:/docker/unseen", {"memory/memory.limit_in_bytes": 3}, 3),
        ("0::/a", {"a/memory.max": "max"}, None),
        (None, {}, None),
    ],
)
def test_a_containers_memory_limit_is_found(tmp_path, groups, files, least):
    assert min(_limits._memory_limits(with_cgroups(tmp_path, groups, files)), default=None) == least


@pytest.mark.parametrize(
    ("groups", "files", "least"),
    [
        ("0::/", {"cpu.max": "200000 100000"}, 2),
        ("0::/a/b", {"a/b/cpu.max": "max 100000", "a/cpu.max": "250000 100000", "other/cpu.max": "1 1"}, 3),
        ("0::/a/b", {"a/b/cpu.max": "5000 100000", "a/cpu.max": "400000 100000"}, 1),
        ("3:cpuset:/x\n2:cpu:/job", {"cpu/job/cpu.cfs_quota_us": 200, "cpu/job/cpu.cfs_period_us": 50}, 4),
        ("2:cpu,cpuacct:/unseen", {"cpu,cpuacct/cpu.cfs_quota_us": 150, "cpu,cpuacct/cpu.cfs_period_us": 100}, 2),
        ("2:cpu:/", {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100000}, None),
        ("0::/", {"cpu.max": "5 0"}, None),
        (None, {}, None),
    ],
)
def test_a_containers_cpu_quota_is_found(tmp_path, groups, files, least):
    assert min(_limits._cpu_quotas(with_cgroups(tmp_path, groups, files)), default=None) == least


def test_the_cpu_quota_bounds_only_the_default_number_of_threads(monkeypatch):
    monkeypatch.setattr(_limits, "_cpu_quota", lambda: 1)
    assert _limits.current_threads() == 1
    with _limits.watching(threads=3):
        assert _limits.current_threads() == 3


def with_cgroups(root, groups, files):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | ({"proc/self/cgroup": groups} if groups else {})).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{text}\n")
    return root
