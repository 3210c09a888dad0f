"""The console against a real daemon, on the practice simulator."""

from pathlib import Path

import pytest

from tests.support.console import LARGE, console
from tests.support.runs import running

DAWDLER = Path(__file__).with_name("agents") / "dawdler.py"


def dawdling(folder, **simulator):
    agent = {"file": DAWDLER, "config": folder / "ticket"}
    return running(folder, simulator=simulator, agents={"dawdler": agent})


@pytest.mark.long
async def test_two_consoles_see_a_hijack_and_one_outlives_the_daemon(tmp_path):
    with dawdling(tmp_path, faults=["hijack"]) as run:
        run.await_event("daemon_started")
        async with console(run.log) as user:
            async with console(run.log) as other:
                await other.sees("ALERT: FOREIGN DRIVER", "Attempt 1 (dawdler")
                await other.press("a")
                await other.sees("!! ALERT Foreign driver", without=["ALERT: FOREIGN DRIVER"])
                await other.press("q")
            await user.sees("ALERT: FOREIGN DRIVER", "✓ verified", "driving")
            assert not list(tmp_path.rglob("thumbnail.ppm"))

            await user.press("a", "2")
            await user.sees("Attempt 2: dawdler", "▀▀▀▀▀▀▀▀")
            await user.until(lambda: user.app.screen.query_one("#profile").size.height)
            await user.press("o", "end")
            await user.sees("in run_step(), at dawdler.py:28, sleeping")
            await user.sees("Output of the model", r"[bold]weights[/] loaded\x1bc", "transport")

            run.process.kill()
            await user.sees("ALERT: DAEMON LOST", f"Process {run.process.pid} ", "Replay")
            with dawdling(tmp_path, faults=["hijack"]):
                await user.press("1")
                await user.sees("▸ running", "active.", "dawdler  0", without=["Replay"])
                await user.press("3", "slash")
                await user.paste("interrupted")
                await user.sees("– interrupted", "1 shown")


async def test_a_task_is_skipped_as_it_is_driven(tmp_path):
    with dawdling(tmp_path) as run:
        driven = run.await_event("attempt_started")
        async with console(run.log, LARGE) as user:
            await user.sees("driving")
            await user.press("x")
            await user.sees(f"Skip route {driven.task.route}?")
            await user.paste("it never ends")
            await user.press("enter")
            await user.until(lambda: run.events("attempt_ended", cause="task_skipped"))
    assert run.state.skipped() == {driven.task: "it never ends"}


async def test_void_drain_and_stop_each_ask_first(tmp_path):
    (tmp_path / "ticket").touch()
    with dawdling(tmp_path, slots=2) as run:
        scored = run.await_event("attempt_ended", outcome="scored")
        async with console(run.log, LARGE) as user:
            await user.press("3", "slash")
            await user.paste("scored")
            await user.sees("1 shown")
            await user.press("enter", "v")
            await user.sees(f"Void attempt {scored.attempt}?")
            await user.press("enter")
            await user.sees("Type a reason first")
            await user.paste("the [wrong] weights")
            await user.press("enter")
            await user.until(lambda: run.events("attempt_started", number=2))
            [voided] = run.events("attempt_voided")
            assert (voided.attempt, voided.reason) == (scored.attempt, "the [wrong] weights")

            await user.press("1", "d")
            await user.sees("Drain slot 0?")
            await user.press("enter", "down", "d")  # Cancel has the focus.
            await user.sees("Drain slot 1?")
            await user.press("left", "enter")
            await user.sees(", draining")
            assert [event.slot for event in run.events("slot_changed", state="draining")] == [1]

            await user.press("s")
            await user.sees("Stop run1?")
            await user.press("left", "enter")
            await user.sees("■ stopped", "– interrupted 2", "Replay", without=["ALERT"])
        assert run.finish() == 1
