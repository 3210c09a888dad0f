"""A default never swaps the test that the routes were written for."""

import pytest

from loopd.config.runner import RunnerSettings
from loopd.formats.routes import read_routes
from loopd.preflight.risky_defaults import unstated_choices
from tests.support import loopd, real_data
from tests.support.evaluators import write_routes
from tests.support.gate import Gate
from tests.support.runs import start, write_config

EVALUATOR = {"kind": "evaluator", "root": "/checkout"}


@pytest.mark.parametrize(
    ("file", "keys", "rules", "refused"),
    [
        ("bench2drive220", {}, "leaderboard-2.0", ["runner.kind", "runner.rules"]),
        ("bench2drive220", {"kind": "native"}, "leaderboard-2.0", ["runner.rules"]),
        ("bench2drive220", {"kind": "native", "rules": "leaderboard-2.0"}, "leaderboard-2.0", []),
        ("bench2drive220", EVALUATOR, "leaderboard-2.0", ["runner.rules"]),
        ("bench2drive220", EVALUATOR, "bench2drive", []),
        ("longest6", {}, "leaderboard-2.0", ["runner.rules"]),
    ],
)
def test_a_benchmarks_routes(file, keys, rules, refused):
    routes = list(read_routes(real_data() / "routes" / f"{file}.xml"))[:3]
    texts = unstated_choices(RunnerSettings.model_construct(**keys), rules, routes)
    assert [text.partition(":")[0] for text in texts] == refused


@pytest.mark.long
def test_scenarios_need_the_native_runner_written_out_but_not_to_resume(tmp_path):
    tables = {"routes": write_routes(tmp_path, {"1": ["Accident"]}), "agents": Gate(tmp_path).agents}
    doctor, refused = loopd("doctor", write_config(tmp_path, **tables)), start(tmp_path, **tables)
    assert doctor.returncode and refused.status == 2 and not refused.log.exists()
    assert all('kind = "native"' in " ".join(said.split()) for said in (doctor.stdout + doctor.stderr, refused.output))
    run = start(tmp_path, runner={"kind": "native"}, **tables)
    assert {"native", "scenarios"} <= set(run.report()["attempts"][0]["stamp_kinds"])
    assert start(tmp_path, **tables).status == 0


def test_asking_for_no_scenarios_is_a_choice_too(tmp_path):
    routes = read_routes(write_routes(tmp_path, {"1": ["Accident"]})["file"])
    assert [len(unstated_choices(RunnerSettings(), "bench2drive", routes, None, run)) for run in (True, False)] == [
        1,
        0,
    ]
