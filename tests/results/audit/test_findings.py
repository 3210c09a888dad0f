import json

import pytest

from loopd.errors import InputError
from loopd.formats.success import SuccessRule
from loopd.results.audit import audit
from loopd.results.sources import load_sets
from tests.support.results import BLOCKED, HIT, RunLog, note, record, write_checkpoint, write_routes

SLOW = {"min_speed_infractions": ["Average speed is 50.0% of the surrounding traffic's one"]}
RED = {"red_light": ["Agent ran a red light"]}


def audited(*paths, routes=None, wall_game=None):
    return audit(load_sets(list(map(str, paths)), paths[0].parent, routes, ask=False), wall_game)


def found(result):
    return [(finding.kind, finding.route) for finding in result.findings]


def changed(original, **fields):
    dumped = original.model_dump()
    return dumped | {key: dumped[key] | new if isinstance(new, dict) else new for key, new in fields.items()}


def write_merged(path, records, over):
    figures = {
        "driving score": sum(each.scores.score_composed for each in records) / over,
        "success rate": sum(map(SuccessRule.BENCH2DRIVE.met_by, records)) / over,
        "eval num": len(records),
    }
    dumped = [each.model_dump(exclude={"index"}) for each in records]
    path.write_text(json.dumps({"_checkpoint": {"records": dumped}, **figures}))
    return path


@pytest.fixture
def routes(tmp_path):
    return write_routes(tmp_path / "routes.xml", dict.fromkeys("123", "Accident"))


@pytest.mark.parametrize("rules", ["leaderboard-1.0", "leaderboard-2.0", "leaderboard-2.1", "bench2drive"])
def test_a_consistent_set_has_no_finding_and_its_rules_are_recognised(tmp_path, routes, rules):
    slow = {} if rules == "leaderboard-1.0" else SLOW
    records = [record(1, rules=rules), record(2, 100, HIT | slow, rules=rules), record(3, 40, rules=rules)]
    result = audited(write_checkpoint(tmp_path / "a.json", records), routes=routes)
    assert (result.findings, result.rules, result.records, result.planned) == ([], [rules], 3, 3)


def test_the_first_of_repeated_records_counts_and_an_unknown_route_does_not(tmp_path, routes):
    path = write_checkpoint(tmp_path / "a.json", [record(1, 30), record(1), record(2, 60), record(9)])
    result = audited(path, routes=routes)
    assert found(result) == [("missing", "3"), ("repeated", "1"), ("unknown", "9")]
    assert (result.records, result.counted, result.driving_score) == (4, 2, 30)


def test_two_agents_in_one_folder_are_repeats_with_a_hint(tmp_path):
    for name in "ab":
        write_checkpoint(tmp_path / f"{name}.json", [record(1), record(2)])
    assert found(result := audited(tmp_path))[1:] == [("repeated", "1"), ("repeated", "2")]
    assert "--seeds" in result.notes[0]


def test_a_route_of_the_same_id_in_another_town_is_unknown(tmp_path, routes):
    records = [record(1), changed(record(2), town_name="Town01_Opt"), changed(record(3), town_name="Town12")]
    assert found(audited(write_checkpoint(tmp_path / "a.json", records), routes=routes)) == [("unknown", "3")]


def test_a_crashed_route_gives_way_to_its_rerun(tmp_path):
    write_checkpoint(tmp_path / "a.json", [record(1, 0, failure="Simulation crashed", game=0)])
    assert found(audited(tmp_path)) == [("unfinished", "1")]
    write_checkpoint(tmp_path / "b.json", [record(1, 80)])
    assert "b.json (score 80.00), which counts" in audited(tmp_path).findings[-1].detail


def test_a_file_with_no_record_is_unfinished_until_another_holds_its_route(tmp_path, routes):
    write_checkpoint(tmp_path / "a.json", [record(1), record(2)])
    write_checkpoint(tmp_path / "3" / "checkpoint.json", [], planned=1, entry_status="Started")
    assert found(audited(tmp_path, routes=routes)) == [("missing", "3"), ("unfinished", "3")]
    write_checkpoint(tmp_path / "again.json", [record(3)])
    assert found(audited(tmp_path, routes=routes)) == []


