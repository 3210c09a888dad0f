"""A run of the second release, which passed on a config just as it was written."""

import json

import pytest

from loopd.config.fingerprint import EACH_VARIABLE, setting
from loopd.config.plan import load_plan
from loopd.daemon.opening.extend import check_unchanged
from loopd.errors import InputError
from loopd.journal.events import RunStarted
from loopd.journal.state import RunState
from loopd.slot.runners import runner_for
from tests.support.evaluators import OBLIGING, copy_of_small
from tests.support.runs import write_config


@pytest.mark.parametrize(
    ("had", "to_write"),
    [
        ({"config": "Follow {route} in {town}"}, "Follow {{route}} in {{town}}"),
        ({"config": "{{seed}}"}, "{{{seed}}}"),
        ({}, ""),
    ],
)
def test_it_resumes_only_with_the_config_that_gives_the_agent_what_it_had(tmp_path, monkeypatch, had, to_write):
    monkeypatch.setenv("DATAGEN", "1")
    evaluator = copy_of_small(tmp_path)

    def runner(keys):
        agent = {"file": OBLIGING, "in_process": True} | keys
        return runner_for(load_plan(write_config(tmp_path, runner=evaluator, agents={"a": agent})))

    then = runner(had)
    stored = {key: value for key, value in then.fingerprint().items() if key != EACH_VARIABLE}
    assert stored.get(setting("agents.a.config"), '""') == json.dumps(had.get("config", ""))
    plan = {"rules": then.rules.name, "agents": ["a"], "routes": [], "seeds": [0]}
    state = RunState(RunStarted(loopd="0", name="r", config=then.plan.config.for_the_log(), fingerprint=stored, **plan))
    with pytest.raises(InputError) as refusal:
        check_unchanged(tmp_path, state, then)
    assert f'write config = "{to_write}" under [agents.a]' in str(refusal.value)
    check_unchanged(tmp_path, state, runner({"config": to_write}))
    with pytest.raises(InputError, match=r"agents\.a\.config"):
        check_unchanged(tmp_path, state, runner({"config": "another"}))
