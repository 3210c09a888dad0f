import pytest

from loopd.config.load import load_config
from loopd.config.plan import load_plan
from loopd.config.set_ups import Yours, set_up_names, write_set_up
from tests.support import loopd


@pytest.mark.parametrize("name", set_up_names())
def test_each_set_up_is_a_config_with_its_examples_beside_it(tmp_path, name):
    config, *examples = write_set_up(name, tmp_path / "new" / "loopd.toml")
    assert '"../' not in config.read_text()
    assert all(f'"{example.name}' in config.read_text() for example in examples)
    assert load_config(config).agents


def test_the_demo_can_be_planned_where_it_is_written_and_an_edit_is_kept(tmp_path):
    assert loopd("init", "demo", cwd=tmp_path).returncode == 0
    assert load_plan(tmp_path / "loopd.toml").task_count >= 4
    (tmp_path / "loopd.toml").write_text("# mine")
    again = loopd("init", "demo", cwd=tmp_path)
    assert (again.returncode, (tmp_path / "loopd.toml").read_text()) == (2, "# mine")


@pytest.mark.parametrize(
    "name", ["lead", "fail2drive", "longest6", "pdm-lite", "bench2drive", "leaderboard", "simlingo"]
)
def test_a_checkout_takes_the_place_of_the_example_paths(tmp_path, name, monkeypatch):
    monkeypatch.setenv("CARLA_ROOT", str(tmp_path))
    checkout = tmp_path / 'my "$fork"'
    config = load_config(write_set_up(name, tmp_path / "a.toml", Yours(checkout, python="env python3"))[0])
    assert config.runner.root.is_relative_to(checkout) and config.routes.file[0].is_relative_to(checkout)
    assert (config.runner.carla_root, config.simulator.command[0]) == (tmp_path, f"{tmp_path}/CarlaUE4.sh")
    tables = config.runner, *(agent for agent in config.agents.values() if not agent.in_process)
    assert {table.python.words for table in tables} == {("env", "python3")}


def test_the_checkout_and_the_config_come_in_either_order(tmp_path):
    own_carla = tmp_path / "f2d" / "f2d_carla"
    own_carla.mkdir(parents=True)
    for arguments in (["f2d", "a.toml"], ["b.toml", "f2d"]):
        done = loopd("init", "fail2drive", *arguments, cwd=tmp_path, env={"CARLA_ROOT": str(tmp_path)})
        assert f"{tmp_path}/f2d/fail2drive_split does not exist" in done.stdout
    assert load_config(tmp_path / "a.toml") == load_config(tmp_path / "b.toml")
    assert load_config(tmp_path / "a.toml").runner.carla_root == own_carla
    assert "f3d is not a folder" in loopd("init", "fail2drive", "f3d", cwd=tmp_path).stderr


def test_set_ups_are_listed_and_a_near_name_is_suggested(tmp_path):
    assert [line.split()[0] for line in loopd("init").stdout.splitlines()] == set_up_names()
    assert "Did you mean 'slurm'?" in loopd("init", "slrum", cwd=tmp_path).stderr


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("loopd tim", "timeline"), ("loopd drill cold", "cold-load"), ("loopd init ws", "wsl"), ("loopd why r", "run7")],
)
def test_the_shell_completes_commands_and_names(tmp_path, typed, offered):
    (tmp_path / "logs").mkdir()
    (tmp_path / "logs" / "run7.log").touch()
    env = {"_LOOPD_COMPLETE": "complete_bash", "COMP_WORDS": typed, "COMP_CWORD": str(typed.count(" "))}
    assert loopd(cwd=tmp_path, env=env).stdout.split() == [offered]


@pytest.mark.parametrize("name", ["bench2drive", "bench2drive220routes"])
def test_leads_routes_are_found_under_their_old_name_and_their_new_one(tmp_path, name):
    (routes := tmp_path / "data/benchmark_routes" / name).mkdir(parents=True)
    assert load_config(write_set_up("lead", tmp_path / "a.toml", Yours(tmp_path))[0]).routes.file == [routes]


def test_the_two_sides_of_the_study_differ_only_in_the_simulator_and_its_client(tmp_path):
    def written(name):
        yours = Yours(tmp_path / "b2d", tmp_path / name, f"{name}-python")
        return load_config(write_set_up(name, tmp_path / f"{name}.toml", yours)[0])

    ue4, ue5 = written("ue4"), written("ue5")
    assert (ue5.simulator.command[0], ue5.runner.python.words) == (f"{tmp_path}/ue5/CarlaUnreal.sh", ("ue5-python",))
    assert ue4.simulator.command[1:] == ue5.simulator.command[1:]
    differing = {"simulator": {"command"}, "runner": {"python", "carla_root"}}
    assert ue4.model_dump(exclude=differing) == ue5.model_dump(exclude=differing)
