import re
import socket

import pytest

from loopd.journal.trace import read_trace
from loopd.remote.link import PROTOCOL
from tests.support import loopd, until
from tests.support.gate import Gate, are_gone, children_of
from tests.support.models import agent_file
from tests.support.runs import running, start, write_config

ROUTES = {"only": ["2", "5"]}


def endings(run):
    return [(attempt.task.route, attempt.outcome, attempt.ended.cause) for attempt in run.attempts]


@pytest.mark.long
def test_a_job_stays_warm_on_its_own_clock_and_a_queued_one_holds_nothing_up(tmp_path, slurm):
    slurm.cause("hold-1", "hold-2", "squeue-fails")
    cluster = slurm.table(
        jobs=2, partition="gpu", gpus=2, time_limit="2:00:00", setup=[slurm.SHIFTED, "A_TOKEN=CANARY"]
    )
    with running(tmp_path, cluster=cluster, routes=ROUTES, agents=Gate(tmp_path).agents) as run:
        calls = slurm.home / "squeue-calls"
        until(lambda: calls.exists() and len(calls.read_text()) > 3)
        port = int(re.search(r":(\d+)$", run.events("note", topic="job")[0].text)[1])
        for words in (b"GET / HTTP/1.1\r\n\r\n", PROTOCOL + bytes(64)):
            with socket.create_connection(("127.0.0.1", port)) as stranger:
                stranger.sendall(words)
                stranger.makefile("rb").read()
        folder = run.log.with_suffix("")
        token = (folder / "token").read_bytes().strip()
        assert (folder / "slurm").stat().st_mode & 0o777 == 0o700 and list(folder.glob("slurm/*.sh"))
        slurm.end("hold-1")
        assert run.finish() == 0, run.output

    assert sorted(slurm.jobs) == [1, 2]
    assert [slurm.jobs[1][key] for key in ("partition", "gpus-per-node", "time")] == ["gpu", "2", "120"]
    assert [event.role for event in run.events("process_started") if event.role in ("simulator", "model")] == [
        "simulator",
        "model",
        "model",
    ]
    assert [note.text.partition(": ")[2] for note in run.events("note", topic="refused")] == [
        "it is not this version of loopd",
        "it does not have the same token",
    ]
    for attempt in run.attempts:
        times = [wait.began.utc for wait in run.waits(attempt) if wait.began.source == "child"]
        times += [tick.utc for tick in read_trace(run.folder(attempt))[1]]
        assert attempt.driver.verdict == "verified"
        assert attempt.started.utc - 1 < min(times) < max(times) < attempt.ended.utc + 1 < run.state.stopped.utc + 2

    assert not [path for path in tmp_path.rglob("*") if path.is_file() and token in path.read_bytes()]
    files = set(folder.rglob("*")) - set(folder.glob("pinned/*"))  # Those are copies of the tests' own code.
    assert not [path for path in files if path.is_file() and b"CANARY" in path.read_bytes()]


@pytest.mark.long
def test_a_job_drives_what_the_run_gains_after_it_began(tmp_path, slurm):
    gate = Gate(tmp_path, "5")
    tables = {"cluster": slurm.table(), "routes": {"only": ["5"]}, "agents": gate.agents}
    with running(tmp_path, **tables) as run:
        gate.reached("5")
        larger = write_config(tmp_path, **tables | {"routes": ROUTES})
        assert loopd("start", larger, "--run", "run1", "--extend", cwd=tmp_path).returncode == 0
        gate.open()
        assert run.finish() == 0, run.output
    assert (endings(run), list(slurm.jobs)) == ([("5", "scored", "completed"), ("2", "scored", "completed")], [1])


@pytest.mark.long
def test_a_job_drives_a_condition_that_the_run_gains(tmp_path, slurm):
    gate = Gate(tmp_path, "5")
    tables = {"cluster": slurm.table(), "routes": {"only": ["5"]}, "agents": gate.agents}
    with running(tmp_path, **tables) as run:
        gate.reached("5")
        larger = write_config(tmp_path, **tables, conditions={"lag": {"latency": 0.1}})
        assert loopd("start", larger, "--run", "run1", "--extend", cwd=tmp_path).returncode == 0
        gate.open()
        assert run.finish() == 0, run.output
    plain, late = (list(read_trace(run.folder(attempt))[1])[-1] for attempt in run.attempts)
    assert (plain.asked_at, late.frame - late.asked_at) == (None, 2)