@pytest.mark.parametrize("rules", ["leaderboard-1.0", "leaderboard-2.0"])
def test_planned_repetitions_are_not_repeats(tmp_path, routes, rules):
    suffix = "" if rules == "leaderboard-1.0" else "_rep{}"
    records = [
        changed(record(route, rules=rules), route_id=f"RouteScenario_{route}{suffix.format(repetition)}")
        for route in "123"
        for repetition in range(2)
    ]
    result = audited(write_checkpoint(tmp_path / "a.json", records), routes=routes)
    assert (result.planned, result.findings) == (6, [])
    one_route_twice = audited(write_checkpoint(tmp_path / "a.json", records[:3]), routes=routes)
    assert found(one_route_twice) == [("missing", "3"), ("repeated", "1")]


def test_shards_beside_their_merged_file_count_once_and_other_files_are_named(tmp_path, routes):
    records = [record(1), record(2, 50), record(3, 100, HIT)]
    write_checkpoint(tmp_path / "0.json", records[:2])
    write_checkpoint(tmp_path / "1.json", records[2:])
    write_checkpoint(tmp_path / ".ipynb_checkpoints" / "1.json", records[2:])
    write_merged(tmp_path / "merged.json", records, over=3)
    (tmp_path / "merged_ability.json").write_text('{"mean": 0.5}')
    result = audited(tmp_path, tmp_path / "0.json", routes=routes)
    assert (result.records, result.driving_score, result.findings) == (3, 70, [])
    assert "merged_ability.json" in result.notes[-1]

    write_merged(tmp_path / "merged.json", [records[0], record(2), records[2]], over=3)
    assert found(audited(tmp_path, routes=routes)) == [("repeated", "2")]


def test_stated_figures_are_checked(tmp_path, routes):
    records = [record(1), record(2, 50), record(3, 60)]
    official = audited(write_merged(tmp_path / "merged.json", records, over=220), routes=routes)
    assert found(official) == [("denominator", None)] * 2
    assert "divides by 220. It should be 70.00 over the 3 planned" in official.findings[0].detail
    edited = audited(write_checkpoint(tmp_path / "a.json", records, values=["75.0", "70.0", "1.0"]))
    assert found(edited) == [("stated_total", None)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b'{"_checkpoint": {"records": [', "incomplete or not JSON. Expecting value: line 1 column 30"),
        (b"[" * 100_000, "nested too deeply"),
        (b"\xff\x00\xfe\x80\x80", "not JSON text"),
        (b'{"_checkpoint": {"records": [{"route_id": "1"}]}}', "records.0.status: Field required"),
        (b'{"_checkpoint": {"records": [], "progress": [0, 1e12]}}', "progress.1"),
        (b'{"_checkpoint": {"records": []}, "driving score": NaN}', "driving score: Input should be a finite number"),
        (b"\0" * 4096, "incomplete or not JSON"),
    ],
    ids=["empty", "torn", "deep", "binary", "field", "count", "nan", "zeros"],
)
def test_an_unreadable_file_is_an_error_alone_and_a_finding_among_others(tmp_path, content, message):
    (tmp_path / "bad.json").write_bytes(content)
    with pytest.raises(InputError, match=f"bad.json: .*{message}"):
        audited(tmp_path / "bad.json")
    write_checkpoint(tmp_path / "good.json", [record(1)])
    result = audited(tmp_path)
    assert found(result) == [("unreadable", None)]
    assert message in result.findings[0].detail


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_the_way_a_file_was_saved_changes_nothing(tmp_path, encoding):
    path = write_checkpoint(tmp_path / "a.json", [record(1), record(2, 50, HIT)])
    clean = audited(path)
    path.write_bytes(json.dumps(json.loads(path.read_text()), indent="\t").replace("\n", "\r\n").encode(encoding))
    assert audited(path) == clean


