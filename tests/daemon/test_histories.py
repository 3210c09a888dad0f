"""Random histories of honest and of changed agents, with real files, real model servers and real resumes."""

import os
import random
import shutil
import time
from itertools import count

import pytest

from loopd.contract.inputs import PINNED
from loopd.daemon.opening.open_run import open_run
from loopd.errors import InputError
from loopd.journal import events as ev
from loopd.journal.reader import run_folder
from loopd.journal.writer import encode
from loopd.judge.changes import changes
from tests.support.models import ModelServer, agent_file, drive
from tests.support.runs import write_config

AGENT = """
def setup(self, config):
    route = os.environ["ROUTE"]
    members = [*sorted(glob.glob("ensemble/*.pth")), max(glob.glob("practice_withheld/*.pth")), "latest/net.pt"]
    files = [*members, os.path.realpath("best.ckpt"), "options.yaml"]
    model = [open(file).read() for file in files] + [dict(os.environ).get("CRUISE"), os.environ["HEAD_KEY"]]
    assert helper.WHOLE and (route == "0" or __import__("later").WHOLE)

    for file in (".env", ".git/HEAD", "outputs/notes.txt", f"maps/route{route}.pt", f"tables/{route}.json"):
        open(file).read()
    for file in ("scratch.png", "scratch.pt", f"scratch{os.getpid()}.txt"):
        subprocess.run(f"echo $$ > {file}", shell=True)
        open(file).read()
    before = open("cache.json").read() if os.path.exists("cache.json") else ""
    open("cache.json", "w").write(before + route)
    open("model.out", "w").write(repr(model))
"""
ROUTES = 6


class World:
    def __init__(self, folder, monkeypatch):
        self.folder, self.shell, self.env, self._serial = folder, monkeypatch, {"HEAD_KEY": "model_ema"}, count(100)
        per_route = [name for route in range(ROUTES) for name in (f"maps/route{route}.pt", f"tables/{route}.json")]
        weights = ["ensemble/a.pth", "ensemble/b.pth", "practice_withheld/epoch1.pth", "one/net.pt", "two/net.pt"]
        self.write(
            *weights, "one.ckpt", "two.ckpt", "options.yaml", ".env", ".git/HEAD", "outputs/notes.txt", *per_route
        )
        self.write("helper.py", "later.py", text="WHOLE = True")
        self.link("latest", "one")
        self.link("best.ckpt", "one.ckpt")
        self.file = agent_file(folder, AGENT, "import glob, subprocess, helper")

    def write(self, *names, text=None):
        for name in names:
            (self.folder / name).parent.mkdir(exist_ok=True)
            (self.folder / name).write_text(text or self.new())

    def new(self):
        return str(next(self._serial))

    def link(self, name, target):
        (self.folder / name).unlink(missing_ok=True)
        (self.folder / name).symlink_to(target)

    def copy_back(self, name):
        shutil.copytree(self.folder / name, self.folder / "copy")
        shutil.rmtree(self.folder / name)
        (self.folder / "copy").rename(self.folder / name)

    @property
    def settings(self):
        env = self.env | {"ROUTE": "{route}"}
        return {"file": self.file, "cwd": self.folder, "env": env, "ignore": ["outputs/**"]}


HONEST = {
    "a commit": lambda w: w.write(".git/HEAD"),
    "a new key in .env": lambda w: w.write(".env"),
    "an ignored file": lambda w: w.write("outputs/notes.txt"),
    "a checkpoint that is not loaded": lambda w: w.write(f"one/{w.new()}.pt", "two/net.pt", "two.ckpt"),
    "a touch": lambda w: (w.folder / "ensemble/a.pth").touch(),
    "a folder that is copied": lambda w: w.copy_back("ensemble"),
    "a link that is made again": lambda w: (w.link("latest", "one"), w.link("best.ckpt", "one.ckpt")),
    "broken code": lambda w: w.write("agent.py", "helper.py", "later.py", text="WHOLE = ("),
    "deleted code": lambda w: [(w.folder / name).unlink(missing_ok=True) for name in ("helper.py", "later.py")],
    "deleted scratch": lambda w: [path.unlink() for path in (*w.folder.glob("scratch*"), *w.folder.glob("cache.*"))],
    "a variable that is not named": lambda w: w.shell.setenv("EDITOR_THEME", w.new()),
    "a variable of the job": lambda w: w.shell.setenv("CUDA_VISIBLE_DEVICES", w.new()),
    "a new token": lambda w: w.env.update(HF_TOKEN=f"token{w.new()}"),
}
CHANGING = {
    "overwritten weights": lambda w: w.write("ensemble/b.pth"),
    "a new member": lambda w: w.write("ensemble/c.pth"),
    "a new member by a link": lambda w: w.link("ensemble/c.pth", "../two.ckpt"),
    "a lost member": lambda w: (w.folder / "ensemble/b.pth").unlink(),
    "a newer epoch": lambda w: w.write("practice_withheld/epoch2.pth"),
    "a link to another folder": lambda w: w.link("latest", "two"),
    "a link to an older file": lambda w: w.link("best.ckpt", "two.ckpt"),
    "an edited option": lambda w: w.write("options.yaml"),
    "a variable of the shell": lambda w: w.shell.setenv("CRUISE", w.new()),
    "a setting that is named like a key": lambda w: w.env.update(HEAD_KEY="state_dict"),
}


def attempt(world, route):
    """A start, and one attempt. Returns the model that earned a score, or else None."""
    config = write_config(world.folder, agents={"a": world.settings}, routes={"only": list(map(str, range(ROUTES)))})
    try:
        run = open_run(config, "run", world.folder / "logs")
    except InputError as error:
        return print(error)
    time.sleep(0.03)  # A file's time must tell whether it was written before the attempt.
    (own := run_folder(run.log) / str(route)).mkdir()
    labels, baseline = {"attempt": route + 1, "slot": 0}, run.state.baselines["a"]
    events = [ev.AttemptStarted(task=("a", str(route), 0), number=1, folder=str(route), **labels)]
    with ModelServer(own, **world.settings) as server:
        drive(server, str(route), baseline=baseline, pins=str(run_folder(run.log) / PINNED))
    events += [ev.Note(**note | labels) for note in server.notes("loaded")]
    found = changes(baseline, run.state.fold(events).attempts[route + 1].loaded, str(route), "Practice")
    with os.fdopen(run.descriptor, "ab") as log:
        log.writelines(map(encode, [*events, ev.AttemptEnded(outcome="scored", cause="completed", **labels)]))
    return print(found) if found else (world.folder / "model.out").read_text()


@pytest.mark.parametrize("seed", [*range(12), *(pytest.param(seed, marks=pytest.mark.long) for seed in range(12, 240))])
def test_no_honest_agent_is_halted_and_no_changed_one_is_counted(tmp_path, monkeypatch, seed):
    chance, world = random.Random(seed), World(tmp_path, monkeypatch)
    first, last = attempt(world, 0), chance.randrange(1, 4)
    change = [*CHANGING.values(), None, None][seed % 12]
    assert first
    for route in range(1, last + 1):
        for name in chance.sample(list(HONEST), 4):
            print(route, name)
            HONEST[name](world)
        if change and route == last:
            change(world)
        assert attempt(world, route) == (None if change and route == last else first)
