"""How well `TrajectoryAgent` follows an expert's own path."""

import json
from pathlib import Path

import carla
import numpy as np
import pytest

from loopd.agents.tracker import Tracker
from loopd.agents.trajectory import TrajectoryAgent
from loopd.journal.trace import read_trace
from loopd.worker.model.plan import RoadOption
from tests.support import client_python, loopd, real_data
from tests.support.evaluators import TOWNS_WITH_MAPS, bench2drive_routes, real_runner
from tests.support.runs import Run, write_config

RETRACING = Path(__file__).with_name("agents") / "retracing.py"


def drive(folder, name, agents, **tables):
    config = write_config(folder, agents=agents, recording={"clips": "none"}, **tables)
    done = loopd("start", config, "--run", name, cwd=folder, timeout=3000)
    assert done.returncode == 0, (done.stdout + done.stderr)[-2000:]
    return Run(folder / "logs" / f"{name}.log")


def places(run, attempt):
    return np.array([complex(tick.x, tick.y) for tick in read_trace(run.folder(attempt))[1]])


def distances(points, line):
    """From each point to the line, which goes on straight at its end."""
    line = np.append(line, line[-1] + 100 * (line[-1] - line[-2]))
    steps, offsets = np.diff(line), points[:, None] - line[:-1]
    shares = np.clip((offsets * steps.conj()).real / np.maximum(np.abs(steps) ** 2, 1e-9), 0, 1)
    return np.abs(offsets - shares * steps).min(axis=1)


def retraced(folder, expert, cases, **tables):
    """The expert's score, and for each (rate, seconds, pid) the score and, by town, the 95th percentile of the error.

    Ticks on which the car stands are left out.
    """
    first = drive(folder, "expert", {"expert": expert}, **tables)
    paths = {each.task.route: places(first, each) for each in first.attempts if each.may_count}
    options = {"run": str(first.log.with_suffix("")), "route": "{route}"}
    agents = {
        f"a{number}": {"file": RETRACING, "config": json.dumps(options | dict(zip(("rate", "seconds", "pid"), case)))}
        for number, case in enumerate(cases)
    }
    second, errors = drive(folder, "retraced", agents, **tables), {name: {} for name in agents}
    state = second.state
    for attempt in filter(lambda each: each.may_count, state.attempts.values()):
        own, town = places(second, attempt), state.routes[attempt.task.route].town
        moving = own[1:][np.abs(np.diff(own)) > 0.01]
        errors[attempt.task.agent].setdefault(town, []).extend(distances(moving, paths[attempt.task.route]))
    scores = {name: each["driving_score"] for name, each in second.report()["agents"].items()}
    found = {
        case: (
            scores[name],
            {town: round(float(np.percentile(each, 95)), 2) for town, each in sorted(errors[name].items())},
        )
        for case, name in zip(cases, agents, strict=True)
    }
    best = first.report()["agents"]["expert"]["driving_score"]
    print("", best, *found.items(), sep="\n")
    return best, found


def assert_followed(best, found):
    """The follower halts at a stop sign for a tick or two, which waypoints 0.5 s apart cannot show."""
    for (_, seconds, pid), (score, errors) in found.items():
        assert pid or max(errors.values()) <= 0.3
        assert pid or seconds > 0.1 or score >= best - 2


def test_it_follows_two_turns(tmp_path):
    assert_followed(*retraced(tmp_path, {}, [(2, 0.1, False)], routes={"only": ["2", "3"]}))


@pytest.mark.long
@pytest.mark.timeout(3000)
@pytest.mark.parametrize("version", ["0.9.15", "0.10.0"])
def test_on_four_towns(tmp_path, version):
    """0.10.0 squares the steer, and the controller is not told."""
    simulator = {"maps": real_data() / "maps", "slots": 2}
    for town in TOWNS_WITH_MAPS:
        config = write_config(tmp_path, simulator=simulator)
        assert not loopd("routes", config, "--town", town, "--count=3", "--to", tmp_path / f"{town}.xml").returncode
    tables = {"simulator": simulator, "routes": {"file": tmp_path / "*.xml", "only": None}}
    expert = {"config": '{"speed": 10}'}
    if version == "0.10.0":
        tables["runner"] = {"python": client_python(version)}
    cases = [(2, 0.5, False), *((rate, 0.1, pid) for pid in {False, version == "0.9.15"} for rate in (2, 5, 10))]
    assert_followed(*retraced(tmp_path, expert, cases, **tables))


