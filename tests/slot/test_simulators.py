import sys

import psutil

from tests.support import LOOPD, loopd, until
from tests.support.gate import Gate, are_gone, children_of
from tests.support.runs import running, start, write_config
from tests.support.simulator import port_block, simulator


def managed(folder, script):
    launcher = folder / "CarlaUE4.sh"
    launcher.write_text(f"#!/bin/sh\n{script}\n")
    launcher.chmod(0o755)
    return {"kind": "managed", "command": ["./CarlaUE4.sh", "{port}", "{gpu}"]}


def test_a_managed_simulator_is_restarted_with_its_whole_tree(tmp_path):
    escapee = "setsid sh -c 'trap \"\" TERM; echo $$ >> escaped; exec sleep 600' &"
    settings = managed(tmp_path, f'echo "on GPU $2"\n{escapee}\n{LOOPD[0]} sim --port "$1"')
    gate = Gate(tmp_path, "2")
    tables = {"routes": {"only": ["2", "5"]}, "agents": gate.agents, "timeouts": {"kill": 0.5}}
    with running(tmp_path, simulator={**settings, "gpus": [0], "adapters": [3], "restart_every": 1}, **tables) as run:
        gate.reached("2")
        shell = children_of(run)["simulator"]
        (server,) = (child for child in shell.children() if "sim" in child.cmdline())
        server.kill()
        run.await_event("attempt_ended")
        gate.open()
        assert run.finish() == 0, run.output
    assert [(attempt.outcome, attempt.ended.cause) for attempt in run.attempts] == [
        ("infra_fault", "simulator_died"),
        ("scored", "completed"),
        ("scored", "completed"),
    ]
    escaped = [int(pid) for pid in (tmp_path / "escaped").read_text().split()]
    assert len(escaped) == 3
    assert are_gone(process for process in psutil.process_iter() if process.pid in escaped)
    assert "on GPU 3" in (run.log.with_suffix("") / run.attempts[0].outputs["simulator"]).read_text()


def test_a_failed_launch_reports_its_first_cause(tmp_path):
    lines = ["sh: 1: xdg-user-dir: not found", "Fatal: no compatible Vulkan device", "Segmentation fault", "Exiting."]
    run = start(tmp_path, simulator=managed(tmp_path, "".join(f"echo '{line}'\n" for line in lines) + "exit 1"))
    assert (run.status, run.state.stopped.reason, run.attempts) == (1, "halted", [])
    assert run.state.stopped.detail.endswith("exited with status 1: Fatal: no compatible Vulkan device")


def test_an_external_simulator_that_goes_away_is_waited_for(tmp_path):
    gate = Gate(tmp_path, "5")
    with port_block() as port:
        external = {"kind": "external", "endpoints": [f"127.0.0.1:{port}"]}
        with (
            simulator(port=port) as first,
            running(tmp_path, simulator=external, routes={"only": ["2", "5"]}, agents=gate.agents) as run,
        ):
            gate.reached("5")
            first.process.kill()
            run.await_event("attempt_ended", outcome="infra_fault")
            until(lambda: any(wait.began.what == "launch" for wait in run.state.open_waits.values()))
            gate.open()
            with simulator(port=port) as second:
                assert run.finish() == 0, run.output
                assert second.process.poll() is None
    assert [attempt.outcome for attempt in run.attempts] == ["scored", "infra_fault", "scored"]


def test_an_absent_external_simulator_is_a_mistake_to_report(tmp_path):
    with port_block() as port:
        run = start(tmp_path, simulator={"kind": "external", "endpoints": [f"127.0.0.1:{port}"]})
    assert run.status == 2
    assert f"Nothing listens at 127.0.0.1:{port}" in run.output


def test_doctor_reports_every_problem_at_once(tmp_path):
    routes = tmp_path / "routes.xml"
    points = '<waypoints><position x="0" y="0" z="0"/><position x="9" y="0" z="0"/></waypoints>'
    routes.write_text(f'<routes><route id="7" town="Practise">{points}</route></routes>')
    config = write_config(
        tmp_path,
        routes={"file": routes, "only": None},
        agents={"lost": {"file": "nowhere.py"}},
        recovery={"notify": ["no-such-program"], "free_megabytes": 10**12},
    )
    done = loopd("doctor", config, cwd=tmp_path)
    assert done.returncode == 2
    for part in ("nowhere.py", "recovery.notify", "is full", "route '7' is on Practise", "Did you mean 'Practice'?"):
        assert part in done.stdout
    assert [file.name for file in (tmp_path / "logs").iterdir()] == ["doctor-camera.png"]


def test_doctor_passes_the_demo():
    done = loopd("doctor")
    assert (done.returncode, done.stdout.splitlines()[-1]) == (0, "Ready to start.")


def test_start_says_how_to_get_a_missing_client(tmp_path):
    bare = tmp_path / "python"
    bare.write_text(f'#!/bin/sh\nexec {sys.executable} -S "$@"\n')
    bare.chmod(0o755)
    run = start(tmp_path, runner={"python": bare})
    assert run.status == 2
    assert "pip install carla==0.9.16" in run.output
