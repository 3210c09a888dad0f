import pytest

from loopd.config.load import load_config
from loopd.errors import InputError
from tests.support.runs import write_config


def agents(folder, files, others=None, **table):
    for file in files:
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        (folder / file).touch()
    return load_config(write_config(folder, agents={"net": {"file": "a.py", **table}, **(others or {})})).agents


def test_each_match_is_an_agent_that_is_told_its_path(tmp_path):
    folder = tmp_path / "with [brackets]"
    told = {"config": "base+{checkpoint}", "env": {"WEIGHTS": "{checkpoint}", "OUT": "{folder}"}}
    found = agents(folder, ["runs/epoch10.pth", "runs/epoch2.pth", "runs/log"], checkpoints="runs/epoch*.pth", **told)
    assert list(found) == ["net-epoch2", "net-epoch10"]
    agent, path = found["net-epoch2"], str(folder / "runs/epoch2.pth")
    assert (agent.config, agent.env) == (f"base+{path}", {"WEIGHTS": path, "OUT": "{folder}"})


def test_a_folder_that_a_wildcard_chose_is_in_the_name(tmp_path):
    found = agents(tmp_path, ["lr1/last.pth", "lr2/last.pth"], checkpoints="lr*/last.pth", config="{checkpoint}")
    assert list(found) == ["net-lr1-last", "net-lr2-last"]


@pytest.mark.parametrize(
    ("table", "said"),
    [
        ({"checkpoints": "*.pth"}, "Put {checkpoint} in its config or env"),
        ({"checkpoints": "*.ckpt", "config": "{checkpoint}"}, "no file matches"),
        ({"checkpoints": "a.p*", "config": "{checkpoint}"}, "two agents would be named net-a"),
        ({"checkpoints": "*.pth", "config": "{checkpoint}", "others": {"net-a": {}}}, "two agents would be named"),
    ],
)
def test_a_sweep_that_cannot_be_meant_is_refused(tmp_path, table, said):
    with pytest.raises(InputError, match=said):
        agents(tmp_path, ["a.pth", "a.pt"], **table)
