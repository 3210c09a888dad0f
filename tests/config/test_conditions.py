import json

import pytest

from loopd.config.load import load_config
from loopd.config.plan import load_plan
from loopd.contract.conditions import ConditionSpec, whole_ticks
from loopd.errors import InputError
from loopd.preflight import condition_checks
from tests.support.runs import write_config

NET = {"file": "a.py", "config": '{"speed": 8, "lidar": {"on": true, "range": 50}}', "env": {"A": "1", "B": "2"}}


def agents(folder, conditions, net=NET, earlier=None, **tables):
    return load_config(write_config(folder, agents={"net": net}, conditions=conditions, **tables), earlier).agents


def test_each_agent_is_tested_under_each_value_of_each_list(tmp_path):
    conditions = {
        "clean": {},
        "lag": {"latency": [0.1, 1, "measured"]},
        "both": {"camera": {"drop": [0.1, 0.2]}, "weather": ["WetNoon", {"fog_density": 9}]},
    }
    found = agents(tmp_path, conditions)
    assert [name.removeprefix("net@") for name in found] == [
        "clean", "lag-0.1", "lag-1", "lag-measured", "both-0.1-WetNoon", "both-0.1-2", "both-0.2-WetNoon", "both-0.2-2",
    ]  # fmt: skip
    assert found["net@both-0.2-2"].condition == ConditionSpec(camera_drop=0.2, weather={"fog_density": 9})
    assert found["net@lag-1"].label.definition == 'latency = 1.0, latency_mode = "queue"'
    assert [name for name, agent in found.items() if agent.label.is_clean] == ["net@clean"]


def test_without_conditions_an_agent_keeps_its_name_and_its_table_in_the_log(tmp_path):
    config = load_config(write_config(tmp_path, agents={"net": NET}))
    assert list(config.agents) == ["net"]
    assert "condition" not in json.dumps(config.for_the_log()).replace(str(tmp_path), "")


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ({"lidar": {"on": False}}, '{"speed": 8, "lidar": {"on": false, "range": 50}}'),
        ('{"speed": 4}', '{"speed": 4, "lidar": {"on": true, "range": 50}}'),
        ({"speed": [[1, 2]]}, '{"speed": [1, 2], "lidar": {"on": true, "range": 50}}'),
        ("small.yaml", "small.yaml"),
    ],
)
def test_env_and_config_are_laid_over_the_agents(tmp_path, config, expected):
    (agent,) = agents(tmp_path, {"x": {"config": config, "env": {"B": 0, "C": "3"}}}).values()
    assert (agent.config, agent.env) == (expected, {"A": "1", "B": "0", "C": "3"})


def test_a_condition_may_name_the_checkpoint_and_a_deleted_one_gains_no_condition(tmp_path):
    for name in ("epoch1.pth", "epoch2.pth"):
        (tmp_path / name).touch()
    net, small = (
        {"file": "a.py", "checkpoints": "epoch*.pth", "config": "{checkpoint}"},
        {"config": "{checkpoint}+small"},
    )
    before = load_config(write_config(tmp_path, agents={"net": net}, conditions={"small": small}))
    assert before.agents["net-epoch2@small"].config == f"{tmp_path}/epoch2.pth+small"
    (tmp_path / "epoch1.pth").unlink()
    after = agents(tmp_path, {"small": small, "clean": {}}, net, before.for_the_log()["agents"])
    assert {name: agent.is_gone for name, agent in after.items()} == {
        "net-epoch1@small": True, "net-epoch2@small": False, "net-epoch2@clean": False,
    }  # fmt: skip


def test_no_value_that_may_be_a_secret_reaches_the_log(tmp_path):
    env = {"API_TOKEN": ["hunter2hunter2", "swordfish99"], "DOOR": "open sesame", "USE_LIDAR": "0"}
    plan = load_plan(write_config(tmp_path, agents={"net": NET}, conditions={"x": {"env": env}}))
    logged = json.dumps([plan.config.for_the_log(), [*map(str, plan.fingerprint().items())]])
    assert [word for word in ("hunter2", "swordfish", "sesame") if word in logged] == []
    assert 'env.USE_LIDAR = "0"' in plan.config.agents["net@x-1"].label.definition


@pytest.mark.parametrize("text", ["0.1\n0.25\n", "\ufeff0.1\r\n\r\n 0.25 \r\n"])
def test_a_file_gives_a_delay_for_each_answer(tmp_path, text):
    (tmp_path / "orin.txt").write_text(text)
    agent = agents(tmp_path, {"car": {"latency_file": ["orin.txt"]}})["net@car-orin"]
    assert agent.condition.delays == [0.1, 0.25]
    (tmp_path / "orin.txt").write_text("0.1 0.3")
    assert agents(tmp_path, {"car": {"latency_file": ["orin.txt"]}})["net@car-orin"].label != agent.label


