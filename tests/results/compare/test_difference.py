import random
from functools import cache
from pathlib import Path

import pytest

from loopd.errors import InputError
from loopd.results.compare import compare
from loopd.results.sources import load_each
from loopd.results.sources.result_set import Key, Result, ResultSet
from tests.support import real_data
from tests.support.results import HIT, RunLog, record, write_checkpoint

# As in published runs, most routes score 100, and the rest are far below.
FAILURES = [(100, HIT), (100, HIT), (70, None), (35, HIT), (5, None)]


@cache
def drive(route, failure):
    return record(route) if failure is None else record(route, *FAILURES[failure])


def drawn(chance, difficulties, seeds, skill=0):
    """An agent that fails each route as often as the route is difficult, less its skill."""
    keys = [Key(str(route), seed) for route in range(len(difficulties)) for seed in range(seeds)]
    failures = {
        key: chance.randrange(5) if chance.random() < difficulties[int(key.route)] - skill else None for key in keys
    }
    counted = {key: Result(key, drive(key.route, failure), "") for key, failure in failures.items()}
    return ResultSet(name="", planned=len(keys), seeds=list(range(seeds)), routes={}, counted=counted)


def winners(pairs, routes, seeds=1, skill=0):
    chance, named = random.Random(0), []
    for _ in range(pairs):
        difficulties = [chance.betavariate(1, 1.5) for _ in range(routes)]
        named.append(compare(drawn(chance, difficulties, seeds), drawn(chance, difficulties, seeds, skill)).winner)
    print(f"\n{routes} routes × {seeds} seeds, skill {skill}: A {named.count('a')}, B {named.count('b')} of {pairs}")
    return named


@pytest.mark.parametrize(
    ("routes", "seeds"),
    [(36, 1), *(pytest.param(*shape, marks=pytest.mark.long) for shape in [(4, 3), (10, 1), (10, 3), (220, 1)])],
)
def test_pairs_from_one_distribution_get_a_winner_about_one_time_in_twenty_at_most(routes, seeds):
    assert winners(200, routes, seeds).count(None) >= 185  # a true rate of 5% gives up to 15 of 200


def test_a_better_agent_is_named():
    named = winners(10, 220, skill=0.25)
    assert named.count("b") >= 9


def test_the_two_blue_runs_show_no_clear_difference():
    runs = (load_each([str(real_data() / "results" / f"blue_simlingo_run{n}.json")], Path())[0] for n in (1, 2))
    result = compare(*runs)
    assert (result.verdict, result.pairs, len(result.flipped)) == ("no clear difference", 218, 21)
    assert result.driving_score.interval == pytest.approx((-1.9, 2.0), abs=0.05)
    assert {key.route for key in result.a.unpaired} == {"23659", "25358"}


def test_agents_are_paired_by_route_and_seed_and_many_seeds_are_not_many_routes(tmp_path):
    run = RunLog(tmp_path / "run1.log", agents=("a", "b"), seeds=range(5))
    for seed in range(5):
        run.attempt("1", record(1, 100, HIT), agent="a", seed=seed)
        run.attempt("2", record(2, 61), agent="a", seed=seed)
        run.attempt("1", record(1), agent="b", seed=seed)
    run.attempt("2", record(2), agent="b", seed=3)
    result = compare(load_each(["run1:a"], tmp_path)[0], load_each(["run1:b"], tmp_path)[0])
    assert (result.pairs, result.routes, result.whole) == (6, 2, False)
    assert (result.driving_score.difference, result.driving_score.interval) == (39.5, None)
    assert (result.winner, result.verdict) == (None, "no clear difference (it takes 6 routes that differ; here 2)")
    assert [(flip.route, flip.seed, flip.succeeded) for flip in result.flipped[-2:]] == [("1", 4, "b"), ("2", 3, "b")]
    assert result.a.unpaired == [("2", seed) for seed in (0, 1, 2, 4)]


def test_a_crashed_simulator_is_left_out_of_the_pairs_and_an_agents_fault_is_not(tmp_path):
    run = RunLog(tmp_path / "run1.log", seeds=[7])
    run.attempt("1", record(1, 20, failure=""), seed=7, outcome="agent_fault")
    run.attempt("2", record(2), seed=7)
    file = write_checkpoint(tmp_path / "b.json", [record(1), record(2, 0, failure="Simulation crashed")])
    result = compare(load_each(["run1"], tmp_path)[0], load_each([str(file)], tmp_path)[0])
    assert (result.pairs, result.driving_score.difference, result.a.unpaired) == (1, 80, [("2", 7)])


@pytest.mark.parametrize(
    ("side", "message"),
    [("run1", "has the agents a, b. Name one, as run1:a"), ("run1:c", "no agent 'c'"), ("run1:b", "no finished route")],
)
def test_a_side_that_cannot_be_compared_says_why(tmp_path, side, message):
    RunLog(tmp_path / "run1.log", agents=("a", "b")).attempt("1", record(1))
    with pytest.raises(InputError, match=message):
        compare(load_each(["run1:a"], tmp_path)[0], load_each([side], tmp_path)[0])
