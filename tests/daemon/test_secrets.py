"""A canary in each place where a user can put a secret."""

import os
import re
import sys
from types import SimpleNamespace

import pytest

from loopd.config.fingerprint import differences
from loopd.config.plan import load_plan
from loopd.journal import upgrade
from loopd.journal.upgrade import comparable
from loopd.views.terminal.output import tail
from tests.support import loopd
from tests.support.runs import start, write_config

AGENT = """
import os, sys
from urllib.parse import quote
from loopd.agents.route_follower import RouteFollower

def get_entry_point():
    return "Talkative"

class Talkative(RouteFollower):
    def setup(self, config):
        values = [value for name, value in os.environ.items() if "CANARY" in value and name != "PYTEST_CURRENT_TEST"]
        self.told = " ".join([config, *map(quote, values), os.fsdecode(b"caf\\xe9.png")])
        with open(os.path.join(os.environ["OUT"], "settings.txt"), "w") as file:
            file.write(config)
        print("\\x1b[31mred\\x1b[0m", *values, "sees the run's token:", "LOOPD_TOKEN" in os.environ)

    def run_step(self, sensors, time):
        if time > 0.3:
            raise RuntimeError(self.told)
        return super().run_step(sensors, time)
"""
SHELL = {"WANDB_API_KEY": "CANARY_shell", "LOOPD_TOKEN": "CANARY_run_token_0123", "TOKENIZERS_PARALLELISM": "false"}


def tables(folder, edition):
    def canary(place):
        return f"CANARY_{place}/{edition}"

    (folder / "agent.py").write_text(AGENT)
    python = ["env", f"PIP_PASSWORD={canary('python')}", sys.executable]
    simulator = ["{python}", "-m", "loopd", "sim", "--port", "{port}"]
    return {
        "simulator": {
            "kind": "managed",
            "command": ["env", f"REGISTRY_PASSWORD={canary('command')}", *simulator],
            "stop": ["true", "--token", canary("stop")],
            "env": {"LICENSE_KEY": canary("simulator")},
        },
        "runner": {"env": {"DATA": f"https://me:CANARY_url_{edition}@data.example"}},
        "routes": {"only": ["0"]},
        "agents": {
            "mine": {
                "file": "agent.py",
                "python": python,
                "config": f'{{"api_key": "{canary("config")}"}}',
                "env": {"HF_TOKEN": canary("agent"), "OUT": "{folder}"},
            }
        },
        "recording": {"ticks": 3},
        "recovery": {"notify": ["sh", "-c", "cat > notice.json", f"https://example.org/{canary('notify')}"]},
    }


def canaries(text):
    return set(re.findall(r"CANARY\w*", text))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder, umask = tmp_path_factory.mktemp("secrets"), os.umask(0o022)
    try:
        run = start(folder, env=os.environ | SHELL, **tables(folder, "one"))
    finally:
        os.umask(umask)
    assert run.status == 0, run.output
    return run


def test_no_file_that_others_can_read_holds_one(run):
    files = {path: path.stat().st_mode & 0o044 for path in run.log.parent.rglob("*") if path.is_file()}
    holders = [path for path in files if canaries(path.read_text(errors="replace"))]
    assert "settings.txt" in {path.name for path in holders}
    assert not [path for path in holders if files[path]]
    assert {"run1.log", "trace.jsonl", "plan.json"} <= {path.name for path in files if files[path]}
    assert not canaries(run.output + (run.log.parents[1] / "notice.json").read_text())


def test_no_view_shows_one_although_its_shell_lacks_them(run, tmp_path):
    views = [["why"], ["status", "--json"], ["timeline"], ["report", "--format", "html"], ["report", "--json"]]
    views += [["export", "--to", tmp_path / "export"], ["show", "--to", tmp_path / "site"]]
    shown = [loopd(command, run.log, *options) for command, *options in views]
    assert all(done.returncode == 0 for done in shown)
    files = [path.read_text(errors="replace") for path in tmp_path.rglob("*") if path.is_file()]
    assert not canaries(" ".join([*files, *(done.stdout for done in shown)]))
    assert '| RuntimeError: {"api_key": "***"} ' in shown[0].stdout
    printed = tail(run.log.with_suffix(""), run.attempts[0].outputs["model"])[0]
    assert printed.startswith("red ") and printed.endswith("sees the run's token: False") and not canaries(printed)


def test_an_error_that_is_not_utf8_is_the_agents(run):
    (attempt,) = run.attempts
    assert attempt.ended.cause == "agent_error"
    assert '{"api_key": "***"}' in attempt.ended.detail and r"caf\udce9.png" in attempt.ended.detail


def test_rotating_them_blocks_no_resume(run):
    folder = run.log.parents[1]
    again = start(folder, **tables(folder, "two"))
    assert again.status == 0, again.output


def changes(folder, before, after, *, masked=True):
    def plan(command, env):
        runner = {"kind": "command", "traffic": None, "command": command}
        return load_plan(write_config(folder, runner=runner, agents={"a": {"env": env}}))

    old, new = plan(*before), plan(*after)
    stored = old.fingerprint()
    if not masked:
        stored = {key: stored[key] for key in stored.keys() - old.settings().keys()} | upgrade._settings(old, None)
    assert not (masked and canaries(str(stored)))
    return differences(*comparable(SimpleNamespace(fingerprint=stored, config={}), new, new.fingerprint()))


def test_only_secrets_may_change(tmp_path):
    old = ["run", "--token", "CANARY_1", "--speed", "1"], {"HF_TOKEN": "CANARY_2"}
    assert not changes(tmp_path, old, (["run", "--token", "other", "--speed", "1"], {}))
    assert changes(tmp_path, old, (["run", "--token", "other", "--speed", "2"], {}))
    assert changes(tmp_path, old, (old[0], old[1] | {"SPEED": "2"})) == ["agents.a.env.SPEED was added"]
    assert not changes(tmp_path, old, (["run", "--token", "other", "--speed", "1"], old[1]), masked=False)
