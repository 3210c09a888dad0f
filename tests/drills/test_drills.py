import pytest

from loopd.drills import drill_names
from tests.support import loopd
from tests.support.runs import write_config

# Other default tests meet these incidents with real processes too, or test their verdicts as pure functions.
MET_ELSEWHERE = {"dirty-reset", "double-spawn", "hijack", "model-crash", "simulator-crash"}
MET_ELSEWHERE |= {"autopilot-fallback", "cold-load", "dead-steer", "missed-rendezvous", "traffic-lock"}
DRILLS = [pytest.param(name, marks=pytest.mark.long if name in MET_ELSEWHERE else ()) for name in drill_names()]


@pytest.mark.parametrize("name", DRILLS)
def test_loopd_responds_as_it_should(name, tmp_path):
    done = loopd("drill", name, cwd=tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    assert (tmp_path / "logs" / "run1.log").exists()


def test_an_expectation_that_the_log_does_not_meet_fails_the_drill(tmp_path):
    expect = [
        {"says": "score", "event": "attempt_ended", "where": {"outcome": "scored"}, "times": 2},
        {"says": "see a crash", "event": "attempt_ended", "where": {"cause": "simulator_died"}},
    ]
    done = loopd("drill", write_config(tmp_path, drill={"incident": "None.", "expect": expect}), cwd=tmp_path)
    assert done.returncode == 1
    assert "✓ done    score" in done.stdout
    assert "✗ FAILED  see a crash" in done.stdout


def test_drills_are_listed_and_a_near_name_is_suggested():
    listed, mistyped = loopd("drill"), loopd("drill", "cold-lod")
    assert all(name in listed.stdout for name in drill_names())
    assert mistyped.returncode == 2
    assert "Did you mean 'cold-load'?" in mistyped.stderr
