"""Runs on a practice simulator that behaves as CARLA's source says, where that is harder on loopd."""

from pathlib import Path

import pytest

from loopd.journal.trace import read_trace
from tests.slot.test_simulators import managed
from tests.support import LOOPD, client_python, loopd
from tests.support.evaluators import OBLIGING, copy_of_small, write_routes
from tests.support.runs import start, write_config

ONE_ROUTE = {"only": ["0"]}


def doctor(folder, env=None, **tables):
    done = loopd("doctor", write_config(folder, **tables), cwd=folder, env=env)
    return done.returncode, " ".join((done.stdout + done.stderr).split())


@pytest.fixture(scope="module")
def rough(tmp_path_factory):
    """A large map, with late controls, and an agent that shifts gears."""
    folder = tmp_path_factory.mktemp("rough")
    run = start(
        folder,
        simulator={"faults": ["large-map=15", "late-controls=50", "version=294096e"]},
        runner={"traffic": 8},
        routes=ONE_ROUTE,
        agents={"geared": {"file": Path(__file__).with_name("agents") / "geared.py"}},
        timeouts={"simulator": 10},
    )
    assert [attempt.outcome for attempt in run.attempts] == ["scored"], run.output
    header, ticks = read_trace(run.folder(run.attempts[0]))
    return run.attempts[0], header, list(ticks)


def test_gnss_is_corrected_on_a_large_map(rough):
    attempt, _, _ = rough
    assert [note.data["corrected"] for note in attempt.notes if note.topic == "gnss"] == [True]


def test_late_controls_are_counted_and_not_taken_for_the_delay_of_the_echo(rough):
    attempt, header, _ = rough
    assert (header.echo.delay, attempt.driver.verdict) == (1, "verified")
    assert attempt.driver.late > 10


def test_the_gear_that_the_model_chose_is_obeyed(rough):
    _, _, ticks = rough
    assert (ticks[8].applied.throttle, ticks[8].applied.manual_gear_shift, ticks[8].speed) == (1, True, 0)


def test_a_vehicle_that_was_dormant_gets_its_size_when_it_wakes(rough):
    _, _, ticks = rough
    sizes = [{other.id: other.half_length for other in tick.around.neighbours} for tick in ticks if tick.around]
    assert any(not size and sizes[-1].get(number) for number, size in sizes[0].items())


@pytest.mark.parametrize("version", ["0.9.15", pytest.param("0.10.0", marks=pytest.mark.long)])
@pytest.mark.long
def test_a_damaged_file_costs_one_attempt_and_is_not_in_the_users_cache(tmp_path, version):
    tables = {"simulator": {"faults": ["short-file"]}, "runner": {"traffic": 2, "python": client_python(version)}}
    run = start(tmp_path, env={"HOME": str(tmp_path)}, routes=ONE_ROUTE, **tables)
    assert [attempt.outcome for attempt in run.attempts] == ["infra_fault", "scored"], run.output
    assert not list(tmp_path.rglob("*.bin"))


def test_a_simulator_that_does_not_render_is_not_ready(tmp_path):
    status, said = doctor(tmp_path, simulator={"faults": ["no-render"]}, timeouts={"simulator": 2})
    assert status and "a camera gave no image in 2 s" in said


@pytest.mark.long
def test_a_simulator_need_not_render_if_the_config_says_so(tmp_path):
    assert doctor(tmp_path, simulator={"faults": ["no-render"], "renders": False})[0] == 0


@pytest.mark.parametrize(
    ("name", "words"),
    [("294096e", "they would crash each other"), pytest.param("1a2b3c4", "may be another", marks=pytest.mark.long)],
)
def test_a_server_of_another_release_that_is_named_after_a_commit_is_explained(tmp_path, name, words):
    simulator = {"version": "0.9.16", "faults": [f"version={name}"]}
    status, said = doctor(tmp_path, simulator=simulator, runner={"python": client_python("0.9.15")})
    assert status and name in said and words in said


@pytest.mark.long
def test_a_bind_error_moves_the_slot_and_a_later_crash_is_quoted_with_its_reason(tmp_path):
    script = f"""
        [ -e first ] || echo $1 > first
        if [ $1 = $(cat first) ]; then
            printf 'LowLevelFatalError [File:Unknown] [Line: 7] \\nbind: Address already in use\\n'; exit 139
        fi
        echo "error: harmless notice at start-up"
        exec {LOOPD[0]} sim --port $1 --fault crash@5 --fault-state fired
    """
    run = start(tmp_path, simulator=managed(tmp_path, script), routes=ONE_ROUTE)
    assert [attempt.outcome for attempt in run.attempts] == ["infra_fault", "scored"], run.output
    assert run.attempts[0].ended.detail.endswith("[Line: 803] The render thread was lost")
    assert len({leased.ports.rpc for leased in run.events("ports_leased")}) == 2


def test_doctor_refuses_gpus_that_cannot_reach_carla(tmp_path):
    status, said = doctor(tmp_path, simulator={"kind": "managed", "command": ["true", "{port}"], "gpus": [1]})
    assert status and "-graphicsadapter={gpu}" in said


def test_doctor_refuses_a_model_gpu_outside_the_visible_ones(tmp_path):
    status, said = doctor(tmp_path, env={"CUDA_VISIBLE_DEVICES": "2"}, simulator={"model_gpus": [2]})
    assert status and "no GPU 2 within CUDA_VISIBLE_DEVICES=2" in said


@pytest.mark.long
@pytest.mark.parametrize("kind", ["native", "evaluator"])
def test_a_slow_map_is_waited_for_and_its_damaged_file_is_replaced(tmp_path, kind):
    tables = {"runner": {"traffic": 2}, "routes": ONE_ROUTE}
    if kind == "evaluator":
        routes, agents = write_routes(tmp_path, {"quiet": ["Quiet"]}), {"a": {"file": OBLIGING}}
        tables = {"runner": copy_of_small(tmp_path), "routes": routes, "agents": agents}
    simulator = {"faults": ["slow-map=4", "short-file"]}
    run = start(tmp_path, env={"HOME": str(tmp_path)}, simulator=simulator, timeouts={"simulator": 3}, **tables)
    assert [attempt.outcome for attempt in run.attempts] == ["infra_fault", "scored"], run.output
    assert not (tmp_path / "carlaCache").exists()
