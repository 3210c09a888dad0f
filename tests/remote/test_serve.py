"""`loopd serve`. Every caller here dials only the port of the run that its test started, on loopback."""

import os
import random
import signal
import socket
import subprocess
from contextlib import ExitStack, contextmanager, suppress
from types import SimpleNamespace

import psutil
import pytest

from loopd.contract import wire
from loopd.remote.link import NONCE_BYTES, PROTOCOL
from loopd.slot.model.rendezvous import MAX_CALLERS
from tests.support import LOOPD, ROOT, client_python, loopd, until
from tests.support.fates import Fates
from tests.support.gate import Gate
from tests.support.runs import running, write_config

SHIFT = 90
SHIFTED_CLOCKS = f"""
import time
for name in ("time", "monotonic"):
    setattr(time, name, lambda read=getattr(time, name): read() + {SHIFT})
"""


@contextmanager
def serving(config, *options, env=None, inside=()):
    output = config.with_name(f"serve{len(list(config.parent.glob('serve*.out')))}.out")
    command = [*inside, *LOOPD, "serve", config, "--logs", config.parent / "logs", *options]
    with (
        output.open("w") as file,
        subprocess.Popen(command, stdout=file, stderr=file, env=os.environ | (env or {})) as process,
    ):
        process.said = output.read_text
        try:
            until(lambda: "Waiting for" in process.said() or process.poll() is not None)
            yield process
        finally:
            process.terminate()