@pytest.mark.long
@pytest.mark.timeout(3000)
def test_with_the_path_of_pdm_lite(tmp_path):
    """Bench2Drive's own routes and scenarios. The path does not react to the traffic."""
    runner = real_runner("SIMLINGO_BENCH2DRIVE", env={"WORK_DIR": real_runner("BENCH2DRIVE")["root"]})
    expert = {"file": runner["root"] / "leaderboard/team_code/autopilot.py", "in_process": True, "debug_output": False}
    tables = {"simulator": {"maps": real_data() / "maps", "slots": 2}, "routes": bench2drive_routes(), "runner": runner}
    _, found = retraced(tmp_path, expert, [(2, 0.1, False), (2, 0.1, True)], **tables)
    assert max(found[2, 0.1, False][1].values()) <= 0.3


def moved(speed, waypoints, after=0):
    tracker = Tracker()
    tracker.move(0, speed, 0)
    tracker.follow(waypoints, 0.5)
    tracker.move(0, speed, after)
    return tracker.control()


@pytest.mark.parametrize(
    ("waypoints", "after"),
    [([], 0), ([(0.02, -0.03), (-0.03, 0.04), (0.04, 0)], 0), ([(-2, 0), (-4, 0)], 0), ([(2, 0), (4, 0)], 1.05)],
    ids=["no plan", "jitter", "backwards", "run out"],
)
def test_the_car_stands_unless_the_plan_takes_it_on(waypoints, after):
    control = moved(0, waypoints, after)
    assert (control.throttle, control.brake) == (0, 1)


def test_it_steers_to_the_side_of_the_plan_and_brakes_for_its_end():
    assert moved(4, [(2, 0.2), (4, 0.8)]).steer > 0 > moved(4, [(2, -0.2), (4, -0.8)]).steer
    assert moved(8, [(2, 0), (3, 0), (3, 0)]).brake > 0.5


def test_a_short_stop_is_made_but_one_short_step_at_speed_is_no_stop():
    def after(speed, first_plan):
        tracker = Tracker()
        tracker.move(0, speed, 0)
        tracker.follow(first_plan, 0.1)
        tracker.control()
        tracker.move(0, speed / 2, 0.05)
        tracker.follow([(step, 0) for step in range(1, 9)], 0.1)
        return tracker.control().brake

    plan = [(0.08, 0), (0.09, 0), (0.2, 0), (0.5, 0), (1, 0)]
    assert (after(1, plan), after(10, plan)) == (1, 0)


class Planning(TrajectoryAgent):
    cameras = {}

    def plan(self, scene):
        self.asked.append(scene)
        return self.answer


def asked_and_controls(answer, **attributes):
    agent = type("Planning", (Planning,), {"answer": answer, "asked": [], **attributes})()
    world = [(carla.Transform(carla.Location(x, 0)), RoadOption.LANEFOLLOW) for x in range(80)]
    agent.sensors()
    agent.set_global_plan([({"lat": 0, "lon": x / 111_319.5}, None) for x in range(80)], world)
    inputs = {"gps": (0, [0, 0, 0]), "imu": (0, [np.pi / 2] * 7), "speed": (0, {"speed": 0})}
    return agent.asked, [agent.run_step(inputs, tick / 20) for tick in range(1, 41)]


def test_a_model_is_asked_at_its_own_rate_and_told_the_next_target():
    asked, controls = asked_and_controls(np.array([[[1, 0], [2, 0]]]), rate=3)
    assert [round(20 * scene.time) for scene in asked] == [1, 8, 15, 21, 28, 35]
    assert asked[0].target == pytest.approx((51 - 1.4, 0), abs=0.01)
    assert all(control.throttle for control in controls)


@pytest.mark.parametrize(
    ("answer", "attributes", "words"),
    [
        (np.ones((2, 6)), {}, "a row .x, y. for each point"),
        ([(1, np.nan)], {}, "Planning.plan.. returned no usable waypoints"),
        ([(512, 300)], {}, "in metres"),
        ([(1, 0)], {"rate": 1}, "raise rate"),
        (None, {"cameras": {"front": {"widht": 1}}}, "no key 'widht'"),
    ],
)
def test_a_mistake_of_a_subclass_is_named(answer, attributes, words):
    with pytest.raises(ValueError, match=words):
        asked_and_controls(answer, **attributes)
