import asyncio
import json

import pytest

from loopd.config.plan import load_plan
from loopd.daemon.notifier import notify
from loopd.journal import events as ev
from loopd.journal.reader import read_run
from tests.support.runs import write_config
from tests.support.scripted import Script

TEXT = """Run `touch RAN` or $(touch RAN); touch RAN "; touch RAN; " '; touch RAN; ' > RAN\ntouch RAN \0 caf\udce9"""


def notified(folder, command, detail=""):
    """Agent a has driven one route of two, and a race has stopped b."""
    script = Script(folder / "r.log", agents=("a", "b")).start()
    script.attempt("1")
    script.add(ev.AgentStopped, agent="b", verdict="worse", than="a", routes=1, error=0.05)
    plan = load_plan(write_config(folder, recovery={"notify": command}))
    asyncio.run(notify(plan, script.log, read_run(script.log)[0], "halted", detail))


@pytest.mark.parametrize("quote", ["", '"', "'"])
def test_an_agents_text_never_runs_as_a_command(tmp_path, quote):
    notified(tmp_path, ["sh", "-c", f"echo {quote}{{summary}}{quote} > mail"], TEXT)
    assert not (tmp_path / "RAN").exists()
    assert (tmp_path / "mail").read_text().startswith("r halted: 1 of 4 counted. Run touch RAN or touch RAN")


def test_the_facts_come_as_json_and_variables_with_no_score_for_a_stopped_agent(tmp_path):
    notified(tmp_path, ["sh", "-c", 'cat > json; echo "$LOOPD_DETAIL\n$LOOPD_SCORES" > env'], "a `b`")
    notice = json.loads((tmp_path / "json").read_text())
    assert (notice["reason"], notice["detail"], notice["counted"]) == ("halted", "a `b`", 1)
    assert [(one["driving_score"], one["driving_score_floor"]) for one in notice["agents"].values()] == [
        (50, 50),
        (None, None),
    ]
    assert (tmp_path / "env").read_text().splitlines() == [
        "a `b`",
        "a: 1 of 2 counted, no score yet",
        "b: 0 of 2 counted, stopped by the race after 1 task: worse than a",
    ]


def test_a_failure_does_not_quote_the_arguments(tmp_path):
    with pytest.raises(OSError, match="status 1") as failure:
        notified(tmp_path, ["false", "private"])
    assert "private" not in str(failure.value)