def test_other_programs_files_are_no_finding_even_when_they_are_not_plain_json(tmp_path):
    (tmp_path / "lines.json").write_text('{"step": 1, "loss": 0.25}\n{"step": 2, "loss": 0.125}\n')
    (tmp_path / "settings.json").write_text('{\n  // the editor\'s own\n  "python.analysis": true\n}')
    with pytest.raises(InputError, match=r"lines\.json: not a leaderboard results file"):
        audited(tmp_path)
    write_checkpoint(tmp_path / "good.json", [record(1)])
    result = audited(tmp_path)
    assert (result.findings, result.notes[-1].partition(":")[0]) == ([], "Skipped 2 other JSON files")


def test_a_file_from_an_evaluator_that_stopped_as_it_started_is_never_clean(tmp_path):
    (tmp_path / "bare.json").write_text('{"_checkpoint": {"global_record": {}, "progress": [], "records": []}}')
    with pytest.raises(InputError, match="no record and no plan"):
        audited(tmp_path)
    write_checkpoint(tmp_path / "good.json", [record(1)])
    assert found(audited(tmp_path)) == [("unfinished", None)]


def test_a_folder_is_a_run_only_beside_a_log_of_loopds(tmp_path):
    write_checkpoint(tmp_path / "eval" / "a.json", [record(1)])
    (tmp_path / "eval.log").write_text("========= Preparing RouteScenario_1 (repetition 0) =========\n")
    assert audited(tmp_path / "eval").counted == 1
    RunLog(tmp_path / "eval.log")
    assert audited(tmp_path / "eval").counted == 0


def test_a_plan_past_the_limit_is_refused(tmp_path):
    for name in "ab":
        write_checkpoint(tmp_path / f"{name}.json", [record(name)], planned=150_000)
    with pytest.raises(InputError, match="300,000 planned tasks are over the limit of 200,000"):
        audited(tmp_path)


def test_a_file_that_is_not_there_is_an_error_even_among_others(tmp_path):
    with pytest.raises(InputError, match=r"typo\.json: no such results file"):
        audited(write_checkpoint(tmp_path / "good.json", [record(1)]), tmp_path / "typo.json")


@pytest.mark.parametrize(
    ("edited", "evidence"),
    [
        (changed(record(2, 50), scores={"score_composed": 60}), "score_route × score_penalty is 50"),
        (changed(record(2), scores={"score_route": 120, "score_composed": 120}), "outside 0 to 100"),
        (changed(record(2, 100, HIT), scores={"score_penalty": 1, "score_composed": 100}), "infractions give 0.6"),
        (changed(record(2, 100, SLOW), num_infractions=2), "num_infractions is 2, but 1 are listed"),
        (changed(record(2, 50), status="Completed"), "but score_route is 50"),
        (changed(record(2), status="Failed - Agent crashed"), "but score_route is 100"),
        (changed(record(2), status="Done"), "which no evaluator writes"),
        (changed(record(2, 100, HIT), status="Perfect"), "but infractions are listed"),
        (record(2, 50, failure="Agent timed out"), "but route_timeout is empty"),
        (record(2, 50, BLOCKED, failure="Agent crashed"), "vehicle_blocked is listed"),
        (record(2, 50, failure="TickRuntime", game=30), "reached the tick limit after 30 s"),
        (record(2, game=0.5), "100 m were driven in 0.5 s"),
        (record(2, ratio=0), "took no wall time"),
        (record(2, ratio=-1), "negative"),
        (changed(record(2, 100, HIT), infractions={"outside_route_lanes": ["off"]}), "lacks its percentage"),
    ],
)
def test_a_record_that_no_evaluator_could_have_written_is_found(tmp_path, edited, evidence):
    result = audited(write_checkpoint(tmp_path / "a.json", [record(1), edited]))
    assert found(result) == [("contradiction", "2")]
    assert evidence in result.findings[0].detail


