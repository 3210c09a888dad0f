import json

from tests.support.conditions import driven
from tests.support.console import console
from tests.support.runs import Run


async def test_the_agents_words_and_path_follow_the_replay(tmp_path):
    script = driven(tmp_path / "run1.log")
    run = Run(script.log)
    said = [{"tick": 1, "text": "[red]setting off"}, {"tick": 190, "text": "a bend", "path": [[0, 0], [9, 4]]}]
    (run.folder(run.attempts[-1]) / "words.jsonl").write_text("\n".join(map(json.dumps, said)) + '\n{"tick": 1')
    async with console(script.log, (160, 50), lambda: script.now) as user:
        await user.press("2")
        await user.sees("The agent's words", "1  [red]setting off", "190  a bend", "planned")
        await user.press("r")
        await user.sees(f"Attempt {run.attempts[-1].id}", without=["a bend", "planned"])
