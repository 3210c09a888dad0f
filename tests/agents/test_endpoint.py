"""`loopd:vlm` with a model behind a mock server. test_vlm_model.py has a real one."""

import json
from itertools import count

import numpy as np
import pytest

from loopd.agents import vlm_models
from loopd.agents.vlm_models import Endpoint, EndpointError
from loopd.journal.trace import read_trace
from tests.support import until
from tests.support.endpoint import endpoint, towards_the_target
from tests.support.evaluators import write_routes
from tests.support.runs import running, start

KEY = "k3y-" + "9zQx4" * 5
PICTURES = [np.zeros((4, 4, 3), np.uint8)]


def agents(server, **options):
    config = json.dumps({"model": f"driver@{server.url}", "answer": "waypoints", "every": 10} | options)
    return {"vlm": {"file": "loopd:vlm", "config": config, "env": {"VLM_API_KEY": KEY}}}


def test_a_model_that_knows_the_road_scores_100_through_outages_on_two_slots(tmp_path):
    numbers = count()

    def answer(question):
        """It is gone, then busy, and later refuses its key."""
        return {3: None, 4: 429, 12: 401}.get(next(numbers), towards_the_target(question))

    with endpoint(answer) as server:
        tables = {"simulator": {"slots": 2}, "routes": {"only": ["2", "3"]}, "recovery": {"patience": 60}}
        run = start(tmp_path, agents=agents(server, earlier_frames=2), **tables)
    assert run.report()["agents"]["vlm"]["driving_score"] == 100, run.output
    assert sorted(each.ended.cause for each in run.attempts) == ["completed", "completed", "endpoint_failed"]
    assert {each.started.slot for each in run.attempts} == {0, 1}
    assert "The drive waits for its model" in run.output
    assert {headers["Authorization"] for headers, _ in server.requests} == {f"Bearer {KEY}"}
    assert {len(request["messages"][0]["content"]) - 1 for _, request in server.requests} == {1, 2, 3}
    assert KEY not in run.output + run.log.read_text()


def test_nonsense_does_not_move_the_car(tmp_path):
    with endpoint(lambda _: "The road is (1, 0) long.") as server, running(tmp_path, agents=agents(server)) as run:
        until(lambda: len(server.requests) > 5)
    speeds = [tick.speed for tick in read_trace(run.folder(run.attempts[0]))[1]]
    assert (len(speeds) >= 50, max(speeds)) == (True, 0)


@pytest.mark.parametrize(("question", "outcomes"), [(2, ["void"]), (5, ["scored", "void"])])
def test_other_weights_behind_the_same_name_are_a_change(tmp_path, question, outcomes):
    def answer(text):
        server.weights = "/weights/epoch2" if len(server.requests) >= question else server.weights
        return towards_the_target(text)

    with endpoint(answer) as server:
        run = start(tmp_path, agents=agents(server, every=15), routes=write_routes(tmp_path, {"1": [], "2": []}))
    assert [each.outcome for each in run.attempts] == outcomes
    assert "epoch1" in run.attempts[-1].cause and "epoch2" in run.attempts[-1].cause
    assert run.state.stopped.reason == "halted"


def test_the_shells_key_for_openai_is_never_sent_and_a_lone_model_needs_no_name(monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(name, KEY)
    with endpoint(lambda _: " Go. ") as server:
        assert Endpoint("", server.url).ask(PICTURES, "Well?", 6) == "Go."
    ((headers, request),) = server.requests
    assert (request["model"], KEY in str(headers)) == ("driver", False)


@pytest.mark.parametrize(("limits", "is_retried"), [((4, False), True), ((300, True), False)])
def test_it_gives_up_before_the_ticks_timeout_and_never_waits_while_it_is_timed(monkeypatch, limits, is_retried):
    monkeypatch.setattr(vlm_models, "step_limits", lambda: limits)
    with endpoint(lambda _: 503) as server, pytest.raises(EndpointError, match="503"):
        Endpoint("driver", server.url).ask(PICTURES, "Well?", 6)
    assert (len(server.requests) > 1) == is_retried