@pytest.mark.parametrize(
    "odd", [record(3, 100, HIT, rules="leaderboard-2.1"), record(3, rules="leaderboard-1.0"), record(3, game=300)]
)
def test_a_record_under_other_rules_than_the_rest_is_found(tmp_path, odd):
    rest = [record(1, 100, HIT), record(2, 50, SLOW, failure="TickRuntime", game=200.05)]
    assert found(audited(write_checkpoint(tmp_path / "a.json", [*rest, odd]))) == [("mixed_rules", "3")]


def test_a_fork_that_changes_two_factors_is_one_finding(tmp_path):
    priced = [(HIT, 0.5), (HIT, 0.5), (RED, 0.9), (RED, 0.9), (HIT | RED, 0.45), (SLOW, 1)]
    records = [
        changed(record(route, 100, infractions), scores={"score_penalty": factor, "score_composed": 100 * factor})
        for route, (infractions, factor) in enumerate(priced)
    ]
    result = audited(write_checkpoint(tmp_path / "a.json", records))
    assert found(result) == [("fork", None)]
    assert result.rules == ["bench2drive with a collisions_vehicle factor of 0.5 and a red_light factor of 0.9"]


@pytest.mark.parametrize(("stamps", "kind"), [([], "contradiction"), ([note("fork", "Longest6", "stamp")], "fork")])
def test_one_record_shows_the_factor_of_a_run_that_is_stamped_as_a_forks(tmp_path, stamps, kind):
    stopped = record("1", 100, {"stop_infraction": ["Agent ran a stop"]}, rules="leaderboard-1.0")
    free = stopped.scores.model_copy(update={"score_penalty": 1.0, "score_composed": 100.0})
    log = RunLog(tmp_path / "run.log", routes=["1"], rules="leaderboard-1.0")
    log.attempt("1", stopped.model_copy(update={"scores": free}), during=stamps)
    assert [finding.kind for finding in audited(log.path).findings] == [kind]


def test_a_fork_with_another_tick_limit_is_a_note(tmp_path):
    records = [record(1, 100, SLOW), record(2, 50, failure="TickRuntime", game=100.05)]
    result = audited(write_checkpoint(tmp_path / "a.json", records))
    assert not result.findings
    assert "stopped after 100.05 s" in result.notes[-1]


def test_a_stated_range_finds_what_the_median_cannot(tmp_path):
    path = write_checkpoint(tmp_path / "a.json", [record(route, ratio=0.5) for route in "12"] + [record(3, ratio=2)])
    assert found(audited(path)) == []
    assert found(audited(path, wall_game=(1.4, 5.8))) == [("wall_game", "1"), ("wall_game", "2")]


def test_a_home_made_executor_may_write_the_plain_layout_under_later_rules(tmp_path):
    run = RunLog(tmp_path / "run1.log", rules="leaderboard-2.0")
    for route in "12":
        run.attempt(route, record(route, 100, HIT, rules="leaderboard-1.0"))
    assert found(audited(run.path)) == []


@pytest.mark.parametrize(("driver", "expected"), [("verified", []), ("unverified", [("wall_game", "3")])])
def test_an_odd_pace_is_no_finding_where_the_driver_was_proved(tmp_path, driver, expected):
    run = RunLog(tmp_path / "run1.log", routes="123")
    for route, ratio in zip("123", (10, 10, 0.5), strict=True):
        run.attempt(route, record(route, ratio=ratio), driver=driver)
    assert found(audited(run.path)) == expected


def test_a_run_is_audited_agent_by_agent_and_keeps_its_stamps(tmp_path):
    run = RunLog(tmp_path / "run1.log", agents=("slow", "quick"), routes=("1", "2", "3"))
    for route in "123":
        run.attempt(route, record(route, ratio=30), agent="slow", during=[note("override", "less traffic", "stamp")])
    run.attempt("1", record(1, ratio=1), agent="quick")
    result = audited(run.path)
    assert (result.planned, result.counted, result.stamps) == (6, 4, ["less traffic"])
    assert found(result) == [("missing", "2"), ("missing", "3")]
