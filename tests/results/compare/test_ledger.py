import json

from loopd.journal.facts import Depth
from loopd.results.compare import compare
from loopd.results.sources import load_each
from loopd.results.sources.runs import sets_of_run
from tests.support import ROOT, client_python, loopd
from tests.support.bundles import edit_lines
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
        "Stand-in for vehicle.lincoln.mkz_2020",
        "Stand-in for weather",
        "Stand-in for traffic seed",
        "Stand-in for traffic light reset",
    }
    assert [item for item, entry in ledger.items() if entry["state"] == "unknown"] == ["Bench2Drive's weather ids"]
    assert (ledger["Traffic Manager seed"]["a"], ledger["Traffic Manager seed"]["b"]) == (["set"], ["not set"])

    done = loopd("compare", *logs)
    assert done.returncode == 0
    assert all(words in done.stdout for words in (ledger["Vehicle pool"]["a"][0], "not set", "ue5:follower"))
    assert max(len(line) for line in done.stdout.splitlines() if line.lstrip().startswith("Vehicle pool")) < 300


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


def entries(a, b):
    return {entry.item: (entry.a, entry.b, entry.state) for entry in compare(*load_each([str(a), str(b)], ROOT)).ledger}


def test_each_stand_in_has_a_row_and_stays_a_stamp(tmp_path):
    def stood_in(wanted, used):
        return note("engine", f"{used} stood in for {wanted}", "stamp", wanted=wanted, used=used)

    town, lights = stood_in("Town10HD", "Town10HD_Opt"), stood_in("street lights", "none")
    ue4, ue5 = noted(tmp_path / "ue4.log", town), noted(tmp_path / "ue5.log", town, lights)
    found = entries(ue4, ue5)
    assert found["Stand-in for Town10HD"] == (["Town10HD_Opt"], ["Town10HD_Opt"], "aligned")
    assert found["Stand-in for street lights"] == (["street lights"], ["none"], "not aligned")
    assert entries(ue5, ue4)["Stand-in for street lights"] == (["none"], ["street lights"], "not aligned")
    for depth in Depth:
        assert "none stood in for street lights" in sets_of_run(ue5, depth)[0].stamps

    assert compare(*load_each([str(ue4), str(ue5)], ROOT)).b.remarks[-1].startswith("driven with stand-ins")

    version = note("simulator", version="0.10.0")
    same = entries(noted(tmp_path / "x.log", version), noted(tmp_path / "y.log", version, lights))
    assert same["Stand-in for street lights"] == ([], ["none"], "unknown")
    command = RunLog(tmp_path / "command.log", config={"runner": {"kind": "command"}})
    command.attempt("1", record(1))
    for blind in (command.path, write_checkpoint(tmp_path / "a.json", [record(1)], planned=2)):
        assert entries(blind, ue5)["Stand-in for street lights"] == ([], ["none"], "unknown")


def test_one_checkout_is_aligned_whichever_of_its_files_were_imported(tmp_path):
    def run(name, imported, agents):
        packages = {"the evaluator's package srunner": "sha256:aa", "the evaluator's package agents": agents}
        log = noted(tmp_path / f"{name}.log", note("evaluator", fingerprint=imported))
        edit_lines(log, lambda lines: lines[0].update(fingerprint=packages))
        return log

    first, item = run("first", "abc", "sha256:bb"), "Evaluator fingerprint"
    assert entries(first, run("other-imports", "def", "sha256:bb"))[item][2] == "aligned"
    assert entries(first, run("unused-file-edited", "abc", "sha256:cc"))[item][2] == "aligned"
    unlike = (["agents: bb", "srunner: aa"], ["agents: cc", "srunner: aa"], "not aligned")
    assert entries(first, run("edited", "def", "sha256:cc"))[item] == unlike


def test_a_models_files_are_aligned_by_their_content(tmp_path):
    def run(name, path, digest):
        return noted(tmp_path / f"{name}.log", note("loaded", inputs={path: digest}))

    first = run("first", "/path1.pth", "aa")
    assert states(first, run("moved", "/path2.pth", "aa"))["Checkpoint"] == "aligned"
    assert states(first, run("retrained", "/path1.pth", "bb"))["Checkpoint"] == "not aligned"


def test_a_drive_without_a_pair_is_not_in_the_ledger(tmp_path):
    def conditions(nearby):
        return [note("density", mean_nearby=nearby), note("traffic", asked=nearby)]

    longer = RunLog(tmp_path / "longer.log")
    for route, nearby in (("1", 2), ("2", 20)):
        longer.attempt(route, record(route), during=conditions(nearby))
    found = states(longer.path, noted(tmp_path / "shorter.log", *conditions(2)))
    assert (found["Mean vehicles within 50 m"], found["Vehicles asked for"]) == ("aligned", "aligned")
