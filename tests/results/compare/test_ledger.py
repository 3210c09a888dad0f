import json

from loopd.results.compare import compare
from loopd.results.sources import load_each
from tests.support import ROOT, client_python, loopd
from tests.support.results import RunLog, note, record, write_checkpoint
from tests.support.runs import start


def states(a, b):
    return {entry.item: entry.state for entry in compare(*(load_each([str(side)], ROOT)[0] for side in (a, b))).ledger}


def noted(path, *notes):
    run = RunLog(path)
    run.attempt("1", record(1), during=notes)
    return run.path


def test_ue4_against_ue5_lists_the_pools_and_the_seed_that_cannot_be_set(tmp_path):
    logs = []
    for name, version, faults in [("ue4", "0.9.15", []), ("ue5", "0.10.0", ["no-call=reset_all_traffic_lights"])]:
        runner = {"python": client_python(version), "traffic": 6}
        run = start(tmp_path, name=name, simulator={"faults": faults}, runner=runner, routes={"only": ["0"]})
        assert run.status == 0, run.output
        logs.append(run.log)

    ledger = {entry["item"]: entry for entry in json.loads(loopd("compare", *logs, "--json").stdout)["ledger"]}
    unlike = {item for item, entry in ledger.items() if entry["state"] == "not aligned"} - {"Mean vehicles within 50 m"}
    assert unlike == {
        "Simulator version",
        "Weather",
        "Hero",
        "Vehicle pool",
        "Traffic Manager seed",
        "Steering",
        "Calls that the simulator lacks",
    }
    assert [item for item, entry in ledger.items() if entry["state"] == "unknown"] == ["Bench2Drive's weather ids"]
    assert (ledger["Traffic Manager seed"]["a"], ledger["Traffic Manager seed"]["b"]) == (["set"], ["not set"])

    done = loopd("compare", *logs)
    assert done.returncode == 0
    assert all(
        words in done.stdout for words in ("vehicle.tesla.model3", "vehicle.taxi.ford", "not set", "ue5:follower")
    )


def test_what_a_results_file_does_not_record_is_unknown_and_never_aligned(tmp_path):
    file = write_checkpoint(tmp_path / "a.json", [record(1)], planned=2)
    run = noted(tmp_path / "run1.log", note("simulator", version="0.9.15"), note("world", step=0.05))
    assert set(states(file, file).values()) == set(states(run, file).values()) == {"unknown"}


def test_overrides_evaluators_sensors_and_density_are_held_against_each_other(tmp_path):
    def run(name, code, fov, nearby, *more):
        sensors = note("sensors", attributes={"sensor.camera.rgb": {"fov": fov}}, missing=[])
        same = note("traffic", mechanism="fixed", manager_seeded=False)
        notes = [note("evaluator", fingerprint=code), sensors, note("density", mean_nearby=nearby), same, *more]
        return noted(tmp_path / f"{name}.log", *notes)

    first = run("first", "abc", 90, 7)
    items = ["Overrides", "Evaluator fingerprint", "Sensor attributes", "Mean vehicles within 50 m"]
    alike = states(first, run("alike", "abc", 90, 6))
    unlike = states(first, run("unlike", "def", 110, 15, note("override", "thinner traffic", "stamp")))
    assert [(alike[item], unlike[item]) for item in items] == [("aligned", "not aligned")] * 4
    assert (alike["Traffic mechanism"], alike["Traffic Manager seed"]) == ("aligned", "not aligned")


def test_a_drive_without_a_pair_is_not_in_the_ledger(tmp_path):
    def conditions(nearby):
        return [note("density", mean_nearby=nearby), note("traffic", asked=nearby)]

    longer = RunLog(tmp_path / "longer.log")
    for route, nearby in (("1", 2), ("2", 20)):
        longer.attempt(route, record(route), during=conditions(nearby))
    found = states(longer.path, noted(tmp_path / "shorter.log", *conditions(2)))
    assert (found["Mean vehicles within 50 m"], found["Vehicles asked for"]) == ("aligned", "aligned")
