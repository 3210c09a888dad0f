import inspect
import pkgutil
import shlex

import pytest
from typer.main import get_command

from loopd import cli
from loopd.cli._help import COMMANDS
from tests.support import loopd

GROUP = get_command(cli.command_line())


def test_the_list_has_every_command_with_its_whole_first_line():
    modules = {module.name for module in pkgutil.iter_modules(cli.__path__) if not module.name.startswith("_")}
    assert modules == set(COMMANDS)
    lines = [line.split(maxsplit=1) for line in loopd("--help", env={"COLUMNS": "80"}).stdout.splitlines()]
    listed = [line for line in lines if line and line[0] in COMMANDS]
    assert listed == [[name, inspect.cleandoc(GROUP.commands[name].help).splitlines()[0]] for name in COMMANDS]
    assert [name for name, _ in listed[:5]] == ["init", "doctor", "start", "report", "show"]


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_has_examples_that_it_accepts(name):
    command = GROUP.commands[name]
    examples = [shlex.split(line) for line in command.help.partition("Example")[2].splitlines()[1:] if line.strip()]
    assert examples
    for words in examples:
        assert words[:2] == ["loopd", name]
        command.make_context(name, words[2:])  # It raises an error for a wrong or a missing option.
