"""A run keeps its agent's code and settings, and the agent behaves as under plain Python."""

import gzip
import json
import os
import shutil
import signal
import stat
import subprocess
import sys
from zipfile import ZipFile

import pytest

from loopd.journal.reader import run_folder
from tests.support import client_python, loopd, until
from tests.support.evaluators import OBLIGING, copy_of_small, write_routes
from tests.support.models import agent_file
from tests.support.runs import Run, running, start, write_config

TOP = "from loopd.agents.route_follower import RouteFollower\n"
QUICK = 'super().setup(\'{"camera": false, "speed": 12}\')'
BROKEN = "raise SystemExit('the edit ran')\n"


def agent(folder, body, top="", **settings):
    file = agent_file(folder, body, TOP + top, "RouteFollower")
    return {"a": {"file": file, "cwd": folder, **settings, "env": {"ROUTE": "{route}"} | settings.get("env", {})}}


def extend(folder, env=None, **tables):
    done = loopd("start", write_config(folder, **tables), "--run", "run1", "--extend", cwd=folder, env=env)
    return Run(folder / "logs" / "run1.log", done.returncode, done.stdout + done.stderr)


def causes(run):
    return [attempt.ended.cause for attempt in run.attempts]


def scores(run):
    return sorted((attempt.task, attempt.record.scores.score_composed, attempt.ended.ticks) for attempt in run.attempts)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        pytest.param({"keep": ["load"], "check_ticks": 3}, marks=pytest.mark.long),
        pytest.param({"in_process": True}, marks=pytest.mark.long),
        pytest.param({"python": "3.7"}, marks=pytest.mark.long),
    ],
    ids=str,
)
def test_code_that_is_rewritten_in_mid_run_changes_no_score(tmp_path, settings):
    body = f"""
    def setup(self, config):
        {QUICK}; load()
        if not os.path.exists("first"):
            open("first", "w").write(os.environ["ROUTE"])
        if open("first").read() != os.environ["ROUTE"]:
            while not os.path.exists("go"):
                time.sleep(0.05)
            import inspect, multiprocessing
            from parts import late, remote
            assert "12" in inspect.getsource(late.speed)
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                self.options["speed"] = pool.apply(remote.speed)
    """
    if "python" in settings:
        settings = {"python": client_python("0.9.15", "3.7")}

    def set_up(folder):
        (folder / "parts").mkdir(parents=True)
        (folder / "parts/late.py").write_text("def speed(): return 12")
        (folder / "parts/deep.py").write_text("SPEED = 12")
        (folder / "parts/remote.py").write_text("def speed():\n    from parts import deep\n    return deep.SPEED")
        return {
            "agents": agent(folder, body, "def load(): return [1]", **settings),
            "routes": {"only": ["0", "1", "5"]},
        }

    with running(tmp_path / "edited", **set_up(edited := tmp_path / "edited")) as run:
        run.await_event("attempt_ended")
        for name in ("agent.py", "parts/late.py", "parts/deep.py"):
            (edited / name).write_text(BROKEN)
        status = json.loads(loopd("status", run.log, "--json").stdout)
        (edited / "go").touch()
        assert run.finish() == 0, run.output
    assert str(edited / "agent.py") in status["edited"]["a"] and str(edited / "agent.py") in run.output
    tables = set_up(calm := tmp_path / "calm")
    (calm / "go").touch()
    assert scores(run) == scores(start(calm, **tables))
    assert not run.events("note", topic="unchecked")


def test_an_edit_is_taken_up_only_once_it_is_accepted_and_a_bundle_can_hold_the_code(tmp_path):
    body = f"def setup(self, config): {QUICK}; open('said.out', 'a').write('old ')"
    agents = agent(tmp_path, body, "KEY = 'CANARY93xk27qp41zz'")
    run = start(tmp_path, agents=agents, routes={"only": ["0"]})
    file = agents["a"]["file"]
    file.write_text(file.read_text().replace("old ", "new "))
    assert (resumed := extend(tmp_path, agents=agents)).status == 0, resumed.output
    assert loopd("accept", run.log, "--changes", "--reason", "meant").returncode == 0
    assert extend(tmp_path, agents=agents, routes={"only": ["0", "1", "5"]}).status == 0
    assert (tmp_path / "said.out").read_text().split() == ["old", "old", "new"]
    assert ["accepted" in row["stamp_kinds"] for row in run.report()["attempts"]] == [False, False, True]

    for name, options in {"plain": (), "code": ("--code",)}.items():
        loopd("bundle", run.log, "--to", tmp_path / f"{name}.zip", *options)
        assert loopd("audit", tmp_path / f"{name}.zip").returncode == 0
        with ZipFile(tmp_path / f"{name}.zip") as bundle:
            digest = json.loads(bundle.read("bundle.json"))["models"]["a"][str(file)]
            assert (f"code/{digest}.py" in bundle.namelist()) == bool(options)
            assert not any(b"CANARY" in bundle.read(name) for name in bundle.namelist())


