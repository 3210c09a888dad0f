"""Results files in the layouts that people keep, and exports read back."""

import json
import shutil

import pytest

from loopd.errors import InputError
from loopd.results import load
from loopd.results.audit import audit
from loopd.results.export import export
from loopd.results.sources import load_sets
from loopd.results.sources.runs import sets_of_run
from tests.support import loopd, real_data
from tests.support.results import RunLog, record, write_checkpoint, write_routes


def figures(*sources, **options):
    (agent,) = load(*sources, **options).agents.values()
    return agent.counted, agent.planned, agent.driving_score


def audited(path, routes=None):
    return audit(load_sets([str(path)], path.parent, routes))


def write_passes(folder, pattern, names):
    """Routes 1 to 3, which score 100 in the first pass, 70 in the second and 40 in the third."""
    for name, score in zip(names, (100, 70, 40), strict=True):
        routes = [[1], [2], [3]] if "{route}" in pattern else [[1, 2, 3]]
        for some in routes:
            write_checkpoint(folder / pattern.format(name, route=some[0]), [record(route, score) for route in some])


@pytest.mark.parametrize(
    ("pattern", "seeds"),
    [
        ("seed{}/results.json", [1, 2, 3]),
        ("results_Seed-{}.json", [7, 42, 2024]),
        ("{}/Base_Case_000{route}.json", [1, 2, 3]),
        ("{}/res/000{route}_res.json", [10, 20, 30]),
        ("route{route}/seed_{}/out.json", [0, 1, 2]),
        ("{route}/{}/out.json", [0, 1, 2]),
    ],
)
def test_seeds_in_folders_or_files_of_their_own_are_seeds(tmp_path, pattern, seeds):
    write_passes(tmp_path, pattern, seeds)
    (agent,) = load(tmp_path).agents.values()
    assert {seed: each.driving_score for seed, each in agent.seeds.items()} == dict(
        zip(seeds, (100, 70, 40), strict=True)
    )
    assert (agent.driving_score, agent.findings) == (70, [])


@pytest.mark.parametrize(
    ("pattern", "names"),
    [
        ("{}/results.json", [1000, 2000, 3000]),
        ("try_{}.json", "abc"),
        ("epoch{}/res/000{route}_res.json", [10, 20, 30]),
        ("{}.json", ["a_seed1", "b_seed2", "c_seed3"]),
    ],
)
def test_the_user_is_asked_where_that_is_unclear(tmp_path, pattern, names):
    write_passes(tmp_path, pattern, names)
    with pytest.raises(InputError, match="--seeds"):
        load(tmp_path)
    assert figures(tmp_path, seeds=True) == (9, 9, 70)


def test_a_seed_that_is_unfinished_or_torn_counts_0(tmp_path):
    for seed, routes in (("1", range(8)), ("2", range(2)), ("3", [])):
        write_checkpoint(tmp_path / seed / "results.json", list(map(record, routes)), planned=8)
    (tmp_path / "3" / "results.json").write_text("")
    routes = write_routes(tmp_path / "routes.xml", dict.fromkeys(range(8), "Accident"))
    assert figures(tmp_path, routes=routes) == (10, 24, pytest.approx(1000 / 24))


def test_a_second_method_among_the_seeds_is_asked_about(tmp_path):
    write_passes(tmp_path / "ours", "seed{}/results.json", [1, 2, 3])
    shutil.copytree(tmp_path / "ours" / "seed3", tmp_path / "theirs" / "seed1")
    with pytest.raises(InputError, match="--each"):
        load(tmp_path)


def test_repetitions_within_a_seed_all_count(tmp_path):
    for seed in (1, 2):
        again = record(1, 50).model_copy(update={"route_id": "RouteScenario_1_rep1"})
        write_checkpoint(tmp_path / f"seed{seed}.json", [record(1), again])
    assert figures(tmp_path) == (4, 4, 75)


@pytest.mark.parametrize("pattern", ["{}/results.json", "{}/res/0001_res.json", "gpu{}/res/0001_res.json"])
def test_numbered_shards_are_no_seeds(tmp_path, pattern):
    for shard in range(3):
        write_checkpoint(tmp_path / pattern.format(shard), [record(shard), record(shard + 10)])
    assert list(load(tmp_path).agents[tmp_path.name].seeds) == [0]


@pytest.fixture
def exported(tmp_path):
    """Seed 1 has no result."""
    run = RunLog(tmp_path / "run1.log", seeds=(0, 1))
    run.attempt("1", record(1))
    run.attempt("2", outcome="agent_fault")
    export(sets_of_run(run.finish().path), tmp_path / "out")
    return tmp_path / "out"


