import subprocess

import pytest

from loopd.journal.values import ThreadReading
from loopd.process.limits import Limits
from loopd.process.meter import Meter


def limits(folder, membership, files):
    for name, text in {"membership": membership, **files}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"{text}\n")
    return Limits(folder / "membership", folder)


def test_a_jobs_limits_are_found_above_the_processs_own_group(tmp_path):
    files = {
        "job_7/step_0/memory.max": "max",
        "job_7/step_0/cpu.max": "max 100000",
        "job_7/memory.max": 1000,
        "job_7/memory.current": 900,
        "job_7/memory.stat": "anon 300\ninactive_file 500\nactive_file 100",
        "job_7/cpu.max": "250000 100000",
        "job_7/cpu.stat": "usage_usec 3000000",
    }
    found = limits(tmp_path, "0::/job_7/step_0", files)
    assert (found.memory(), found.cores()) == ([(1000, 300)], (2.5, 3))


def test_the_first_version_of_control_groups(tmp_path):
    files = {
        "memory/job/memory.limit_in_bytes": 1000,
        "memory/job/memory.usage_in_bytes": 900,
        "memory/job/memory.stat": "total_inactive_file 500",
        "cpu/cpu.cfs_quota_us": -1,
        "cpu/cpu.cfs_period_us": 100000,
        "cpu/job/cpu.cfs_quota_us": 400000,
        "cpu/job/cpu.cfs_period_us": 100000,
        "cpuacct/job/cpuacct.usage": 2 * 10**9,
    }
    found = limits(tmp_path, "4:memory:/job\n2:cpu,cpuacct:/job\n0::/", files)
    assert (found.memory(), found.cores()) == ([(1000, 400)], (4, 2))


@pytest.mark.parametrize(("membership", "top"), [("0::/job/step", ""), ("8:pids:/job/step\n0::/", "pids/")])
def test_the_tightest_limit_on_threads_counts(tmp_path, membership, top):
    groups = {"": (4096, 3900), "job/": (1024, 100), "job/step/": ("max", 90)}
    files = {f"{top}{group}pids.max": most for group, (most, _) in groups.items()}
    files |= {f"{top}{group}pids.current": used for group, (_, used) in groups.items()}
    assert limits(tmp_path, membership, files).free_threads() == 196


def test_a_reading_counts_the_threads_of_each_group_as_room(monkeypatch):
    monkeypatch.setattr(Limits, "free_threads", lambda _: 50)
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as child:
        host, _ = Meter({}).read({0: [child.pid], 1: []})
    assert host.threads == ThreadReading(room=51, largest_slot=1)


def test_a_host_without_control_groups_has_no_limits(tmp_path):
    found = Limits(tmp_path / "absent", tmp_path)
    assert (found.memory(), found.cores(), found.free_threads()) == ([], None, None)