@pytest.mark.long
@pytest.mark.parametrize(("edited", "cause"), [("net.py", "model_changed"), ("train.py", "completed")])
def test_a_python_that_the_agent_starts_cannot_run_an_edit_and_count(tmp_path, edited, cause):
    for name, text in {"worker.py": "import net", "net.py": "SPEED = 1", "train.py": "import net"}.items():
        (tmp_path / name).write_text(text)
    body = f"def setup(self, config): {QUICK}; subprocess.run([sys.executable, 'worker.py'], check=True)"
    agents = agent(tmp_path, body, "import subprocess")
    start(tmp_path, agents=agents, routes={"only": ["0"]})
    (tmp_path / edited).write_text("SPEED = 2")
    assert causes(extend(tmp_path, agents=agents)) == ["completed", cause]


@pytest.mark.long
def test_the_pin_outlasts_another_layout_of_the_code(tmp_path):
    for name in ("plain/net.py", "helper.py", "third-party/tool.py"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("")
    late = "os.environ['ROUTE'] == '0' or sys.path.insert(0, os.path.abspath('third-party')) or __import__('tool')"
    agents = agent(tmp_path, f"def setup(self, config): {QUICK}; {late}", "import plain.net, helper")
    start(tmp_path, agents=agents, routes={"only": ["0"]})
    shutil.rmtree(tmp_path / "plain")
    (tmp_path / "helper.py").unlink()
    (tmp_path / "helper").mkdir()
    for name in ("helper/__init__.py", "third-party/tool.py"):
        (tmp_path / name).write_text(BROKEN)
    assert causes(extend(tmp_path, agents=agents)) == ["completed"] * 2


@pytest.mark.long
def test_a_cache_that_another_program_makes_for_the_agent_is_no_new_set_of_weights(tmp_path):
    cache = "open('anchors.pt').read() if os.path.exists('anchors.pt') else os.system('echo 1 > anchors.pt')"
    agents = agent(tmp_path, f"def setup(self, config): {QUICK}; {cache}")
    run = start(tmp_path, agents=agents, routes={"only": ["0", "1", "5"]})
    assert causes(run) == ["completed"] * 3
    (tmp_path / "anchors.pt").write_text("2")
    assert causes(extend(tmp_path, agents=agents, routes={"only": ["0", "1", "2", "5"]}))[3:] == ["model_changed"]


def test_a_mistake_in_keep_that_shows_while_driving_is_no_score(tmp_path):
    body = f"""
    def setup(self, config): {QUICK}
    def run_step(self, inputs, time): load(); return super().run_step(inputs, time)
    """
    agents = agent(tmp_path, body, "def load(): return [1]", keep=["load"])
    assert set(causes(run := start(tmp_path, agents=agents, routes={"only": ["0"]}))) == {"load_failed"}
    assert "Set aside after load_failed" in run.output and "loopd doctor" in run.output
    assert "0 of 1 tasks counted, no score\n" in run.output


def test_a_finished_run_says_that_it_has_not_driven_an_edit(tmp_path):
    tables = {"agents": agent(tmp_path, f"def setup(self, config): {QUICK}"), "routes": {"only": ["0"]}}
    assert "Nothing was driven" not in start(tmp_path, **tables).output
    (file := tables["agents"]["a"]["file"]).write_text(file.read_text().replace("12", "6"))
    again = loopd("start", "--run=run1", "--detach", cwd=tmp_path).stdout
    assert loopd("start", "--run=run1", "--detach", cwd=tmp_path).stdout.count("Nothing was driven") == 1
    assert again.splitlines()[-1].startswith("Nothing was driven")


def test_another_agents_file_in_the_config_is_a_change(tmp_path):
    agents = agent(tmp_path, f"def setup(self, config): {QUICK}")
    (other := tmp_path / "other.py").write_text(agents["a"]["file"].read_text().replace("12", "6"))
    start(tmp_path, agents=agents, routes={"only": ["0"]})
    assert extend(tmp_path, agents={"a": agents["a"] | {"file": other}}).status == 2


@pytest.mark.long
def test_a_finished_agents_checkpoint_may_be_deleted(tmp_path):
    agents = agent(tmp_path, f"def setup(self, config): {QUICK}; open(config).read()", config="{checkpoint}")
    tables = {"agents": {"a": agents["a"] | {"checkpoints": "epoch*.pth"}}, "routes": {"only": ["0"]}}
    (tmp_path / "epoch1.pth").write_text("1")
    start(tmp_path, **tables)
    for epoch in (2, 3):
        (tmp_path / f"epoch{epoch - 1}.pth").rename(tmp_path / f"epoch{epoch}.pth")
        run = extend(tmp_path, **tables)
        assert run.status == 0, run.output
    assert [attempt.task.agent for attempt in run.attempts] == ["a-epoch1", "a-epoch2", "a-epoch3"]
    refused = extend(tmp_path, **tables | {"routes": {"only": ["0", "1"]}})
    assert (refused.status, "a-epoch1" in refused.output, len(refused.attempts)) == (2, True, 3)


@pytest.mark.long
def test_the_owner_alone_has_the_values_and_the_ledger_names_what_differs(tmp_path):
    body = f"""
    def setup(self, config): {QUICK}; open(config).read()
    def destroy(self): raise ValueError(os.environ["X"], os.environ["HEAD"], K, PASSWORD)
    """
    table, agents = agent(tmp_path, body, "K = 'CANARY83hd72ks91xq'\nPASSWORD = 'canarybird'")["a"], {}
    for name, beams in (("a", "2"), ("b", "4")):
        (tmp_path / f"{name}.pth").write_text(name)
        env = {"X": "CANARY71ab93cd55ef", "HEAD": f"canary-{name}", "BEAMS": beams}
        agents[name] = table | {"config": f"{name}.pth", "env": env}
    run = start(tmp_path, agents=agents, routes={"only": ["0"]})
    settings = run_folder(run.log) / "settings.json"
    assert json.loads(settings.read_text())["b"]["env"] == agents["b"]["env"]
    kept = [settings, *(run_folder(run.log) / "pinned").iterdir()]
    assert {stat.S_IMODE(file.stat().st_mode) for file in kept} == {0o600}

    compared = loopd("compare", f"{run.log}:a", f"{run.log}:b", "--json").stdout
    ledger = {entry["item"]: entry for entry in json.loads(compared)["ledger"]}
    differing = {item for item, entry in ledger.items() if entry["state"] == "not aligned"}
    assert differing == {"Checkpoint", "Agent's config", "Agent's variables"}
    apart = set(ledger["Agent's variables"]["b"]) - set(ledger["Agent's variables"]["a"])
    assert {each.partition("=")[0] for each in apart} == {"BEAMS", "HEAD"} and 'BEAMS="4"' in apart
    loopd("bundle", run.log, "--to", tmp_path / "run.zip")
    with ZipFile(tmp_path / "run.zip") as bundle:
        shared = b"".join(map(bundle.read, bundle.namelist())).decode()
    assert "canary" not in (shared + compared + run.log.read_text() + json.dumps(run.report())).lower()


@pytest.mark.long
def test_a_live_extension_reads_the_shell_that_it_was_typed_in(tmp_path, monkeypatch):
    body = f"""
    def setup(self, config):
        {QUICK}; print(*map(os.environ.get, ("GIVEN", "INHERITED", "UNSET")), file=open("said.out", "a"))
        while not os.path.exists("go"):
            time.sleep(0.05)
    """
    agents = agent(tmp_path, body)
    monkeypatch.setenv("INHERITED", "old")
    monkeypatch.setenv("UNSET", "old")
    with running(tmp_path, agents=agents, routes={"only": ["0"]}) as run:
        until((tmp_path / "said.out").exists)
        monkeypatch.delenv("UNSET")
        agents["b"] = agents["a"] | {"env": {"GIVEN": "${INHERITED}"}}
        assert extend(tmp_path, {"INHERITED": "new"}, agents=agents, routes={"only": ["0"]}).status == 0
        (tmp_path / "go").touch()
        assert run.finish() == 0
    assert (tmp_path / "said.out").read_text().splitlines() == ["None old old", "new new None"]


@pytest.mark.long
@pytest.mark.parametrize(
    ("settings", "more"),
    [
        ({}, ""),
        ({"in_process": True}, ""),
        ({"keep": ["load"], "check_ticks": 0}, ""),
        pytest.param({}, "threading.Thread(target=threading.Event().wait).start()", marks=pytest.mark.long),
    ],
    ids=["server", "in process", "kept", "endless thread"],
)
def test_the_agents_process_ends_in_order(tmp_path, settings, more):
    top = f"""import atexit, gzip, tempfile, threading
ROWS, PACKED, SCRATCH = open("rows.csv", "a"), gzip.open("rows.gz", "at"), tempfile.TemporaryDirectory(dir=".")
atexit.register(lambda: open("done.out", "a").write("done"))
def load(): return [1]
{more}"""
    body = f"""
    def setup(self, config): {QUICK}; load()
    def run_step(self, inputs, time):
        print(time, file=ROWS); print(time, file=PACKED); return super().run_step(inputs, time)
    """
    run = start(tmp_path, agents=agent(tmp_path, body, top, **settings))
    rows = [(tmp_path / "rows.csv").read_bytes(), gzip.decompress((tmp_path / "rows.gz").read_bytes())]
    assert [each.count(b"\n") for each in rows] == [sum(attempt.ended.ticks for attempt in run.attempts)] * 2
    assert ((tmp_path / "done.out").exists(), list(tmp_path.glob("tmp*"))) == (True, [])


def test_the_agent_finds_the_standard_library_as_it_is(tmp_path):
    functions = "open, os.system, os.rename, os.waitpid, subprocess.Popen.__init__, type(os.environ).__getitem__"
    traits = "(type(f), f.__qualname__, hasattr(f, '__wrapped__'))"
    probe = f"import os, subprocess; seen = [{traits} for f in ({functions})]"
    body = f"def setup(self, config): {QUICK}; {probe}; print(seen, file=open('said.out', 'a'))"
    agents = agent(tmp_path, body, f"{probe}; print(seen, file=open('said.out', 'a'))")
    start(tmp_path, agents=agents, routes={"only": ["0"]})
    plain = subprocess.check_output([sys.executable, "-c", f"{probe}; print(seen)"], text=True)
    assert (tmp_path / "said.out").read_text() == 2 * plain


POOL = "self.pool = ProcessPoolExecutor(1); self.ask = lambda *call: self.pool.submit(*call).result()"
SILENT_POOL = "self.pool = multiprocessing.Pool(1); self.ask = lambda call, *given: self.pool.apply(call, given)"


@pytest.mark.long
@pytest.mark.parametrize(
    ("pool", "death", "cause"),
    [
        (POOL, "wait_to_be_killed", "model_killed"),
        pytest.param(SILENT_POOL, "wait_to_be_killed", "model_killed", marks=pytest.mark.long),
        (POOL, "run_out_of_memory", "out_of_memory"),
        (POOL, "os.abort", "agent_error"),
    ],
    ids=["killed", "killed and waited for", "out of memory", "its own crash"],
)
def test_a_child_of_the_agent_is_judged_as_its_own_process_is(tmp_path, pool, death, cause):
    top = """import multiprocessing
from concurrent.futures import ProcessPoolExecutor
def wait_to_be_killed(): open("pid.new", "w").write(str(os.getpid())); os.rename("pid.new", "pid"); time.sleep(100)
def run_out_of_memory(): print("torch.OutOfMemoryError: CUDA out of memory", file=sys.stderr); os._exit(1)
"""
    body = f"""
    def setup(self, config): {QUICK}; {pool}
    def run_step(self, inputs, time):
        if time > 1 and not os.path.exists("died"):
            open("died", "w").close(); self.ask({death})
        return super().run_step(inputs, time)
    """
    with running(tmp_path, agents=agent(tmp_path, body, top), routes={"only": ["0"]}, timeouts={"tick": 8}) as run:
        if cause == "model_killed":
            until((tmp_path / "pid").exists)
            os.kill(int((tmp_path / "pid").read_text()), signal.SIGKILL)
        run.finish()
    assert causes(run) == ([cause] if cause == "agent_error" else [cause, "completed"]), run.output


@pytest.mark.long
def test_a_killed_child_is_no_fault_of_an_agent_that_its_evaluator_calls_directly(tmp_path):
    top = f"import subprocess\nsys.path.append({str(OBLIGING.parent)!r})\nfrom obliging import Obliging"
    body = """
    def run_step(self, inputs, time):
        if time > 1 and not os.path.exists("died"):
            open("died", "w").close(); self.child = subprocess.Popen(["sh", "-c", "kill -9 $$"])
            assert self.child.wait() == 0
        return super().run_step(inputs, time)
    """
    agents = {"a": {"file": agent_file(tmp_path, body, top, "Obliging"), "cwd": tmp_path, "in_process": True}}
    tables = {"runner": copy_of_small(tmp_path), "routes": write_routes(tmp_path, {"a": ["Quiet"]})}
    assert causes(start(tmp_path, agents=agents, **tables)) == ["model_killed", "completed"]
