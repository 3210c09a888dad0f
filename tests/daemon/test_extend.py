"""Which edits of a config refuse a resume."""

import pytest

from loopd.config.plan import load_plan
from loopd.daemon.opening.extend import plan_differences
from loopd.journal.events import RunStarted
from loopd.journal.state import RunState
from loopd.slot.runners import runner_for
from tests.support.evaluators import OBLIGING, copy_of_small, write_routes
from tests.support.runs import write_config


@pytest.mark.parametrize(
    ("logged", "stored", "refused"),
    [(True, None, [False]), (False, "false", [None, True]), (True, "true", [False]), (False, None, [])],
    ids=["on", "off", "on in the first release", "off in the first release"],
)
def test_switching_the_gnss_correction(tmp_path, logged, stored, refused):
    checkout, rest = copy_of_small(tmp_path), {"routes": write_routes(tmp_path, {"1": ["Quiet"]})}

    def runner(value):
        table = checkout | ({} if value is None else {"correct_gnss": value})
        return runner_for(load_plan(write_config(tmp_path, runner=table, agents={"a": {"file": OBLIGING}}, **rest)))

    fingerprint = runner(None).fingerprint() | ({"runner.correct_gnss": stored} if stored else {})
    plan = {"loopd": "", "name": "run", "rules": "", "agents": [], "routes": [], "seeds": []}
    header = RunStarted(config={"runner": {"correct_gnss": logged}}, fingerprint=fingerprint, **plan)
    assert [value for value in (None, True, False) if plan_differences(RunState(header), runner(value))] == refused
