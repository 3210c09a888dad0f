from loopd.process.limits import Limits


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


def test_a_host_without_control_groups_has_no_limits(tmp_path):
    found = Limits(tmp_path / "absent", tmp_path)
    assert (found.memory(), found.cores()) == ([], None)
