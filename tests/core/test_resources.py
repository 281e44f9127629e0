"""A container's limits, from files laid out as Linux lays out its control groups."""

import pytest

from spanwise import resources

V2 = {"cpu.max": "150000 100000", "memory.max": "1000", "memory.current": "700"}
V2 |= {"memory.stat": "anon 400\ninactive_file 100\nactive_file 200"}
V1 = {"cpu/cpu.cfs_quota_us": "50000", "cpu/cpu.cfs_period_us": "100000"}
V1 |= {"memory/memory.limit_in_bytes": "1000", "memory/memory.usage_in_bytes": "900"}
V1 |= {"memory/memory.stat": "total_active_file 450\ntotal_inactive_file 50"}


@pytest.mark.parametrize(
    ("memberships", "files", "cores", "memory"),
    [
        ("0::/", V2, 2, 600),
        (
            "0::/a/b",
            {f"a/{name}": text for name, text in V2.items()} | {"a/b/cpu.max": "max 1"},
            2,
            600,
        ),
        ("4:memory:/docker/x\n2:cpu,cpuacct:/docker/x", V1, 1, 600),
        ("0::/", {"cpu.max": "max 100000", "memory.max": "max"}, 64, None),
        ("1:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 64, None),
        ("", {}, 64, None),
    ],
)
def test_the_tightest_limit_holds(memberships, files, cores, memory, tmp_path, monkeypatch):
    for name, text in (files | {"memberships": memberships}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(resources, "_CGROUPS", tmp_path)
    monkeypatch.setattr(resources, "_MEMBERSHIPS", tmp_path / "memberships")
    assert resources.cores(64) == cores
    assert (
        resources.available_memory() == memory if memory else resources.available_memory() > 10**8
    )