@pytest.mark.parametrize(
    ("table", "said"),
    [
        ({"latncy": [0.1, 0.2]}, "unknown key conditions.x.latncy. Did you mean 'latency'?"),
        ({"camera": {"dorp": 0.1}}, "unknown key conditions.x.camera.dorp. Did you mean 'drop'?"),
        ({"latency": 200}, "For 200 ms, write 0.2."),
        ({"latency": "250ms"}, "For 250 ms, write 0.25."),
        ({"1": {"latency": 0.1}}, 'in quotes: [conditions."x.1"].'),
        ({"weather": {"fog_density": 600}}, "must be a number from 0 to 100"),
        ({"latency": True}, 'True is not "measured" or a number'),
        ({"latency": []}, "x.latency is an empty list"),
        ({"latency": [0.1, 0.1]}, "two conditions would be named x-0.1"),
        ({"latency_mode": "hold"}, "latency_mode has no effect without a latency"),
        ({"latency": 0.1, "latency_file": "config.toml"}, "both latency and latency_file"),
        ({"latency_file": "config.toml"}, "Write one number on each line"),
        ({"latency_file": "none.txt"}, "none.txt"),
        ({"camera": {"mask": 30}}, "less than or equal to 1"),
        ({"camera": 0.1}, "conditions.x.camera must be a table"),
        ({"camera_every": 0}, "greater than or equal to 1"),
        ({"weather": "HardRainNigth"}, "Did you mean 'HardRainNight'?"),
        ({"weather": {"fog": 3}}, "'fog' is not a CARLA weather parameter"),
        ({"weather": {"fog_density": "thick"}}, "must be a number"),
        ({"env": {name: [*range(10)] for name in "ABCDEFGHIJKL"}}, "more than 500 conditions"),
    ],
)
def test_a_mistake_is_refused_once_with_its_fix(tmp_path, table, said):
    with pytest.raises(InputError) as refusal:
        agents(tmp_path, {"x": table})
    assert said in str(refusal.value)
    assert "\n" not in str(refusal.value)


def test_what_cannot_be_applied_is_refused(tmp_path):
    with pytest.raises(InputError, match="the config of net is not a JSON object"):
        agents(tmp_path, {"x": {"config": {"speed": 1}}}, NET | {"config": "model.yaml"})
    with pytest.raises(InputError, match="cannot name a condition"):
        agents(tmp_path, {"a@b": {}})
    command = {"kind": "command", "command": ["drive"], "traffic": None}
    assert list(agents(tmp_path, {"x": {"env": {"A": "0"}}}, runner=command)) == ["net@x"]
    with pytest.raises(InputError, match="a condition can set only env and config"):
        agents(tmp_path, {"x": {"latency": 0.1}}, runner=command)


def test_a_latency_is_rounded_down_to_whole_ticks_and_says_so(tmp_path):
    assert [whole_ticks(ticks / 20, 0.05) for ticks in range(201)] == [*range(201)]
    plan = load_plan(write_config(tmp_path, conditions={"lag": {"latency": [0.15, 0.13, "measured"]}}))
    (warning,) = condition_checks.warnings(plan)
    assert "0.13 s acts as 0.1 s, which is 2 ticks" in warning


@pytest.mark.parametrize("config", ["small.yaml", {"weights": "epoch1.pth"}])
def test_a_condition_may_not_take_the_checkpoint_away(tmp_path, config):
    (tmp_path / "epoch1.pth").touch()
    net = {"file": "a.py", "checkpoints": "epoch*.pth", "config": '{"weights": "{checkpoint}"}'}
    with pytest.raises(InputError, match="replaces the text that tells net-epoch1 which checkpoint to load"):
        agents(tmp_path, {"x": {"config": config}}, net)


def test_a_new_key_of_config_that_is_close_to_an_old_one_gets_a_warning(tmp_path):
    conditions = {"x": {"config": {"sped": 3, "lidar": {"on": False}, "radar": True}}}
    (warning,) = condition_checks.warnings(
        load_plan(write_config(tmp_path, agents={"net": NET}, conditions=conditions))
    )
    assert "adds the key sped to a config that has speed" in warning


def test_a_value_that_names_its_condition_is_in_the_definition(tmp_path):
    found = agents(tmp_path, {"mode": {"env": {"MODE": ["fast", "slow"]}}})
    assert found["net@mode-fast"].label.definition == 'env.MODE = "fast"'