def test_an_export_with_an_empty_seed_reads_back_as_its_run(exported):
    assert figures(exported) == figures(exported / "a") == figures(exported.with_name("run1.log")) == (2, 4, 25)
    assert figures(exported / "a" / "seed0") == (2, 2, 50)
    shutil.rmtree(exported / "a" / "seed1")
    assert figures(exported) == (2, 4, 25)


def test_so_does_one_of_the_second_release(exported):
    for path in exported.rglob("results.json"):
        path.write_text(
            json.dumps({key: part for key, part in json.loads(path.read_text()).items() if key != "loopd_plan"})
        )
    (exported / "a").rename(exported / "ours")
    empty = {"_checkpoint": {"records": []}, "driving score": 0, "success rate": 0, "eval num": 0}
    (exported / "ours" / "seed1" / "merged.json").write_text(json.dumps(empty))
    assert figures(exported) == (1, 4, 25)


def test_exports_of_two_runs_stay_apart_and_a_part_of_a_stopped_one_has_no_score(exported, tmp_path):
    (tmp_path / "other").mkdir()
    run = RunLog(tmp_path / "other" / "run1.log", seeds=(2,))
    run.attempt("1", record(1, 80), seed=2)
    export(sets_of_run(run.path), exported / "again")
    assert [agent.driving_score for agent in load(exported).agents.values()] == [25, 40]
    assert figures(exported, seeds=True) == (3, 6, 30)
    assert load(exported / "again" / "a" / "seed2" / "res").agents["a"].under_way


def test_an_export_is_not_counted_for_routes_that_only_share_its_ids(exported, tmp_path):
    routes = write_routes(tmp_path / "routes.xml", {1: "Accident", 2: "Accident"})
    routes.write_text(routes.read_text().replace('x="100"', 'x="80"'))
    assert figures(exported, routes=routes)[0] == 0


def test_a_part_of_a_file_has_its_figures_and_so_has_the_rest(tmp_path):
    records = [record(route, score).model_dump() for route, score in enumerate((100, 80, 60, 40))]
    merged = {"_checkpoint": {"records": records}, "driving score": 70, "success rate": 0.25, "eval num": 4}
    (path := tmp_path / "merged.json").write_text(json.dumps(merged))
    result = audited(path, part := write_routes(tmp_path / "part.xml", {0: "Accident"}))
    (rest,) = result.rest.values()
    assert (result.driving_score, result.findings, rest.planned, rest.driving_score) == (100, [], 3, 60)
    assert "60.00" in loopd("report", path, "--routes", part, "--table", "rest").stdout


def test_the_rest_of_a_known_set_counts_what_is_missing():
    data = real_data()
    (whole,) = load(path := data / "results" / "zoo_vad.json").agents.values()
    (part,) = load(path, routes=data / "routes" / "bench2drive_dev10.xml").agents.values()
    assert (part.planned, part.rest.planned, part.findings) == (10, 210, whole.findings)
    assert 10 * part.driving_score + 210 * part.rest.driving_score == pytest.approx(220 * whole.driving_score)


def test_a_record_that_is_too_short_for_its_route_does_not_count(tmp_path):
    short = record(2).model_dump()
    short["meta"]["route_length"] = 60
    routes = write_routes(tmp_path / "routes.xml", {1: "Accident", 2: "Accident"})
    result = audited(write_checkpoint(tmp_path / "a.json", [record(1), short]), routes)
    assert (result.driving_score, [(each.kind, each.route) for each in result.findings]) == (50, [("unknown", "2")])


def test_a_record_that_is_no_real_drive_is_pointed_out(tmp_path):
    def outside(percent):
        return {"outside_route_lanes": [f"Agent went outside its route lanes for about 9 meters ({percent}% of it)"]}

    lost = record(3, 0, {"route_dev": ["deviated"]}, failure="Agent deviated from the route", game=0.1)
    path = write_checkpoint(tmp_path / "a.json", [record(1, 100, outside(100.0)), record(2, 100, outside(60.0)), lost])
    assert [(each.kind, each.route) for each in audited(path).findings] == [("no_drive", "1"), ("no_drive", "3")]


@pytest.mark.parametrize(("rate", "is_noted"), [(20, False), (1, False), (10, True), (30, True)])
def test_times_that_show_another_tick_rate_are_pointed_out(tmp_path, rate, is_noted):
    path = write_checkpoint(tmp_path / "a.json", [record(route, game=(150 + route) / rate) for route in range(20)])
    assert any(f"{rate} Hz" in note for note in audited(path).notes) == is_noted
