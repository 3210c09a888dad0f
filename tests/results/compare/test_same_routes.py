"""A route is more than its id."""

import pytest

from loopd.errors import InputError
from loopd.journal import events as ev
from loopd.journal.reader import read_run
from loopd.journal.values import PlannedRoute
from loopd.results import load
from loopd.results.compare import compare
from loopd.results.compare.race import baseline
from loopd.results.sources import load_each
from loopd.sampling.race import decisions
from loopd.sampling.sequence import steps
from tests.support import ROOT
from tests.support.races import drive
from tests.support.results import HIT, RunLog, record, write_checkpoint

NATIVE = {"runner": {"kind": "native"}}
SLOW = {"min_speed_infractions": ["Average speed is 50.0% of the surrounding traffic's one"]}


def results_file(path, lengths, town=None, **options):
    records = [record(route, **options).model_dump() for route in range(len(lengths))]
    for each, metres in zip(records, lengths, strict=True):
        each["meta"]["route_length"], each["town_name"] = metres, town
    return write_checkpoint(path, records)


def sets(*places):
    return load_each(list(map(str, places)), ROOT)


def route(name, kind="Accident", path=None, **fields):
    return PlannedRoute(
        **{"id": str(name), "town": "Town01", "length": 100, "scenarios": [kind], "path": path or str(name)} | fields
    )


def run_of(path, routes, score=100, **options):
    run = RunLog(path, routes=routes, **options)
    for each in routes:
        run.attempt(each.id, record(each.id, score))
    return run.path


@pytest.mark.parametrize(("metres", "town"), [(1500, None), (100, "Town05")])
def test_files_that_only_share_their_ids_are_not_compared(tmp_path, metres, town):
    first = results_file(tmp_path / "a.json", [100] * 4, "Town01")
    other = results_file(tmp_path / "b.json", [metres] * 4, town)
    for side in (first, run_of(tmp_path / "run1.log", list(map(route, range(4))))):
        with pytest.raises(InputError, match="4 of 4"):
            compare(*sets(side, other))


def test_one_route_that_differs_is_left_unpaired(tmp_path):
    first = run_of(tmp_path / "a.log", [route(0), route(1), route(2, town="Town01_Opt")])
    result = compare(*sets(first, run_of(tmp_path / "b.log", [route(0), route(1, path="moved"), route(2)])))
    assert (result.pairs, result.a.unpaired, result.whole) == (2, [("1", 0)], False)
    assert {entry.item: entry.state for entry in result.ledger}["Route set"] == "not aligned"


@pytest.mark.parametrize(
    ("routes", "options", "cause"),
    [
        ([route(0, town="Town02")], {}, "Town02"),
        ([route(0, length=1500)], {}, "1500 m"),
        ([route(0)], {"rules": "leaderboard-2.0"}, "rules"),
        ([route(0)], {"config": NATIVE}, "no scenario"),
    ],
)
@pytest.mark.parametrize("source", ["run", "file"])
def test_a_race_refuses_a_baseline_of_other_routes_rules_or_scenarios(tmp_path, source, routes, options, cause):
    if source == "run":
        (theirs,) = sets(run_of(tmp_path / "old.log", [route(0)]))
    else:
        (theirs,) = sets(results_file(tmp_path / "old.json", [100], "Town01", infractions=SLOW | HIT))
    assert baseline(theirs, read_run(RunLog(tmp_path / "same.log", routes=[route(0)]).path)[0].header).differences == []
    with pytest.raises(InputError, match=cause):
        baseline(theirs, read_run(RunLog(tmp_path / "new.log", routes=routes, **options).path)[0].header)


def test_a_race_names_any_other_difference(tmp_path):
    def practice(version):
        return {"simulator": {"kind": "practice", "version": version}}

    (theirs,) = sets(run_of(tmp_path / "old.log", [route(0)], config=practice("0.9.15")))
    run = RunLog(tmp_path / "new.log", routes=[route(0)], config=practice("0.10.0"))
    rival = baseline(theirs, read_run(run.path)[0].header)
    run.add(ev.RaceStarted, among_agents=False, baseline=rival, entrants=1)
    assert any("0.9.15" in remark and "0.10.0" in remark for remark in load(run.path).agents["a"].remarks)


@pytest.mark.parametrize(("config", "are_many"), [(None, True), (NATIVE, False)], ids=["scenarios", "none"])
def test_routes_with_one_path_are_one_drive_without_their_scenarios(tmp_path, config, are_many):
    routes = [route(number, f"type{number % 8}", path=f"path{number % 2}") for number in range(40)]
    good, poor = (run_of(tmp_path / f"{score}.log", routes, score, config=config) for score in (100, 10))
    agent = load(good).agents["a"]
    assert (agent.intervals.driving_score_over_routes is not None) == are_many
    assert any("2 drives" in remark for remark in agent.remarks) != are_many
    assert (compare(*sets(good, poor)).winner == "a") == are_many

    state = read_run(RunLog(tmp_path / "race.log", "ab", routes, config=config).start().path)[0]
    state.apply(ev.RaceStarted(among_agents=True, baseline=None, entrants=2))
    for name, score in (("a", 100), ("b", 10)):
        drive(state, name, steps(state)[:30], score)
    assert [stop.agent for stop in decisions(state)] == ["b"] * are_many
