from tests.support.console import console
from tests.support.scripted import Script

CHECKPOINTS = [f"transfuser_regnety032_all_towns_seed_00_model_00{epoch}0" for epoch in range(1, 6)]


async def test_five_checkpoints_are_told_apart_on_a_small_terminal(tmp_path):
    script = Script(tmp_path / "run1.log", routes=("1",), agents=CHECKPOINTS).start(slots=5)
    for slot, name in enumerate(CHECKPOINTS):
        script.begin("1", slot, agent=name)
    with script.held():
        async with console(script.log, clock=lambda: script.now) as user:
            screen = await user.sees("Slots", "Scores")
            assert all(screen.count(name[-10:]) >= 2 for name in CHECKPOINTS), screen
            await user.press("2")
            await user.sees("model_0010, route 1, seed 0")
            await user.press("3")
            await user.sees("Cause", *(name[-10:] for name in CHECKPOINTS))
            await user.press("/")
            await user.paste("seed_00_model_0030")
            await user.sees("1 shown")
