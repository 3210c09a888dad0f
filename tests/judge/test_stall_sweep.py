"""Stall triage on real runs, in scenes that are labelled by construction. See docs/measurements/accuracy.md."""

import random
from pathlib import Path

import carla
import pytest

from tests.support import loopd, real_data
from tests.support.runs import Run, write_config
from tests.support.sweeps import sweep_seed, table

SCENES = {
    **dict.fromkeys(("queue", "convoy", "ring", "across", "lock_at_lights"), "traffic"),
    **dict.fromkeys(("dead_steer", "idle", "wedged", "hemmed_in", "released", "sleeper_at_lights"), "model"),
    **dict.fromkeys(("first_at_lights", "queued_at_lights"), "no stall"),
}
TURNS = (("Town01", 4), ("Town02", 4), ("Town10HD_Opt", 6), ("Town10HD_Opt", 0))
"""Each scene is played once in each: a town, and how many background vehicles."""
ROUTE_METRES = 80
TRAFFIC_LIGHT = "1000001"


def route(town, name):
    """A seeded stretch of lanes. For a scene at lights, the first light is 35 to 50 m on."""
    draw, starts = random.Random(name), town.generate_waypoints(3)
    while True:
        lanes = [draw.choice(starts)]
        while len(lanes) <= ROUTE_METRES // 5 and (following := lanes[-1].next(5)):
            lanes.append(draw.choice(following))
        lights = [light.distance for light in lanes[0].get_landmarks_of_type(50, TRAFFIC_LIGHT)]
        fits = "at_lights" not in name or (min(lights, default=0) > 35 and not any(at.is_junction for at in lanes[:7]))
        if fits and len(lanes) > ROUTE_METRES // 5 and not (lanes[0].is_junction or lanes[-1].is_junction):
            places = (lane.transform.location for lane in lanes if not lane.is_junction)
            positions = "".join(f'<position x="{place.x}" y="{place.y}" z="{place.z}"/>' for place in places)
            return f'<route id="{name}" town="{town.name}"><waypoints>{positions}</waypoints></route>'


@pytest.fixture(scope="module")
def confusion():
    with table("Truth", ("traffic", "model", "unclear", "no stall")) as pairs:
        yield pairs


@pytest.mark.long
@pytest.mark.timeout(900)
@pytest.mark.parametrize("turn", range(len(TURNS)))
def test_no_stall_is_blamed_on_the_wrong_party(tmp_path, confusion, turn):
    (name, traffic), maps = TURNS[turn], real_data() / "maps"
    town = carla.Map(name, (maps / f"{name}.xodr").read_text())
    routes = "".join(route(town, f"{scene}-{sweep_seed() + turn}") for scene in SCENES)
    (tmp_path / "routes.xml").write_text(f"<routes>{routes}</routes>")
    stager = {"file": Path(__file__).parent / "agents" / "stager.py", "in_process": True, "env": {"SCENE": "{route}"}}
    tables = {"simulator": {"maps": maps}, "runner": {"traffic": traffic}, "agents": {"stager": stager}}
    loopd(
        "start",
        write_config(tmp_path, routes={"file": "routes.xml", "only": None}, **tables),
        cwd=tmp_path,
        timeout=800,
    )

    played = [each for each in Run(tmp_path / "logs" / "run1.log").attempts if "the scene is over" in each.cause]
    pairs = [(SCENES[each.task.route.rpartition("-")[0]], each.stall or "no stall") for each in played]
    confusion += pairs
    answers = {truth: [answer for other, answer in pairs if other == truth] for truth in SCENES.values()}
    assert "model" not in answers["traffic"]
    assert "traffic" not in answers["model"]
    assert set(answers["no stall"]) == {"no stall"}
    assert answers["traffic"].count("traffic") + answers["model"].count("model") >= 8
