"""docs/guides/compare-ue4-with-ue5.md at full size: two agents, two engines and 40 new routes, under Bench2Drive."""

import json
import tomllib

import pytest

from tests.support import loopd, real_data
from tests.support.evaluators import ERRING, on_ue5, real_runner
from tests.support.runs import Run, write_config

pytestmark = [pytest.mark.long, pytest.mark.timeout(5400)]

ROUTES = 40
ENGINES_OWN = {"Simulator version", "Weather", "Hero", "Vehicle pool", "Calls that the simulator lacks"}


def set_up(folder, name, runner):
    """As `loopd init` writes it, with a practice simulator that crashes once, and agents that use no camera."""
    written = loopd("init", name, runner["root"], f"{name}.toml", "--python", runner["python"], cwd=folder)
    assert written.returncode == 0, written.stderr
    tables = tomllib.loads((folder / f"{name}.toml").read_text())
    tables["simulator"] = {"maps": real_data() / "maps", "slots": 2, "faults": ["crash@100"]}
    # A car that stands in ParkingExit for 90 s crashes the evaluator, and these blind agents would.
    tables["runner"] |= {"carla_root": runner["carla_root"], "traffic": None, "blocked_seconds": 30}
    tables["routes"] |= {"only": None}
    tables["conditions"] = {"linear": {"steering": "linear"}}
    agent = {"file": ERRING, "python": real_runner("BENCH2DRIVE")["python"]}
    tables["agents"] = {
        "calm": agent | {"config": '{"camera": false, "radar": false, "speed": 9}'},
        "quick": agent | {"config": '{"camera": false, "radar": false, "speed": 12}'},
    }
    write_config(folder, **tables).replace(folder / f"{name}.toml")


def test_the_study(tmp_path):
    def run(command):
        done = loopd(*command.split(), cwd=tmp_path, timeout=2500)
        assert done.returncode == 0, (done.stdout + done.stderr)[-3000:]
        return done.stdout

    set_up(tmp_path, "ue4", real_runner("BENCH2DRIVE"))
    set_up(tmp_path, "ue5", on_ue5(real_runner("BENCH2DRIVE")))
    run(f"routes ue4.toml --town Town10HD --count {ROUTES} --both-engines --to study.xml")
    for name in ("ue4", "ue5"):
        run(f"doctor {name}.toml")
        run(f"start {name}.toml --run {name}")
        attempts = Run(tmp_path / "logs" / f"{name}.log").attempts
        assert "simulator_died" in {attempt.ended.cause for attempt in attempts}
        assert [attempt.driver.verdict for attempt in attempts if attempt.outcome == "scored"] == [
            "verified"
        ] * 2 * ROUTES

    print(run("compare ue4 ue5"))
    study = json.loads(run("compare ue4 ue5 --json"))
    assert [(agent["pairs"], agent["winner"]) for agent in study["agents"].values()] == [(ROUTES, None)] * 2
    assert not study["gaps_differ"]
    unlike = {entry["item"] for entry in study["ledger"] if entry["state"] == "not aligned"}
    assert {item for item in unlike if not item.startswith("Stand-in")} == ENGINES_OWN

    run("bundle ue4 ue5 --to study.zip")
    run("audit study.zip")
