"""`--set` and `--route`. tests/cli/test_narrowing.py has them in real runs."""

import pytest

from loopd.config.options import RunOptions
from loopd.config.plan import load_plan
from loopd.errors import InputError
from tests.support.evaluators import TALKING
from tests.support.runs import write_config


def plan(folder, *settings, routes=()):
    config = write_config(folder, agents={"net.v2": {"file": TALKING}}, routes={"skip": ["1"]})
    return load_plan(config, None, RunOptions(settings=settings, routes=routes))


@pytest.mark.parametrize(
    ("key", "text", "value"),
    [
        ("config", '{"speed": 3}', '{"speed": 3}'),
        ("config", "1e-3", "1e-3"),
        ("config", "[1, 2]", "[1, 2]"),
        ("config", "'a=b'", "a=b"),
        ("config", "", ""),
        ("env.FLAG", "true", {"FLAG": "true"}),
        ("env.LR", "0.10", {"LR": "0.10"}),
        ("env", "{ A = 'b' }", {"A": "b"}),
        ("in_process", "true", True),
        ("keep", '["torch.load"]', ["torch.load"]),
        ("convention", "garage-1", "garage-1"),
    ],
)
def test_a_value_is_toml_unless_its_key_takes_text(tmp_path, key, text, value):
    agent = plan(tmp_path, f'agents."net.v2".{key}={text}').config.agents["net.v2"]
    assert getattr(agent, key.partition(".")[0]) == value


def test_the_last_value_wins_and_a_table_may_be_new(tmp_path):
    config = plan(tmp_path, "timeouts.tick=5", "timeouts.tick = 7", "conditions.lag.latency=0.1").config
    assert (config.timeouts.tick, list(config.agents)) == (7, ["net.v2@lag"])


def test_routes_replace_the_configs_choice(tmp_path):
    assert list(plan(tmp_path, routes=["4", "1-2", "1"]).routes) == ["1", "2", "4"]


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("slots=2", "needs a table, a key and a value"),
        ("simulator.slots", "needs a table, a key and a value"),
        ("a." * 500 + "b=1", "needs a table, a key and a value"),
        ("simulator.slot=2", "with --set: unknown key simulator.slot. Did you mean 'slots'"),
        ("routes.seeds=[0,1", "Close its brackets"),
        ("timeouts.tick=soon", "timeouts.tick = 'soon'"),
        ("routes.only.first=1", "routes.only is not a table"),
        ("agents.netv2.config={}", "no agent 'netv2'. Did you mean 'net.v2'"),
    ],
)
def test_a_bad_setting_is_explained(tmp_path, setting, words):
    with pytest.raises(InputError, match=words):
        plan(tmp_path, setting)
