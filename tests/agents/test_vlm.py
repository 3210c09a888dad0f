"""The vision-language agent without its weights. test_vlm_model.py has them."""

import sys
from pathlib import Path

import carla
import pytest

from loopd.agents.trajectory import Directions
from loopd.agents.vlm import Model, Options, choice_in, waypoints_in
from loopd.journal.trace import read_trace
from loopd.views.terminal.why import explain_attempt
from loopd.worker.model.plan import RoadOption
from tests.support.runs import start


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    agent = {"file": Path(__file__).with_name("agents") / "scripted_vlm.py", "config": '{"every": 10, "speed": 12}'}
    return start(tmp_path_factory.mktemp("vlm"), agents={"vlm": agent})


def notes(attempt, topic):
    return [note for note in attempt.notes if note.topic == topic]


def test_it_drives_two_routes_and_logs_an_answer_every_n_ticks(run):
    assert run.status == 0, run.output
    assert [(attempt.cause, attempt.driver.verdict) for attempt in run.attempts] == [("completed", "verified")] * 2
    for attempt in run.attempts:
        answers = notes(attempt, "answer")
        assert len(answers) == -(-attempt.ended.ticks // 10)
        assert answers[0].text.endswith("follow the lane: 'Go.' → 12 m/s (0 of 1 unusable)")


def test_an_unusable_answer_stops_the_car_and_is_counted_and_shown(run):
    for attempt in run.attempts:
        answers = notes(attempt, "answer")
        assert [note.data["choice"] for note in answers[:4]] == ["go", None, None, "go"]
        controls = [tick.control for tick in read_trace(run.folder(attempt))[1] if tick.control]
        assert [control.brake == 1 for control in controls[:31]] == [False] * 10 + [True] * 20 + [False]
        story = "\n".join(explain_attempt(attempt, run.state, run.log.with_suffix("")))
        assert answers[-1].text.partition(" s, ")[2] in story and "The model answered 'A [red]road'" in story
        _, total = notes(attempt, "unusable")
        assert total.data == {"unusable": 2, "asked": len(answers)}
    assert run.output.count("The model answered 'A [red]road'") == 2


@pytest.mark.parametrize(
    ("answer", "choice"),
    [
        ("Go.", "go"),
        (" Slow down.", "slow"),
        ("**STOP**", "stop"),
        ("Stop, stop", "stop"),
        ("Slow or stop.", None),
        ("Go slowly", None),
        ("Do not stop", None),
        ("Good weather", None),
        ("", None),
        ("<think>Go? No, it is red.</think> Stop", "stop"),
        ("I could go, but it is red. **Answer:** stop", "stop"),
        ("<think>Answer: go", None),
    ],
)
def test_an_answer_must_begin_with_one_choice_and_name_no_other(answer, choice):
    assert choice_in(answer) == choice


@pytest.mark.parametrize(
    ("answer", "waypoints"),
    [
        ("(1, 0), (2.5, −.5)", [(1, 0), (2.5, -0.5)]),
        ('```json\n{"path": [[1, 0],\n [2, +1]]}```', [(1, 0), (2, 1)]),
        ("From (0, 0). Answer: (1, 0) (2, 0)", [(1, 0), (2, 0)]),
        ("(0, 0), (1, 0), (2, 0)", None),
        ("(1, 0), (2, 0", None),
        ("(256, 300), (256, 200)", None),
        ("(nan, 0), (2, 0)", None),
    ],
)
def test_an_answer_must_have_just_the_waypoints_that_were_asked_for(answer, waypoints):
    assert waypoints_in(answer, 2, 0.5) == waypoints


def test_a_prompt_is_read_as_users_save_it(tmp_path):
    file = tmp_path / "prompt.txt"
    file.write_bytes('\ufeffAs {"x": 1}:\r\n{command}\r\n'.encode())
    assert Options(prompt=str(file)).read_prompt() == 'As {"x": 1}:\n{command}'
    file.write_bytes("向左".encode("gbk"))
    with pytest.raises(ValueError, match="Save it as UTF-8"):
        Options(prompt=str(file)).read_prompt()


def test_a_manoeuvre_is_announced_from_20_metres_before_it_until_it_is_over():
    options = [RoadOption.LANEFOLLOW] * 30 + [RoadOption.LEFT] * 10 + [RoadOption.LANEFOLLOW] * 10
    directions = Directions(
        [(carla.Transform(carla.Location(100, 50 + y)), option) for y, option in enumerate(options)]
    )
    heard, targets = zip(*(directions.at(complex(0.4, y)) for y in range(50)))
    assert targets == (30j,) * 23 + (40j,) * 10 + (49j,) * 17
    assert list(heard) == ["follow the lane"] * 11 + ["turn left"] * 29 + ["follow the lane"] * 10


@pytest.mark.parametrize(
    ("config", "options"),
    [("", Options()), ("+RouteScenario_1", Options()), (' {"model": "a+b"}+RouteScenario_1', Options(model="a+b"))],
)
def test_a_config_may_have_the_suffix_of_bench2drive(config, options):
    assert Options.parse(config) == options


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ("org/model", "Write JSON"),
        ("[1]", "Write JSON"),
        ('{"evry": 3}', 'keys: .*"every"'),
        ('{"every": 0}', "every is 0"),
        ('{"every": "3"}', "every is '3'"),
        ('{"speed": NaN}', "speed is nan"),
        ('{"model": null}', "model is None"),
        ('{"model": "./missing"}', "not a folder"),
        ('{"prompt": "Drive well."}', "not a file"),
        ('{"model": "m@127.0.0.1:8000/v1"}', "with its scheme"),
        ('{"answer": "path"}', '"decision" or "waypoints"'),
        ('{"answer": "waypoints", "every": 80}', "later than the last waypoint"),
    ],
)
def test_a_bad_config_is_explained(config, words):
    with pytest.raises(ValueError, match=words):
        Options.parse(config)


def test_a_missing_extra_is_explained(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(RuntimeError, match=r"lacks torch\. Install loopd's extra `vlm`"):
        Model(Options().model)
