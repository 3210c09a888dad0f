import pytest

from loopd_tui.names import short_names
from loopd_tui.rows import WIDEST_COLUMN
from tests.support.console import console
from tests.support.scripted import Script

CHECKPOINTS = [f"transfuser_regnety032_all_towns_seed_00_model_00{epoch}0" for epoch in range(1, 6)]


@pytest.mark.parametrize(
    "names",
    [
        CHECKPOINTS,
        [f"{start}_regnety032_all_towns_model_0030" for start in ("baseline_a", "baseline_b")],
        [f"transfuser_regnety032_{rate}_all_towns_and_weathers_model_0030" for rate in ("lr1", "lr2")],
        ["follower", CHECKPOINTS[0], f"{CHECKPOINTS[0]}_ema"],
    ],
)
def test_short_names_stay_apart(names):
    short = [short_names(tuple(names)).get(name, name) for name in names]
    assert len(set(short)) == len(names)
    assert max(map(len, short)) <= WIDEST_COLUMN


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
