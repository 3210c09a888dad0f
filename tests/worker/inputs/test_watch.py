"""What a real model server reports of its agent's inputs, from one new server to the next."""

import os
import sys
import time

import pytest

from loopd.contract.inputs import LARGE_BYTES, InputsLoaded, KnownInputs
from loopd.journal import baselines
from loopd.judge.changes import changes
from tests.support.models import ModelServer, agent_file, drive
from tests.worker.model.test_server import INTERPRETERS

LIBC = "import ctypes, glob, subprocess; libc = ctypes.PyDLL(None); libc.fopen.restype = ctypes.c_void_p"


class Routes:
    def __init__(self, folder, setup, destroy="pass", **settings):
        body = f"def setup(self, config): {setup}\ndef destroy(self): {destroy}"
        self.folder, self.settings = folder, {"file": agent_file(folder, body, LIBC), "cwd": folder, **settings}
        self.baseline, self.driven = KnownInputs(), 0

    def drive(self):
        """The changes that one more route shows."""
        self.driven, began = self.driven + 1, time.time()
        (own := self.folder / f"server{self.driven}").mkdir()
        with ModelServer(own, **self.settings) as server:
            drive(server, baseline=self.baseline)
        self.loaded = InputsLoaded(**server.notes("loaded")[-1]["data"]) if server.notes("loaded") else InputsLoaded()
        found = changes(self.baseline, self.loaded, "1", "Town01")
        self.baseline = baselines.extended(self.baseline, self.loaded, began)
        return [phrase.replace(f"{self.folder}/", "") for phrase in found.values()]


@pytest.mark.parametrize("python", [sys.executable, *(pytest.param(p, marks=pytest.mark.long) for p in INTERPRETERS)])
def test_each_way_of_loading_is_seen_and_nothing_else(tmp_path, python):
    inputs = ["helper.py", "read.pth", "named.bin", "native.bin", "first.pth", "second.pth"]
    for name in [*inputs, "neighbour.pth"]:
        (tmp_path / name).write_text(f"{name!r}")
    (tmp_path / "touched.pth").write_bytes(bytes(LARGE_BYTES))
    (tmp_path / "latest.pth").symlink_to("first.pth")
    setup = [
        "import helper; [open(name).read() for name in ('read.pth', 'latest.pth', 'touched.pth')]",
        "file = libc.fopen(b'native.bin', b'r'); libc.usleep(500_000); libc.fclose(ctypes.c_void_p(file))",
        "os.path.exists('cache') and open('cache').read()",
        "subprocess.run('echo $$ > built', shell=True); open('built').read()",
        "os.listdir('.'); dict(os.environ); os.environ.copy()",
    ]
    destroy = "print(time.time(), file=open('new', 'w')); os.replace('new', 'cache'); print(1, file=open('said', 'a'))"
    settings = {"config": '{"weights": "named.bin"}', "env": {"LOG": str(tmp_path / "said")}, "python": python}
    routes = Routes(tmp_path, "; ".join(setup), destroy, **settings)
    assert routes.drive() == routes.drive() == []
    (tmp_path / "neighbour.pth").write_text("other")
    (tmp_path / "touched.pth").touch()
    assert routes.drive() == []
    assert (routes.loaded.inputs, len(routes.loaded.large)) == ({}, 1)

    for name in inputs[:4]:
        (tmp_path / name).write_text("'changed'")
    (tmp_path / "latest.pth").unlink()
    (tmp_path / "latest.pth").symlink_to("second.pth")
    assert sorted(routes.drive()) == sorted(f"{name} changed" for name in [*inputs[:4], "latest.pth"])


def test_a_newer_checkpoint_in_place_of_the_first_is_a_change(tmp_path):
    (tmp_path / "epoch1.pth").write_text("one")
    routes = Routes(tmp_path, "open(max(glob.glob('*.pth'))).read()")
    assert routes.drive() == []
    (tmp_path / "epoch2.pth").write_text("two")
    assert routes.drive() == ["epoch2.pth was loaded in place of epoch1.pth"]


@pytest.mark.parametrize(("name", "found"), [("cache.json", []), ("best.pth", ["best.pth changed"])])
def test_the_file_that_config_names_is_a_cache_if_the_agent_rewrites_it_unless_it_is_weights(tmp_path, name, found):
    (tmp_path / name).write_text("first")
    routes = Routes(tmp_path, "open(config).read()", f"print(time.time(), file=open({name!r}, 'w'))", config=name)
    assert (routes.drive(), routes.drive()) == ([], found)


def test_a_large_file_is_digested_again_only_if_its_size_or_time_changed(tmp_path):
    (weights := tmp_path / "big.pth").write_bytes(bytes(LARGE_BYTES))
    routes = Routes(tmp_path, "open('big.pth').read(1)")
    routes.drive()
    (state,) = routes.baseline.large
    routes.baseline.large[state] = routes.baseline.inputs[str(weights)] = "a digest that hashing would not give"
    assert routes.drive() == []
    os.utime(weights)
    assert routes.drive() == ["big.pth changed"]


def test_weights_that_native_code_loads_unseen_count_if_config_names_their_folder(tmp_path):
    (tmp_path / "net").mkdir()
    (tmp_path / "net/model.safetensors").write_text("one")
    routes = Routes(tmp_path, "pass", config="net")
    assert routes.drive() == routes.drive() == []
    (tmp_path / "net/model.safetensors").write_text("two")
    assert routes.drive() == ["net/model.safetensors changed"]


@pytest.mark.parametrize("suffix", ["pth", "pkl"])
def test_a_member_that_lands_during_the_load_or_is_deleted_is_a_change(tmp_path, suffix):
    for name in "ab":
        (tmp_path / f"{name}.{suffix}").write_text(name)
    arrives = f"os.path.exists('now') and os.system('echo c > c.{suffix}')"
    routes = Routes(tmp_path, f"{arrives}; [open(name).read() for name in glob.glob('*.{suffix}')]")
    assert routes.drive() == []
    (tmp_path / "now").touch()
    (tmp_path / f"b.{suffix}").unlink()
    assert routes.drive() == [f"c.{suffix} was loaded in place of b.{suffix}"]
    (tmp_path / "now").unlink()
    (tmp_path / f"c.{suffix}").unlink()
    assert routes.drive() == [f"b.{suffix} is gone"]


def test_a_named_file_is_an_input_in_any_folder_and_a_late_scratch_file_is_none(tmp_path):
    (tmp_path / ".config").mkdir()
    (tmp_path / ".config/agent.json").write_text("1")
    late = "os.path.exists('now') and (open('lidar.bin', 'w').write('x'), open('lidar.bin').read())"
    routes = Routes(tmp_path, late, config=".config/agent.json")
    assert routes.drive() == []
    (tmp_path / "now").touch()
    assert routes.drive() == []
    (tmp_path / ".config/agent.json").write_text("2")
    assert routes.drive() == [".config/agent.json changed"]
