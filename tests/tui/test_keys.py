"""What the keys do, on scripted logs."""

from loopd.journal import events as ev
from loopd.journal.reader import read_run
from tests.support.console import console
from tests.support.scripted import FOREIGN, Script, fallback, healthy


async def test_an_alert_gets_past_a_dialog_and_stays_when_its_cause_has_passed(tmp_path):
    script = healthy(tmp_path / "run1.log")
    with script.held():
        async with console(script.log, clock=lambda: script.now) as user:
            await user.press("?")
            await user.sees("Anywhere")
            script.add(ev.DriverJudged, driver=FOREIGN, attempt=3)
            await user.sees("Anywhere", "ALERT: FOREIGN DRIVER")
            await user.press("escape")
            script.add(ev.AttemptAccepted, attempt=3, reason="meant")
            await user.sees("a acknowledge", "active.", without=["1 alert"])
            await user.press("a")
            await user.sees(without=["a acknowledge"])


async def test_the_cursor_keeps_its_row_in_a_long_list_and_a_failed_request_says_why(tmp_path):
    script = Script(tmp_path / "run1.log", routes=[f"r{route}" for route in range(100)]).start()
    script.attempt("r99")
    with script.held():
        async with console(script.log, clock=lambda: script.now) as user:
            await user.press("3", "end")
            await user.sees("Agent", "r99")
            script.attempt("r0", outcome="infra_fault")
            await user.sees("101 shown", "Agent", "r99")
            await user.press("enter")
            await user.sees("Attempt 1: follower, route r99")
            await user.press("s", "left", "enter")
            await user.sees("Not done")


async def test_the_palette_and_the_replays_keys(tmp_path):
    script = fallback(tmp_path / "run1.log").stop()
    async with console(script.log, clock=lambda: script.now) as user:
        await user.press("ctrl+p")
        await user.paste("go to the alert")
        await user.sees("Show the attempt that the alert is about", without=["Acknowledge"])
        await user.press("enter")
        await user.sees("Attempt 2: follower", "ALERT: FOREIGN")
        await user.press("r", "+")
        await user.sees("▸ playing    2×", "0:30 of 0:58", without=["ALERT"])
        script.now += 9
        await user.sees("0:48 of 0:58", "▸ driving")
        await user.press("space", "[")
        await user.sees("‖ paused", "0:44 of 0:58")
        await user.pilot.click("ReplayBar", offset=(65, 0))
        await user.sees("■ the end", "ALERT: FOREIGN")


async def test_a_finished_run_can_be_corrected_and_its_timeline_narrowed(tmp_path):
    script = Script(tmp_path / "run1.log").start(slots=2)
    script.attempt("1")
    script.attempt("2", slot=1)
    async with console(script.stop().log) as user:
        await user.press("2", "p", "v")
        await user.paste("rain")
        await user.press("enter")
        await user.sees("∅ void", "1 of 2 tasks counted")
        await user.press("4", "slash")
        await user.paste("slot 1 child")
        await user.sees("│ slot 1", "│   child", without=["│ slot 0", "│   simulator"])
    assert read_run(script.log)[0].attempts[1].voided.reason == "rain"


async def test_damaged_files_are_told_of_and_the_console_goes_on(tmp_path):
    script = healthy(tmp_path / "run1.log")
    (script.folder(3) / "thumbnail.ppm").write_text("P6 torn")
    with script.held():
        async with console(script.log, clock=lambda: script.now) as user:
            await user.press("2")
            await user.sees("No image: ")
            with script.log.open("a") as file:
                print("{torn", file=file)
            script.add(ev.DriverJudged, driver=FOREIGN, attempt=3)
            await user.sees("skipped line", "ALERT: FOREIGN")
