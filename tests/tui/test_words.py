import json

from PIL import Image

from loopd.journal.trace import latest_ticks
from tests.support.conditions import driven
from tests.support.console import console
from tests.support.runs import Run
from tests.support.scripted import healthy


async def test_the_agents_words_and_path_follow_the_replay(tmp_path):
    script = driven(tmp_path / "run1.log")
    run = Run(script.log)
    said = [{"tick": 1, "text": "[red]setting off"}, {"tick": 190, "text": "a bend", "path": [[0, 0], [9, 4]]}]
    (run.folder(run.attempts[-1]) / "words.jsonl").write_text("\n".join(map(json.dumps, said)) + '\n{"tick": 1')
    async with console(script.log, (160, 50), lambda: script.now) as user:
        await user.press("2")
        await user.sees("The agent's text", "1  [red]setting off", "190  a bend", "planned")
        await user.press("r")
        await user.sees(f"Attempt {run.attempts[-1].id}", without=["a bend", "planned"])


async def test_a_live_picture_has_the_path_on_it(tmp_path):
    script = healthy(tmp_path / "run1.log")
    Image.new("RGB", (160, 80)).save(script.folder(3) / "thumbnail.ppm")
    last = latest_ticks(script.folder(3))[-1].tick
    said = {"tick": last, "text": "", "path": [[4, 0], [30, 0]], "camera": [0, 0, 1.5, 0, 0, 0, 90, 160, 80]}
    (script.folder(3) / "words.jsonl").write_text(json.dumps(said))
    with script.held():
        async with console(script.log, (160, 50), lambda: script.now) as user:
            await user.press("2")
            await user.sees("Attempt 3", "▀▀▀▀", "planned")
            reds = [
                [cell.style.color.triplet.red for cell in row]
                for row in user.app.main.query_one("AttemptPane Camera")._picture
            ]
    middle = len(reds[0]) // 2
    assert max(reds[0]) == 0 and reds[len(reds) * 3 // 4][middle] > 100 > reds[len(reds) * 3 // 4][5]
