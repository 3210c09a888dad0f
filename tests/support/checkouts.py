"""The published checkouts in the folder that `LOOPD_CHECKOUTS` names. docs/measurements/accuracy.md has its layout."""

import os
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import pytest

from tests.support import real_data

BRISK = Path(__file__).with_name("agents") / "brisk.py"
LOCAL = "leaderboard_evaluator_local.py"


class Published(NamedTuple):
    root: str
    name: str
    """What loopd calls it."""
    python: str = "py38"
    is_version_1: bool = False
    keys: dict = {}
    carla: str = ""

    def runner(self, **keys):
        top = checkouts()
        if not (top / self.root).is_dir():
            pytest.skip(f"{top} has no {self.root}")
        table = {
            "kind": "evaluator",
            "traffic": None,
            "root": top / self.root,
            "python": top / "venvs" / self.python / "bin" / "python",
            "carla_root": top / (self.carla or ("carla-0.9.10" if self.is_version_1 else "carla-0.9.15")),
        }
        if self.is_version_1:
            table["scenarios"] = top / "lb-1.0/leaderboard/data/all_towns_traffic_scenarios_public.json"
        return table | self.keys | keys

    def tables(self, folder, **runner):
        """Two routes in Town02, for a fast agent in a model server."""
        runner = self.runner(**runner)
        if not self.is_version_1 and "Bench2Drive" not in self.name:  # The routes are Bench2Drive's.
            runner.setdefault("rules", "leaderboard-2.1" if "2.1" in self.name else "leaderboard-2.0")
        routes = {"file": real_data() / "routes" / "bench2drive220.xml", "only": ["24224", "24294"]}
        return {
            "simulator": {"maps": real_data() / "maps"},
            "runner": runner,
            "routes": {"file": short_longest6(folder), "only": ["6", "7"]} if self.is_version_1 else routes,
            "agents": {"a": {"file": BRISK, "python": runner["python"]}},
            "recovery": {"attempts": 1},
        }


def checkouts():
    if not os.environ.get("LOOPD_CHECKOUTS"):
        pytest.skip("LOOPD_CHECKOUTS does not name a folder of checkouts; see docs/measurements/accuracy.md")
    return Path(os.environ["LOOPD_CHECKOUTS"]).absolute()


def short_longest6(folder):
    """The starts of two of Longest6's routes."""
    routes = ElementTree.Element("routes")
    for route in ElementTree.parse(real_data() / "routes" / "longest6.xml").getroot():
        if route.get("id") in ("6", "7"):
            for waypoint in route.findall("waypoint")[3:]:
                route.remove(waypoint)
            routes.append(route)
    ElementTree.ElementTree(routes).write(folder / "longest6.xml")
    return folder / "longest6.xml"


OFFICIAL = {
    "leaderboard-1.0": Published("lb-1.0", "Leaderboard 1.0", is_version_1=True),
    "leaderboard-1.0-tagged": Published("lb-1.0-sr-0.9.10", "Leaderboard 1.0", is_version_1=True),
    "leaderboard-2.0": Published("lb-2.0", "Leaderboard 2.0"),
    "leaderboard-2.1": Published("lb-2.1", "Leaderboard 2.1"),
    "bench2drive": Published("Bench2Drive", "Bench2Drive"),
    "bench2drive-0.0.3": Published("Bench2Drive-0.0.3", "Bench2Drive"),
}
FORKS = {
    "garage-1": Published(
        "carla_garage-main",
        f"carla_garage's Leaderboard 1.0 ({LOCAL})",
        is_version_1=True,
        keys={"env": {"BENCHMARK": "longest6"}},
    ),
    "garage-2": Published("carla_garage-leaderboard_2", f"carla_garage's Leaderboard 2.0 ({LOCAL})", "py38-torch"),
    "fail2drive": Published("fail2drive", "Fail2Drive", "py310"),
    "fail2drive-local": Published("fail2drive", f"Fail2Drive ({LOCAL})", "py310", keys={"entry": LOCAL}),
    "lead-bench2drive": Published("lead/3rd_party/Bench2Drive", "LEAD's Bench2Drive", "py310"),
    "lead": Published("lead/3rd_party/leaderboard", "LEAD's Leaderboard", "py310-lead"),
    "lead-autopilot": Published(
        "lead/3rd_party/leaderboard_autopilot", f"LEAD's Leaderboard for its expert ({LOCAL})", "py310-lead"
    ),
    "simlingo-bench2drive": Published("simlingo/Bench2Drive", "SimLingo's Bench2Drive"),
    "simlingo": Published("simlingo/leaderboard", f"SimLingo's Leaderboard ({LOCAL})", keys={"entry": LOCAL}),
    "simlingo-autopilot": Published(
        "simlingo/leaderboard_autopilot", f"SimLingo's Leaderboard for its expert ({LOCAL})", "py38-torch"
    ),
    "interfuser": Published("InterFuser", "InterFuser's Leaderboard", is_version_1=True),
    "lmdrive": Published("LMDrive", "LMDrive's Leaderboard", is_version_1=True),
}
UNKNOWN = {
    "tcp": Published("TCP", "a fork near to InterFuser's Leaderboard", is_version_1=True),
    "transfuser": Published(
        "transfuser",
        f"a fork near to carla_garage's Leaderboard 1.0 ({LOCAL})",
        is_version_1=True,
        keys={"entry": LOCAL, "env": {"DATAGEN": "0"}},
    ),
}
"""loopd has no digests of these."""
DEMANDING = {
    "thinktwice": Published(
        "ThinkTwice", "", is_version_1=True, keys={"env": {"BENCHMARK": "longest6"}, "flags": ["--is_eval=True"]}
    ),
    "world-on-rails": Published(
        "WorldOnRails",
        "",
        is_version_1=True,
        keys={"entry": "leaderboard_evaluator.py", "flags": ["--scenario_class=route_scenario"]},
    ),
    "bench2drive-vl": Published("Bench2Drive-VL", "Bench2Drive", keys={"entry": "leaderboard_evaluator.py"}),
    "neat": Published("neat", "", is_version_1=True),
    "leapad": Published("LeapAD", "", is_version_1=True, carla="carla-0.9.15"),
    "diver": Published("DIVER", "Bench2Drive"),
}
"""Nor of these, which are driven as a new user would: `doctor`, and then the bundled follower."""