@pytest.mark.long
def test_a_later_job_drives_the_pinned_code(tmp_path, slurm):
    file = agent_file(tmp_path, "pass", "from loopd.agents.route_follower import RouteFollower", "RouteFollower")
    tables = {"cluster": slurm.table(), "routes": {"only": ["5"]}, "agents": {"a": {"file": file}}}
    run = start(tmp_path, **tables)
    file.write_text("raise SystemExit('the edit ran')")
    larger = write_config(tmp_path, **tables | {"routes": ROUTES})
    assert loopd("start", larger, "--run", "run1", "--extend", cwd=tmp_path).returncode == 0
    assert (endings(run), list(slurm.jobs)) == ([("5", "scored", "completed"), ("2", "scored", "completed")], [1, 2])


def test_preemption_is_free_and_a_silent_job_is_replaced(tmp_path, slurm):
    gate = Gate(tmp_path, "5")
    tables = {"routes": ROUTES, "agents": gate.agents, "recovery": {"attempts": 2}}
    slurm.cause("lose-reply-2")
    with running(tmp_path, cluster=slurm.table(silence=4), **tables) as run:
        gate.reached("5")
        settings = run.log.with_suffix("") / "slurm" / "1_submitted.pkl"
        stored = settings.read_bytes()
        children_of(run)["model"].terminate()  # Slurm signals every process of the job.
        slurm.process(1).terminate()
        gate.reached("5")
        assert slurm.run_again(1) == "loopd: the daemon has cancelled this job, so it exits\n"
        settings.with_name("1.cancelled").unlink()  # as for a job that read its settings just before they were deleted
        settings.write_bytes(stored)
        assert "the job has lost its daemon" in slurm.run_again(1)
        slurm.process(3).suspend()
        run.await_event("attempt_ended", outcome="infra_fault")
        gate.open()
        assert run.finish() == 0, run.output
    assert endings(run) == [
        ("2", "scored", "completed"),
        ("5", "interrupted", "preempted"),
        ("5", "infra_fault", "job_lost"),
        ("5", "scored", "completed"),
    ]
    assert (run.state.processes, run.state.open_waits) == ({}, {})
    assert [note.data["job"] for note in run.events("note", topic="job") if "offset" in note.data] == ["1", "3", "4"]
    assert "it is a job that has been replaced" in run.events("note", topic="refused")[0].text


@pytest.mark.long
def test_a_job_ends_with_its_daemon_and_the_next_cancels_only_its_own(tmp_path, slurm):
    gate = Gate(tmp_path, "5")
    tables = {"cluster": slurm.table(jobs=2), "routes": ROUTES, "agents": gate.agents}
    slurm.cause("hold-2", "hold-4")
    with running(tmp_path, **tables) as run:
        gate.reached("5")
        processes = [slurm.process(1), *children_of(run).values()]
        run.process.kill()
        until(lambda: are_gone(processes))
    assert slurm.jobs[2]["state"] == "PENDING"
    (slurm.home / "99.json").write_text('{"job-name": "loopd-run1-another", "state": "SUSPENDED", "node": "n2"}')
    gate.open()
    assert start(tmp_path, **tables).status == 0
    until(lambda: slurm.jobs[2]["state"] == "CANCELLED")
    assert not (slurm.home / "cancelled-99").exists()
    assert [outcome for _, outcome, _ in endings(run)] == ["scored", "interrupted", "scored"]


@pytest.mark.long
def test_a_failing_node_is_excluded_and_a_job_short_of_time_takes_no_task(tmp_path, slurm):
    broken = '[ "$SLURMD_NODENAME" != n1 ] || { echo "error: no GPU is found"; exit 1; }'
    cluster = slurm.table(time_limit=1, exclude_after=2, setup=[broken, slurm.SHIFTED, "export JOB_AGE=50"])
    run = start(tmp_path, cluster=cluster, routes=ROUTES, agents=Gate(tmp_path).agents)
    assert run.status == 0, run.output
    assert [facts["node"] for _, facts in sorted(slurm.jobs.items())] == ["n1", "n1", "n2", "n2"]
    (exclusion,) = (note for note in run.events("note", topic="job") if "excluded" in note.data)
    assert "no GPU is found" in exclusion.text
    assert [outcome for _, outcome, _ in endings(run)] == ["scored", "scored"]


def test_a_job_that_slurm_refuses_is_a_mistake_in_the_config(tmp_path, slurm):
    run = start(tmp_path, cluster=slurm.table(partition="absent"))
    assert run.status == 2
    assert "Requested node configuration is not available. Check the [cluster] table." in run.output


def test_a_job_that_can_never_start_halts_the_run(tmp_path, slurm):
    slurm.cause("hold-1", "hold-2", "hold-3")
    run = start(tmp_path, cluster=slurm.table(time_limit="2-00:00:00"))
    assert (run.status, run.state.stopped.reason) == (1, "halted")
    assert run.state.stopped.detail.endswith("job 3 can never start: PartitionTimeLimit")
