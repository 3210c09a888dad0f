"""What the daemon does beside driving never ends a run or holds it up."""

import asyncio
import os
import threading

import pytest

from loopd.daemon.daemon import run_daemon
from loopd.daemon.opening.open_run import open_run
from loopd.process import disk, meter, nvidia, side_tasks
from loopd.process.event_sink import EventSink
from loopd.process.side_tasks import SideTask
from tests.support.models import agent_file
from tests.support.runs import Run, start, write_config


@pytest.fixture
def hang():
    released = threading.Event()
    yield lambda *_: released.wait()
    released.set()


def fail(*_):
    raise ZeroDivisionError


@pytest.mark.long
@pytest.mark.parametrize(
    ("module", "name", "how"),
    [(nvidia, "read_gpus", "hangs"), (meter, "read_host_memory", "raises"), (disk, "shortage", "hangs")],
)
def test_a_reading_that_fails_costs_only_a_warning(tmp_path, monkeypatch, hang, how, module, name):
    opened = open_run(write_config(tmp_path, simulator={"slots": "auto"}), "run1", tmp_path / "logs")
    monkeypatch.setattr(side_tasks, "DEADLINE", 1)
    monkeypatch.setattr(module, name, fail if how == "raises" else hang)
    asyncio.run(run_daemon(opened, lambda: None))
    run = Run(opened.log)
    assert ([attempt.outcome for attempt in run.attempts], run.state.stopped.reason) == (["scored"] * 2, "finished")
    assert run.events("note", topic="side_task", level="warning")


async def test_a_series_of_failures_is_logged_once_starts_no_second_thread_and_ends():
    events, released = [], threading.Event()
    task = SideTask("Reading", EventSink(events.append), deadline=0.05)
    assert [await task.call(fail), await task.call(released.wait), await task.call(os.getpid)] == [None] * 3
    released.set()
    while not await task.call(os.getpid):
        await asyncio.sleep(0.01)
    assert [event.level for event in events] == ["warning", "info"]


@pytest.mark.long
@pytest.mark.parametrize("method", ["run_step(self, *given)", "destroy(self)"])
def test_a_route_keeps_its_score_if_its_whole_folder_is_deleted(tmp_path, method):
    top = "import shutil\nfrom loopd.agents.route_follower import RouteFollower"
    body = f"""
    def {method}:
        shutil.rmtree(os.environ["FOLDER"], ignore_errors=True)
        return super().{method.replace("self, ", "")}
    """
    file = agent_file(tmp_path, body, top, "RouteFollower")
    run = start(tmp_path, agents={"a": {"file": file, "config": '{"camera": false}', "env": {"FOLDER": "{folder}"}}})
    assert [attempt.outcome for attempt in run.attempts] == ["scored"] * 2, run.output
