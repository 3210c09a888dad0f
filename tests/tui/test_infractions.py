import re

from loopd.journal.trace import TRACE
from tests.support.console import console
from tests.support.scripted import healthy
from tests.support.site import two_agents


async def test_an_infraction_has_its_time_speed_and_scenario_and_a_mark_on_the_map(tmp_path):
    script = two_agents(tmp_path / "run1.log").stop()
    async with console(script.log, (160, 50), lambda: script.now) as user:
        await user.press("2")
        await user.sees("Attempt 5")
        for number in (4, 3, 2):
            await user.press("p")
            await user.sees(f"Attempt {number}")
        await user.press("z")
        await user.sees("infraction 1  Hit a vehicle: 5.00 s, 5.0 m/s, in Accident")
        await user.until(lambda: re.search("[ ⠁-⣿]1[⠁-⣿]", user.screen()))


async def test_a_prop_is_on_the_map(tmp_path):
    script = healthy(tmp_path / "run1.log")
    trace = script.folder(3) / TRACE
    trace.write_text(trace.read_text().replace('null,""]', 'null,"prop"]'))
    with script.held():
        async with console(script.log, (160, 50), lambda: script.now) as user:
            await user.press("2")
            await user.until(lambda: "▪props" in (screen := user.screen()) and screen.count("▪") > 1)
