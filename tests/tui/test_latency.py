from tests.support.conditions import driven
from tests.support.console import console


async def test_an_attempt_under_a_latency_shows_the_answer_and_its_late_arrival(tmp_path):
    script = driven(tmp_path / "run1.log")
    async with console(script.log, (160, 50), lambda: script.now) as user:
        await user.press("2")
        await user.sees("Latency: the answer to tick 193 arrived on tick 197, 0.2 s (4 ticks) late")
        await user.sees("answer due +0.96 applied +0.96")
        await user.press("p")
        await user.sees("Attempt 1")
        await user.until(lambda: "Latency" not in user.screen())
