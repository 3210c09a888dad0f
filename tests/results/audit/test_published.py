"""The audit on published results: it gives their official figures, finds their flaws, and raises no false alarm."""

import json
import random
from collections import Counter
from pathlib import Path

import pytest

from loopd.results.audit import audit
from loopd.results.sources import load_sets
from tests.support import real_data

OFFICIAL = {
    "zoo_uniad_base.json": (218, 45.81, 16.36, {"missing": 2}),
    "zoo_vad.json": (213, 42.35, 15.00, {"missing": 7, "stated_total": 1}),
    "zoo_tcp_traj.json": (210, 59.90, 30.00, {"missing": 10, "unfinished": 2}),
    "blue_simlingo_run1.json": (220, 90.44, 75.91, {}),
    "blue_simlingo_run2.json": (218, 89.91, 76.36, {"missing": 2, "denominator": 2}),
    "blue_longest6": (36, 35.87, 11.11, {}),
    "pdm_lite_per_route": (208, 90.49, 85.45, {"missing": 12, "unfinished": 12}),
    "tfv6_per_route": (211, 85.72, 74.55, {"missing": 9, "unfinished": 18}),
    "lb1_autopilot_longest6.json": (36, 74.49, 52.78, {"fork": 1}),
    "lb1_transfuser_sample.json": (60, 50.75, 13.33, {}),
    "lb2_one_route.json": (1, 92.43, 0.00, {}),
}
NEURAL = [name for name in OFFICIAL if name.startswith(("zoo", "blue", "tfv6", "lb1_transfuser"))]


def audited(path, routes=None):
    return audit(load_sets([str(path)], Path("logs"), routes and real_data() / "routes" / routes))


def published(name):
    return real_data() / "results" / name


@pytest.mark.parametrize("name", OFFICIAL)
def test_official_figures_and_known_flaws(name):
    records, driving_score, success_rate, kinds = OFFICIAL[name]
    result = audited(published(name))
    assert result.records == records
    assert (result.driving_score, result.success_rate) == pytest.approx((driving_score, success_rate), abs=0.005)
    assert Counter(finding.kind for finding in result.findings) == kinds


def test_the_route_file_names_what_is_missing_or_crashed():
    result = audited(published("tfv6_per_route"), "bench2drive220.xml")
    routes = {kind: {each.route for each in result.findings if each.kind == kind} for kind in ("missing", "unfinished")}
    assert (len(routes["missing"]), len(routes["unfinished"])) == (9, 18)
    assert routes["missing"] < routes["unfinished"]
    assert ("24759" in routes["missing"], "24206" in routes["missing"]) == (True, False)


@pytest.mark.parametrize("name", ["blue_longest6", "lb1_autopilot_longest6.json"])
def test_longest6_results_cover_their_route_file(name):
    result = audited(published(name), "longest6.xml")
    assert (result.counted, [each for each in result.findings if each.kind != "fork"]) == (36, [])


def test_forks_are_described():
    assert "no tick limit" in audited(published("blue_simlingo_run1.json")).notes[-1]
    rules = audited(published("lb1_autopilot_longest6.json")).rules
    assert rules == ["leaderboard-1.0 with a stop_infraction factor of 1.0"]


def penalised(record):
    return [kind for kind, said in record["infractions"].items() if said and kind.startswith(("collisions", "red"))]


def raise_score(record, _):
    record["scores"]["score_composed"] += 1


def lift_penalty(record, _):
    record["scores"].update(score_penalty=1, score_composed=record["scores"]["score_route"])


def drop_infraction(record, _):
    record["infractions"][penalised(record)[0]].pop()
    if "num_infractions" in record:
        record["num_infractions"] -= 1


def change_status(record, _):
    record["status"] = "Failed - Agent got blocked" if record["status"] == "Completed" else "Completed"


def repeat_another(record, other):
    record.update(other)


def hurry(record, _):
    record["meta"]["duration_system"] = record["meta"]["duration_game"] / 2


CHANGES = {
    raise_score: "contradiction",
    lift_penalty: "contradiction",
    drop_infraction: "contradiction",
    change_status: "contradiction",
    repeat_another: "repeated",
    hurry: "wall_game",
}


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.long) for seed in range(1, 20))])
@pytest.mark.parametrize("name", NEURAL)
def test_seeded_changes_are_found_and_the_untouched_records_raise_nothing(tmp_path, name, seed):
    files = sorted(published(name).glob("*.json")) or [published(name)]
    documents = {tmp_path / file.name: json.loads(file.read_text()) for file in files}
    candidates = [
        record for each in documents.values() for record in each["_checkpoint"]["records"] if penalised(record)
    ]
    other, *victims = random.Random(seed).sample(candidates, len(CHANGES) + 1)
    expected = {(each.kind, each.route) for each in audited(published(name)).findings if each.route}
    for victim, (change, kind) in zip(victims, CHANGES.items(), strict=True):
        if change is repeat_another:
            lost = victim["route_id"].split("_")[1]
        change(victim, other)
        expected.add((kind, victim["route_id"].split("_")[1]))
    if name != "lb1_transfuser_sample.json":  # of no known set, so the route that was lost has no name
        expected.add(("missing", lost))
    for path, document in documents.items():
        path.write_text(json.dumps(document))
    # A wrong penalty can happen to be the right one under another rule set.
    findings = audited(tmp_path).findings
    assert {
        (each.kind.replace("mixed_rules", "contradiction"), each.route) for each in findings if each.route
    } == expected
