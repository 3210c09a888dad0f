import pytest

from loopd import bundled
from loopd.config.agent import Agent
from loopd.config.load import load_config
from loopd.config.profiles import profile_names
from loopd.errors import InputError
from tests.support import ROOT


def agent(folder, text):
    (folder / "run.toml").write_text(f"[agents.mine]\n{text}")
    return load_config(folder / "run.toml").agents["mine"]


def test_a_profile_fills_the_table_and_yields_to_the_user(tmp_path):
    text = 'profile = "automot"\ncheckout = "code"\ncheckpoint = "/w"\nkeep = []\npath = ["x"]\nenv.QWEN3VL_PATH = "/q"'
    mine = agent(tmp_path, text)
    assert mine.file == tmp_path / "code/leaderboard/team_code/mot_b2d_agent.py"
    assert (mine.convention, mine.keep, mine.wall_game) == ("bench2drive", [], (1.4, 5.8))
    assert mine.env.items() >= {"AUTOMOT_MODEL_PATH": "/w", "QWEN3VL_PATH": "/q", "SDL_VIDEODRIVER": "dummy"}.items()
    assert mine.path[:2] == [tmp_path / "x", tmp_path / "code/leaderboard"]
    assert Agent.model_validate(mine.model_dump(mode="json")) == mine


@pytest.mark.parametrize("name", profile_names())
def test_each_profile_has_a_config_that_loads(name):
    (only,) = load_config(bundled.CONFIGS / f"{name}.toml").agents.values()
    assert only.profile == name and only.file.is_relative_to(only.checkout) and str(only.checkpoint) in only.config
    assert f"`{name}`" in (ROOT / "docs/reference/config.md").read_text().partition("| `profile` |")[2].splitlines()[0]


def test_numbers_are_taken_as_text(tmp_path):
    mine = agent(tmp_path, "file = 'a.py'\nconfig = 7\nenv = { DIRECT = 1, UNCERTAINTY_THRESHOLD = 0.33 }")
    assert (mine.config, mine.env) == ("7", {"DIRECT": "1", "UNCERTAINTY_THRESHOLD": "0.33"})


def test_names_to_keep_may_be_typed_as_calls(tmp_path):
    assert agent(tmp_path, 'file = "a.py"\nkeep = [" torch.load() "]').keep == ["torch.load"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('profile = "SimLingo"', "is not an agent preset. Use one of automot, simlingo"),
        ('profile = "simlingo"\ncheckout = "x"', "needs checkpoint = .*pytorch_model.pt"),
        ('checkpoint = "x.pt"', "only for an agent preset"),
        ('keep = ["torch.load(path)"]', "not the name of a call"),
        ('convention = "2.0"', "leaderboard-2.x"),
        ('env.OUT = "{fodler}/out"', r"Write \{folder\}"),
        ("env.DEBUG = true", "should be a valid string"),
        ('env."A=B" = "c"', "cannot be exported"),
    ],
)
def test_a_bad_table_is_refused_with_its_fix(tmp_path, text, message):
    with pytest.raises(InputError, match=f"agents.mine.*{message}"):
        agent(tmp_path, text)


@pytest.mark.parametrize("line", ['python = "python3"', 'env = { A = "b" }', 'config = "best.pth"', 'keep = ["load"]'])
def test_a_table_for_a_model_of_the_users_must_name_its_file(tmp_path, line):
    path = tmp_path / "config.toml"
    path.write_text(f"[agents.simlingo]\n{line}")
    with pytest.raises(InputError, match=f"agents.simlingo sets {line.split()[0]} but no file or profile"):
        load_config(path)
    path.write_text(f'[agents.simlingo]\n{line}\nfile = "loopd:route_follower"')
    assert load_config(path).agents["simlingo"].is_bundled
