"""Routes whose scenarios the small evaluator skips."""

import pytest

from tests.support.evaluators import OBLIGING, copy_of_small, endings, write_routes
from tests.support.runs import start

AGENTS = {"a": {"file": OBLIGING}}


@pytest.mark.long
def test_a_known_skip_is_counted_once_it_repeats_and_halts_nothing(tmp_path):
    runner = copy_of_small(tmp_path)
    with (runner["root"] / "scenario_runner/srunner/scenarios/small_scenarios.py").open("a") as file:
        file.write("\n\nclass InterurbanActorFlow(Broken):\n    pass\n")
    routes = write_routes(tmp_path, {"whole": ["InterurbanActorFlow"], "partly": ["Quiet", "InterurbanActorFlow"]})
    run = start(tmp_path, runner=runner, routes=routes, agents=AGENTS, recovery={"halt_after": 2})
    assert (run.status, [outcome for _, outcome, _ in endings(run)]) == (0, ["scored"] * 2 + ["void"] * 2), run.output
    report = run.report()["agents"]["a"]
    assert (report["driving_score"], report["reruns"]) == (100, 0)
    assert report["stamps"]["counted without its scenario InterurbanActorFlow_1"] == 2


def test_the_run_halts_if_no_route_builds_any_scenario(tmp_path):
    run = start(
        tmp_path, runner=copy_of_small(tmp_path), routes=write_routes(tmp_path, {"1": ["Broken"]}), agents=AGENTS
    )
    assert endings(run) == [("1", "void", "scenarios_skipped")] * 2
    assert run.state.stopped.reason == "halted" and "the spawn point is taken" in run.state.stopped.detail
