from pathlib import Path

import pytest

from loopd.results import load
from loopd.results.audit import audit
from loopd.results.export import export
from loopd.results.sources import load_sets
from loopd.results.sources.runs import sets_of_run
from tests.support.benchmarks import SETS, known_record, known_run
from tests.support.results import HIT, RunLog, note, record, write_checkpoint

RED = {"red_light": ["Agent ran a red light 7 at (x=1.0, y=2.0, z=0.0)"]}
BENCH2DRIVE = SETS["Bench2Drive-220"]


def only_agent(source):
    [agent] = load(source).agents.values()
    return agent


def test_fail2drives_halves_come_from_its_folders_of_seeds_and_a_lost_file_counts_0(tmp_path):
    known = SETS["Fail2Drive"]
    for seed in (1, 2):
        for route in known.routes.keys() - {"0"}:
            hit = HIT if int(route) >= 1000 + 50 * seed else None
            write_checkpoint(tmp_path / f"{seed}/res/{route:0>4}_res.json", [known_record(known, route, 100, hit)])
    agent = only_agent(tmp_path)
    assert (list(agent.seeds), agent.planned, agent.counted) == ([1, 2], 400, 398)
    assert agent.benchmark_figures == pytest.approx(
        {"base_driving_score": 99, "base_success_rate": 99, "base_harmonic_mean": 99}
        | {"generalization_driving_score": 90, "generalization_success_rate": 75}
        | {"generalization_harmonic_mean": 2 * 90 * 75 / 165}
    )
    assert agent.deviations["generalization_success_rate"] == pytest.approx(50 / 2**0.5)


def test_the_normalised_score_counts_infractions_per_km(tmp_path):
    known = SETS["Town13"]
    run = known_run(tmp_path / "run1.log", known, only=["0", "1"])
    run.attempt("0", known_record(known, "0", 50, HIT))
    km = known.routes["0"].length / 2000
    figures = only_agent(run.path).benchmark_figures
    assert figures["normalised_driving_score"] == pytest.approx(50 * 0.12 ** (1 / km) / 2)
    assert figures["collisions_vehicle_per_km"] == pytest.approx(1 / km)


def test_traffic_signs_credits_a_failed_route_that_obeyed_and_passed_its_junction(tmp_path):
    run = RunLog(tmp_path / "run1.log", routes="12345", types=["T_Junction"])
    junction = [note("junction", completion=40.0)]
    run.attempt("1", record(1))
    run.attempt("2", record(2, 100, RED))
    run.attempt("3", record(3, 41, HIT), during=junction)
    run.attempt("4", record(4, 39), during=junction)
    signs = only_agent(run.path).abilities["Traffic_Signs"]
    assert (signs.success_rate, signs.over_planned) == (50, 40)

    run.attempt("5", record(5, 70))
    agent = only_agent(run.path)
    assert "Traffic_Signs" not in agent.abilities
    assert "need the maps of Town01, for 1 failed route" in agent.notes[-1]


def test_an_export_gives_the_runs_own_figures_and_shows_a_lost_file(tmp_path):
    routes = list({facts.scenario: route for route, facts in BENCH2DRIVE.routes.items()}.values())
    run = known_run(tmp_path / "run1.log", BENCH2DRIVE, only=routes)
    for number, route in enumerate(routes):
        made = known_record(BENCH2DRIVE, route, *[(100, None), (100, HIT), (20, None)][number % 3])
        run.attempt(route, made, during=[note("junction", completion=50.0)])
    export(sets_of_run(run.path), tmp_path / "out")
    ours, theirs = only_agent(run.path), only_agent(tmp_path / "out")
    assert 0 < ours.mean_ability.success_rate < 100
    assert (theirs.planned, theirs.abilities, theirs.findings) == (44, ours.abilities, [])

    per_route = tmp_path / "out/a/seed0/res"
    (per_route / f"{routes[0]}_res.json").unlink()
    audited = audit(load_sets([str(per_route)], Path()))
    assert (audited.counted, audited.planned, audited.denominator_known) == (43, 44, True)
