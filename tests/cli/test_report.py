import json

from loopd.journal import events as ev
from tests.support import loopd
from tests.support.results import HIT, RunLog, record

CONTRACT = "agent route seed number outcome cause counted driver stall ticks score route_length".split()  # noqa: SIM905


def test_json_keeps_the_contract_and_exits_1_until_every_task_is_counted(tmp_path):
    run = RunLog(tmp_path / "run1.log")
    run.attempt("1", outcome="infra_fault", driver="unverified")
    run.attempt("1", record(1, 100, HIT))
    void = run.attempt("2", record(2), outcome="void", driver="foreign")

    done = loopd("report", "run1", "--logs", tmp_path, "--json")
    report = json.loads(done.stdout)
    assert done.returncode == 1
    assert report["agents"]["a"].items() >= {"planned": 2, "counted": 1, "driving_score": 30, "success_rate": 0}.items()
    assert [[row[key] for key in CONTRACT] for row in report["attempts"]] == [
        ["a", "1", 0, 1, "infra_fault", "test", False, "unverified", None, 0, None, None],
        ["a", "1", 0, 2, "scored", "test", True, "verified", None, 1400, 60, 100],
        ["a", "2", 0, 1, "void", "test", False, "foreign", None, 1400, 100, 100],
    ]

    run.add(ev.AttemptAccepted, attempt=void, reason="the cable was loose")
    done = loopd("report", run.path)
    assert done.returncode == 0
    assert "80.00" in done.stdout
