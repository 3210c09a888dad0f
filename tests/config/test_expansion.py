import json
from pathlib import Path

import pytest

from loopd.config.load import load_config
from loopd.errors import InputError
from tests.support.runs import write_config


@pytest.fixture(autouse=True)
def shell(monkeypatch):
    for name, value in {"HOME": "/home/me", "DATA": "/data", "TOKEN": "s3cret", "EMPTY": ""}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.delenv("UNSET", raising=False)


def load(folder, **tables):
    return load_config(write_config(folder, **tables))


@pytest.mark.parametrize(
    ("stated", "meant"),
    [
        ("~/a", "/home/me/a"),
        ("$DATA/a", "/data/a"),
        ("${DATA}set/a", "/dataset/a"),
        ("${UNSET:-/opt}/a", "/opt/a"),
        ("/x/$$UNSET/$${DATA}", "/x/$UNSET/${DATA}"),
        ("/mnt/c$/a$1", "/mnt/c$/a$1"),
    ],
)
def test_a_path_is_expanded(tmp_path, stated, meant):
    config = load(tmp_path, routes={"file": stated}, agents={"a": {"file": stated, "python": stated}})
    assert config.routes.file == [Path(meant)] == [config.agents["a"].file]
    assert config.agents["a"].python.words == (meant,)


@pytest.mark.parametrize(
    ("tables", "words"),
    [
        ({"runner": {"path": ["$UNSET/a"]}}, r"runner.path.0: the variable UNSET is not set. .* write \$\$UNSET"),
        ({"routes": {"file": "$EMPTY/a"}}, "the variable EMPTY is empty"),
        (
            {"simulator": {"env": {"A": "${UNSET}"}}},
            r"simulator.env: .* write \$\${UNSET} if you mean the literal text \${UNSET}",
        ),
        ({"runner": {"python": []}}, "runner.python: write a path, or a command"),
        ({"simulator": {"kind": "external", "env": {"A": "1"}}}, "does not launch an external simulator"),
    ],
)
def test_what_cannot_be_expanded_is_an_error(tmp_path, tables, words):
    with pytest.raises(InputError, match=words):
        load(tmp_path, **tables)


def test_env_expands_only_braces_and_its_values_stay_out_of_the_log(tmp_path):
    table = {"env": {"A": "${TOKEN}:$TOKEN:$${TOKEN}:$$:${EMPTY}"}}
    config = load(tmp_path, runner=table, simulator=table, agents={"a": table | {"file": "a.py"}})
    assert config.runner.env == config.simulator.env == config.agents["a"].env == {"A": "s3cret:$TOKEN:${TOKEN}:$$:"}
    assert "TOKEN" not in (logged := json.dumps(config.for_the_log())) and "s3cret" not in logged


def test_a_command_has_its_paths_expanded_and_its_scripts_left_alone(tmp_path):
    command = ["$DATA/run", "~/carla.sif", "$DATA/x:/x", "$UNSET/start -port={port}", "$UNSET"]
    expanded = load(tmp_path, simulator={"kind": "managed", "command": command}).simulator.command
    assert expanded == ["/data/run", "/home/me/carla.sif", "/data/x:/x", *command[3:]]


def test_an_interpreter_is_a_path_or_a_command(tmp_path):
    def words(python):
        return load(tmp_path, runner={"python": python}).runner.python.words

    assert words("/opt/my env/bin/python") == ("/opt/my env/bin/python",)
    assert words("env 'A=b c' python") == ("env", "A=b c", "python")
    assert words(["bin/run", "./a.sif", "$DATA"]) == (f"{tmp_path}/bin/run", f"{tmp_path}/a.sif", "/data")
