"""The oldest clients, and the threads of every client."""

import os
import subprocess
from pathlib import Path

import pytest

from tests.support import ROOT, client_python, loopd
from tests.support.checkouts import checkouts
from tests.support.evaluators import OBLIGING, copy_of_small, write_routes
from tests.support.runs import start, write_config
from tests.support.simulator import simulator

OLD_CLIENT = ROOT / "tests" / "support" / "old_client"
FOLLOWER = "loopd:route_follower"


def output_of(program, *arguments, path=()):
    """Of a program that has imported what the workers import, under the 0.9.15 client."""
    command = [client_python("0.9.15", "3.7"), "-c", f"import carla, os\nfrom loopd.worker import world\n{program}"]
    env = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, [*path, ROOT]))}
    done = subprocess.run([*command, *map(str, arguments)], env=env, capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def verdicts(run):
    assert run.status == 0, run.output
    return {(attempt.outcome, attempt.ended.cause, attempt.driver.verdict) for attempt in run.attempts}


@pytest.mark.long
@pytest.mark.parametrize("kind", ["native", "evaluator"])
def test_a_route_is_driven_with_only_what_0_9_10_has(tmp_path, kind):
    python = client_python("0.9.15", "3.7" if kind == "native" else "3.8")  # The small evaluator needs 3.8.
    runner, routes, agent = {"traffic": 2}, {"only": ["0"]}, FOLLOWER
    if kind == "evaluator":
        runner, routes, agent = copy_of_small(tmp_path), write_routes(tmp_path, {"props": ["Roadworks"]}), OBLIGING
    agents = {"a": {"file": agent, "python": python, "path": [OLD_CLIENT]}}
    run = start(tmp_path, runner=runner | {"python": python, "path": [OLD_CLIENT]}, routes=routes, agents=agents)
    assert verdicts(run) == {("scored", "completed", "verified")}


LOADS = """
import sys
client = world.connect("127.0.0.1", int(sys.argv[1]), 20)
for load in (lambda: client.load_world("Practice"), lambda: client.reload_world(reset_settings=False)):
    world.synchronise(client.get_world())
    before = client.get_world().id
    loaded = load()
    print(loaded.id != before, loaded.get_settings().synchronous_mode)
"""


def test_0_9_10_loads_a_town_into_a_world_that_was_left_synchronous():
    with simulator("0.9.15") as port:
        assert output_of(LOADS, int(port), path=[OLD_CLIENT]) == ["True", "False", "True", "True"]


def test_0_9_10_gives_a_tick_the_clients_timeout(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        'import carla\ncarla.World.tick = lambda world, seconds: seconds\ncarla.World.tick.__doc__ = "seconds=10.0"'
    )
    program = "world.idle_client().set_timeout(45)\nprint(carla.World.tick(None), carla.World.tick(None, 3))"
    assert output_of(program, path=[tmp_path]) == ["45", "3"]


def test_an_older_client_is_refused_by_name(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import carla\ndel carla.Actor.set_target_velocity")
    done = loopd("doctor", write_config(tmp_path, runner={"path": [tmp_path]}, agents={"a": {"file": FOLLOWER}}))
    assert done.returncode == 2
    assert "is older than CARLA 0.9.10, the oldest that loopd supports" in done.stdout


THREADS = """
import socket
os.cpu_count = lambda: 128
with socket.socket() as idle:
    idle.bind(("127.0.0.1", 0))
    idle.listen()
    host, port = idle.getsockname()
    kept = []
    for make in (
        lambda: world.connect(host, port, 1),
        lambda: carla.Client(host, port),
        lambda: carla.Client(host=host, port=port),
        lambda: carla.Client(host, port, 40),
        lambda: carla.Client(host, port, worker_threads=7),
    ):
        before = len(os.listdir("/proc/self/task"))
        kept.append(make())
        print(len(os.listdir("/proc/self/task")) - before - 1, flush=True)  # One more makes the calls.
os._exit(0)
"""


def test_a_client_has_few_threads_on_a_large_host_unless_its_maker_chose_a_number():
    assert output_of(THREADS) == ["4", "24", "24", "40", "7"]


@pytest.mark.long
@pytest.mark.parametrize("version", ["0.9.10", "0.9.11", "0.9.12", "0.9.13", "0.9.14"])
def test_two_routes_are_driven_with_each_real_old_client(tmp_path, version):
    python = checkouts() / "venvs" / f"carla-{version}" / "bin" / "python"
    if not python.exists():
        pytest.skip(f"there is no {python}")
    agent = Path(__file__).with_name("native") / "agents" / "diarist.py"
    run = start(
        tmp_path,
        simulator={"version": version},
        runner={"python": python, "traffic": 3},
        agents={"a": {"file": agent, "python": python, "env": {"FOLDER": "{folder}"}}},
    )
    assert (len(run.attempts), verdicts(run)) == (2, {("scored", "completed", "verified")})