@contextmanager
def reserved_port():
    """Bound and not listening, so that the daemon can have it and no other test is given it."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()


def call_until_hung_up(address, data):
    with socket.create_connection(address, timeout=60) as caller, suppress(ConnectionResetError):
        caller.sendall(data)
        caller.makefile("rb").read()


def hello(token):
    return wire.encode_hello(wire.Hello(wire.VERSION, "gated", 1, 0.0, token))


@pytest.fixture(scope="module")
def tcp(tmp_path_factory):
    """The server starts first, with its clocks ahead. Strangers call while it is in the middle of a route."""
    here, there = tmp_path_factory.mktemp("daemon"), tmp_path_factory.mktemp("host")
    (there / "sitecustomize.py").write_text(SHIFTED_CLOCKS)
    gate, token_file = Gate(here, "0"), here / "logs/run1/token"
    with reserved_port() as address, ExitStack() as stack:
        endpoint, config = "{}:{}".format(*address), write_config(there, agents=gate.agents)
        options = ("--connect", endpoint, "--token-file", token_file)
        server = stack.enter_context(serving(config, *options, env={"PYTHONPATH": str(there)}))
        run = stack.enter_context(running(here, agents={"gated": {"by_hand": True}}, serve={"listen": endpoint}))
        gate.reached("0")
        token = token_file.read_text().strip()
        family = [psutil.Process(process.pid) for process in (server, run.process)]
        commands = [one.cmdline() for parent in family for one in (parent, *parent.children(recursive=True))]
        calls = {
            "not this version of loopd": b"GET / HTTP/1.1\r\nHost: x\r\n\r\n",
            "protocol version 2, not 1": wire.HEADER.pack(wire.MAGIC, 2, 1, 0, 0, 0),
            "over the limit": wire.HEADER.pack(wire.MAGIC, 1, 1, 0, 2**31, 0),
            "not valid JSON": wire.HEADER.pack(wire.MAGIC, 1, 1, 0, 99, 0) + random.Random(0).randbytes(99),
            "does not have the same token": PROTOCOL + bytes(2 * NONCE_BYTES),
            "has no ticket": hello(token),
            "no ticket from this daemon": hello(None),
        }
        for data in calls.values():
            call_until_hung_up(address, data)
        refused = loopd("serve", config, "--connect", endpoint, cwd=there, env={"LOOPD_TOKEN": "y" * 20})
        other = write_config(tmp_path_factory.mktemp("other"), agents={"gated": {}})
        impostor = loopd("serve", other, *options, cwd=there)
        retuned = write_config(other.parent, agents={"gated": gate.agents["gated"] | {"config": "other.pth"}})
        reconfigured = loopd("serve", retuned, *options, cwd=there)
        misnamed = loopd("serve", write_config(other.parent, agents={"gate": {}}), *options, cwd=there)
        for _ in range(3 * MAX_CALLERS):  # These stay silent until the run's end.
            stack.enter_context(socket.create_connection(address))
        gate.open()
        run.finish()
        server.wait(60)
    refusals = {"causes": list(calls), "misnamed": misnamed, "refused": refused, "impostor": impostor}
    return SimpleNamespace(
        run=run, server=server, token=token, commands=commands, reconfigured=reconfigured, **refusals
    )


def test_it_drives_two_routes_over_tcp_and_leaves_with_the_run(tcp):
    assert (tcp.run.status, tcp.server.returncode) == (0, 0), tcp.run.output + tcp.server.said()
    assert [(attempt.outcome, attempt.driver.verdict) for attempt in tcp.run.attempts] == [("scored", "verified")] * 2
    assert tcp.server.said().count("Started a model server") == 2
    assert not tcp.run.events("process_started", role="model")


def test_its_waits_line_up_with_the_daemons(tcp):
    clock = max(tcp.run.events("note", topic="clock"), key=lambda note: note.data["error"])
    slack = clock.data["error"] + 0.01
    assert abs(clock.data["offset"] - SHIFT) <= slack
    for attempt in tcp.run.attempts:
        waits = {wait.began.what: wait for wait in tcp.run.waits(attempt)}
        load, constructor = waits["load"], waits["constructor"]
        assert (load.began.source, constructor.began.source) == ("child", "model")
        assert load.began.utc - slack <= constructor.began.utc <= constructor.ended.utc <= load.ended.utc + slack
    assert max(event.utc for event in tcp.run.events()) <= tcp.run.state.stopped.utc + slack
    assert loopd("timeline", tcp.run.log).stdout.endswith("Nothing went wrong.\n")


def test_refusals_are_explained_and_cannot_fill_the_log(tcp):
    assert tcp.refused.returncode == 2 and "does not have the same token" in tcp.refused.stderr
    assert tcp.impostor.returncode == 2 and "differs from the file of gated in this run" in tcp.impostor.stderr
    assert tcp.reconfigured.returncode == 2 and "its config differs" in tcp.reconfigured.stderr
    assert tcp.misnamed.returncode == 2 and "no agent 'gate' with by_hand" in tcp.misnamed.stderr
    refusals = tcp.run.events("note", topic="refused")
    assert [cause for cause, note in zip(tcp.causes, refusals, strict=False) if cause not in note.text] == []
    assert len(tcp.causes) < len(refusals) < 25 and {note.attempt for note in refusals} == {None}


def test_a_listener_without_the_token_learns_nothing_and_is_not_obeyed(tmp_path):
    token = "s" * 32
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(60)
        endpoint = "{}:{}".format(*listener.getsockname())
        with (
            serving(write_config(tmp_path), "--connect", endpoint, env={"LOOPD_TOKEN": token}) as server,
            listener.accept()[0] as caller,
        ):
            caller.sendall(PROTOCOL + bytes(2 * NONCE_BYTES) + b'{"message": "request", "do": "start"}\n')
            heard = caller.makefile("rb").read()
            assert server.wait(60) == 2
    assert token.encode() not in heard and len(heard) == len(PROTOCOL) + 2 * NONCE_BYTES
    assert "does not have the same token" in server.said() and "Started" not in server.said()


def test_the_token_is_in_its_file_alone(tcp):
    logs = tcp.run.log.parent
    holders = [path for path in logs.rglob("*") if path.is_file() and tcp.token.encode() in path.read_bytes()]
    assert holders == [logs / "run1/token"] and holders[0].stat().st_mode & 0o777 == 0o600
    assert len(tcp.commands) > 5 and tcp.token not in str(tcp.commands) + tcp.server.said()


def test_started_late_on_this_host_it_outlives_a_crash_and_its_own_death_is_not_the_agents(tmp_path):
    fates = Fates(tmp_path, "segfault", "wait")
    with running(tmp_path, agents={"doomed": fates.agent | {"by_hand": True}}, routes=fates.routes) as run:
        run.await_event("note", topic="serve", level="warning")
        assert not psutil.Process(run.process.pid).net_connections("tcp")
        with serving(tmp_path / "config.toml") as first:
            fates.await_victim()
            first.kill()
        with serving(tmp_path / "config.toml", "--run", "run1") as second:
            assert (run.finish(), second.wait(60)) == (0, 0)
    endings = [(attempt.outcome, attempt.ended.cause) for attempt in run.attempts]
    assert endings == [("agent_fault", "agent_crashed"), ("infra_fault", "model_killed"), ("scored", "completed")]


@pytest.mark.long
def test_a_stopped_server_and_a_silent_host_are_not_the_agents_fault_but_a_hang_is(tmp_path):
    fates = Fates(tmp_path, "wait", "wait", "wait")
    limits = {"timeouts": {"tick": 5, "kill": 1}, "recovery": {"attempts": 1}}
    with (
        running(tmp_path, agents={"doomed": fates.agent | {"by_hand": True}}, routes=fates.routes, **limits) as run,
        serving(tmp_path / "config.toml") as server,
    ):
        fates.strike(signal.SIGSTOP)
        fates.await_victim()
        fates.await_victim()
        server.send_signal(signal.SIGSTOP)
        run.finish()
        server.send_signal(signal.SIGCONT)
    assert [attempt.ended.cause for attempt in run.attempts] == ["stopped_outside", "agent_timeout", "stopped_outside"]
    assert "doomed.py" in run.attempts[1].hangs[0].processes[0].stacks


@pytest.mark.long
def test_it_waits_for_a_killed_daemon_to_resume(tmp_path):
    gate = Gate(tmp_path, "1")
    tables = {"agents": {"gated": gate.agents["gated"] | {"by_hand": True}}}
    with serving(write_config(tmp_path, **tables)) as server:
        with running(tmp_path, **tables) as run:
            gate.reached("1")
            run.process.kill()
        gate.open()
        with running(tmp_path, **tables) as run:
            assert (run.finish(), server.wait(60)) == (0, 0)
    assert "Waiting for the run to resume" in server.said()


@pytest.mark.long
def test_a_leak_is_found_by_the_served_configs_keep(tmp_path):
    leaky = {"file": ROOT / "configs/drills/agents/leaky.py"}
    (there := tmp_path / "there").mkdir()
    config = write_config(there, agents={"leaky": leaky | {"keep": ["Network"]}})
    with (
        running(tmp_path, agents={"leaky": {"by_hand": True}}) as run,
        serving(config, "--run", str(run.log)),
    ):
        run.finish()
    assert [attempt.outcome for attempt in run.attempts] == ["scored", "void", "scored"]


@pytest.mark.long
def test_on_a_host_without_the_runs_folder_the_agent_gets_one_there(tmp_path):
    hidden = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', tmp_path / "here"]
    for name in ("here", "there"):
        (tmp_path / name).mkdir()
    if subprocess.run([*hidden, "true"]).returncode:
        pytest.skip("a mount namespace cannot be made here")
    follower = {
        "file": "loopd:route_follower",
        "python": client_python("0.9.15"),
        "env": {"SAVE_PATH": "{folder}/saved"},
    }
    config = write_config(tmp_path / "there", agents={"follower": follower})
    with reserved_port() as address, pytest.MonkeyPatch.context() as patch:
        patch.setenv("LOOPD_TOKEN", "z" * 16)
        endpoint = "{}:{}".format(*address)
        with (
            running(tmp_path / "here", agents={"follower": {"by_hand": True}}, serve={"listen": endpoint}) as run,
            serving(config, "--connect", endpoint, inside=hidden),
        ):
            assert run.finish() == 0
    assert len(list(tmp_path.glob("there/logs/served/*/000*/saved"))) == 2 and not list(tmp_path.glob("here/**/saved"))


def test_the_bundled_agent_is_never_served_in_place_of_one_that_is_elsewhere(tmp_path):
    done = loopd("serve", write_config(tmp_path, agents={"simlingo": {"by_hand": True}}), cwd=tmp_path)
    assert done.returncode == 2 and "agents.simlingo names no file" in done.stderr


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--connect", "127.0.0.1"], "is not a host and a port"),
        (["--token-file", "token"], "--connect and --token-file"),
        (["--agent", "folower"], "Did you mean 'follower'?"),
    ],
)
def test_bad_usage_is_named(tmp_path, options, cause):
    done = loopd("serve", write_config(tmp_path), *options, cwd=tmp_path)
    assert done.returncode == 2 and cause in done.stderr


def test_it_gives_up_when_no_daemon_comes(tmp_path):
    config = write_config(tmp_path, timeouts={"connect": 0.1, "load": 0.1})
    done = loopd("serve", config, cwd=tmp_path)
    assert done.returncode == 1 and "timeouts.redial = 0.4 s" in done.stdout and "is not live" in done.stdout
