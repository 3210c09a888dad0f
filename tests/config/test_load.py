import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from loopd.config.load import MAX_BYTES, load_config
from loopd.config.timeouts import Timeouts
from loopd.errors import InputError
from tests.support import ROOT, loopd

CLEAN = '[routes]\nfile = "routes.xml"\nonly = ["0", "3"]\n\n[timeouts]\ntick = 5\n'


def load(folder, content):
    path = folder / "config.toml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_config(path)


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "  # für später\n"),
        CLEAN.replace('["0", "3"]', '[0, " 3 ",]'),
        CLEAN.replace("= 5", "= 5.0"),
    ],
)
def test_a_file_as_people_save_it_is_the_same_config(tmp_path, saved):
    assert load(tmp_path, saved) == load(tmp_path, CLEAN)


def test_paths_are_relative_to_the_file(tmp_path):
    assert load(tmp_path, CLEAN).routes.file == [tmp_path / "routes.xml"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("[runner]\ntrafic = 3", "unknown key runner.trafic. Did you mean 'traffic'?"),
        ("[agents.a]\nfiel = 'a.py'", "Did you mean 'file'?"),
        ("[runner]\nkind = 'base'", "is not a runner. Use one of command, evaluator, native"),
        ("slots = 2", "It belongs in the [simulator] table."),
        ("[agents]\nfile = 'a.py'", "[agents.NAME]"),
        ("[routes]\nonly = 3", "Write it in brackets: [3]"),
        ("[routes]\nseeds = [1, 1]", "seed 1 is repeated"),
        ("[routes]\nfile = “a.xml”", "line 2"),
        ("[runner]\ntraffic =\N{NO-BREAK SPACE}3\n", r"The line is 'traffic =\xa03'"),
        ("[timeouts]\ntick = nan", "timeouts.tick"),
        ("[timeouts]\ntick = true", "timeouts.tick"),
        ("[simulator]\nkind = 'managed'", "-carla-rpc-port={port}"),
        ("[simulator]\nendpoints = ['a:1']", 'only for kind = "external"'),
        ("[simulator]\nkind = 'external'\nslots = 2", "needs one endpoint for each slot"),
        ("[cluster]\ntime_limit = '4:00'", "more than one way"),
        ("[cluster]\nsbatch = { time = 5 }", "Set cluster.time_limit"),
        ("[cluster]\n[simulator]\nkind = 'external'", "launches its own simulator"),
        ("a = " + "[" * 5000, "nested too deeply"),
        (CLEAN.encode("utf-16"), "Save the file as UTF-8"),
        (b"#" * (MAX_BYTES + 1), "over the limit of 1 MiB"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_mistake_is_named_with_its_fix(tmp_path, content, message):
    with pytest.raises(InputError, match=re.escape(message)) as error:
        load(tmp_path, content)
    assert str(error.value).startswith(str(tmp_path / "config.toml"))


@pytest.mark.parametrize("limit", ["90", '"90"', '"1:30:00"', '"0-01:29:01"', "01:30:00"])
def test_a_time_limit_is_read_as_slurm_reads_it(tmp_path, limit):
    assert load(tmp_path, f"[cluster]\ntime_limit = {limit}").cluster.time_limit == 90


def test_windows_that_can_miss_each_other_are_refused_before_anything_starts(tmp_path):
    (tmp_path / "config.toml").write_text("[timeouts]\nconnect = 300\nload = 300\nredial = 600")
    done = loopd("start", "config.toml", cwd=tmp_path)
    assert done.returncode == 2
    assert "redial = 600 must be more than connect (300) + load (300)" in done.stderr
    assert "redial = 1200 works" in done.stderr
    assert not (tmp_path / "logs").exists()


@given(st.dictionaries(st.sampled_from(["connect", "load", "tick", "simulator", "kill"]), st.floats(0.001, 1e6)))
def test_derived_windows_always_keep_the_order(stated):
    timeouts = Timeouts(**stated)
    assert timeouts.redial > timeouts.connect + timeouts.load
    assert min(timeouts.world_load, timeouts.launch) >= timeouts.simulator


@pytest.mark.parametrize("path", sorted((ROOT / "configs").glob("*.toml")), ids=lambda path: path.stem)
def test_every_shipped_config_loads(path):
    assert load_config(path).agents
