import json

from tests.support import loopd
from tests.support.results import record, write_checkpoint
from tests.support.runs import write_config


def test_a_route_stuck_for_120_s_at_a_twentieth_of_real_time_costs_31_to_50_minutes(tmp_path):
    config = write_config(tmp_path, agents={"simlingo": {"wall_game": [1 / 0.065, 1 / 0.04]}})
    done = loopd("estimate", config, "--stuck", 120, "--deadline", 0.001)
    assert "31 min to 50 min" in done.stdout
    assert (done.returncode, "may be missed with any number of slots" in done.stdout) == (1, True)


def test_earlier_results_go_to_the_agent_that_is_named(tmp_path):
    config = write_config(tmp_path, agents={"old": {}, "new": {"wall_game": [1, 2]}})
    results = write_checkpoint(tmp_path / "results.json", [record(7, ratio=4), record(8, ratio=6)])
    unsaid = loopd("estimate", config, "--from", results)
    assert (unsaid.returncode, f"Write --from old={results}." in unsaid.stderr) == (2, True)

    estimate = json.loads(loopd("estimate", config, "--from", f"old={results}", "--json").stdout)
    assert {name: agent["wall_game"] for name, agent in estimate["agents"].items()} == {"old": [4, 6], "new": [1, 2]}
