import pytest

from loopd.config.command import matches
from loopd.config.load import load_config
from loopd.errors import InputError
from tests.support.runs import write_config


def load(folder, timeouts=None, **runner):
    return load_config(
        write_config(folder, runner={"kind": "command", "command": ["x"]} | runner, timeouts=timeouts or {})
    )


def windows(**seconds):
    return {"waits": {what: {"seconds": value} for what, value in seconds.items()}}


@pytest.mark.parametrize(
    ("runner", "complaint"),
    [
        ({"command": []}, "needs its executor"),
        ({"command": "python executor.py"}, "runner.command"),
        ({"command": ["x", "{result}"]}, "Did you mean 'results'"),
        ({"model_command": ["x", "--port={modelport}"]}, "Did you mean 'model_port'"),
        ({"fallback": "*"}, "would match every line"),
        ({"fallback": "fall.*back"}, "looks like a regular expression"),
        ({"kind": "native"}, 'only for kind = "command"'),
        (windows(connect=120, redial=120), r"redial = 120 must be more than connect \(120\).*redial = 240 works"),
        (windows(connect=120, load=300, redial=400), r"more than connect \(120\) \+ load \(300\)"),
        (windows(tick=301), "timeouts.tick = 300 must be at least runner.waits.tick"),
        (windows(load=900), "loopd would end your executor while it still waits"),
    ],
)
def test_a_mistake_is_named(tmp_path, runner, complaint):
    with pytest.raises(InputError, match=complaint):
        load(tmp_path, **runner)


def test_windows_in_order_and_braces_that_are_no_placeholder_are_accepted(tmp_path):
    command = ["sh", "-c", "echo ${HOME} {}", '{"speed": 3}']
    config = load(tmp_path, {"load": 900}, command=command, **windows(connect=120, load=900, tick=300, redial=1021))
    assert (config.runner.command, list(config.agents)) == (command, ["model"])


@pytest.mark.parametrize(
    ("pattern", "line", "expected"),
    [
        ("Falling back", "[executor] FALLING BACK to TM", True),
        ("no model within * s", "no model within 120 s", True),
        ("[warn] (1)", "[warn] (1) late", True),
        ("back*fall", "fall back", False),
        ("a*a", "a", False),
    ],
)
def test_a_pattern_is_a_part_of_a_line(pattern, line, expected):
    assert matches([pattern], line) is expected
