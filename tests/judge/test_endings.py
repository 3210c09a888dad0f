"""Every cause, with evidence that leads to it and the outcome that it must have. No process is started."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from loopd.contract.causes import STATUS_REASONS, Cause, Failure
from loopd.contract.words import Wait
from loopd.formats.results import read_results
from loopd.journal.values import DriverVerdict
from loopd.judge.endings import DROVE_ON, judge, stated_cause, to_restart
from loopd.judge.evidence import Evidence, Exit
from tests.support import real_data
from tests.support.results import record


def says(status):
    return {"record": record("1").model_copy(update={"status": status})}


def worker(cause, detail=""):
    return {"failure": Failure(Cause(cause), detail)}


def daemon(cause):
    return {"cut_short": Failure(Cause(cause))}


def model(status, **fields):
    return worker("model_lost") | {"model": Exit(status=status, **fields), "model_was_asked": True}


DONE, BLOCKED = says("Completed"), says("Failed - Agent got blocked")
IN_ITS_STEP = {"in_process": True, "last_wait": "tick", "waited_on": "model"}
SKIPPED = {"scenarios_skipped": [("Accident_1", "no lane")]}
NO_SPACE = "OSError: [Errno 28] No space left on device"

TABLE = [
    ("completed", "scored", DONE),
    ("completed", "scored", says("Perfect") | {"child": Exit(status=-6)}),
    ("completed", "scored", DONE | daemon("child_hung") | {"record_followed_signal": True}),
    ("completed", "scored", DONE | model(1) | {"ticks_without_model": DROVE_ON - 1}),
    ("deviated", "scored", says("Failed - Agent deviated from the route")),
    ("blocked", "scored", BLOCKED),
    ("blocked", "scored", BLOCKED | daemon("simulator_died") | worker("simulator_lost")),
    ("timed_out", "scored", says("Failed - Agent timed out")),
    ("tick_limit", "scored", says("Failed - TickRuntime")),
    ("failed", "scored", says("Failed - Agent left the fork's corridor")),
    ("agent_error", "agent_fault", worker("agent_error")),
    ("agent_error", "agent_fault", says("Failed - Agent crashed")),
    ("agent_timeout", "agent_fault", worker("agent_timeout")),
    ("agent_timeout", "agent_fault", daemon("child_hung") | IN_ITS_STEP),
    ("agent_crashed", "agent_fault", model(-11)),
    ("agent_crashed", "agent_fault", model(137)),
    ("agent_crashed", "agent_fault", model(139, may_be_wrapper=True)),
    ("agent_crashed", "agent_fault", DONE | model(0) | {"ticks_without_model": DROVE_ON}),
    ("agent_crashed", "agent_fault", IN_ITS_STEP | {"child": Exit(status=0)}),
    ("agent_error", "agent_fault", worker("agent_error", "RuntimeError: CUDA error: device-side assert triggered")),
    ("no_first_control", "infra_fault", worker("agent_error", "KeyError: 'rgb'") | {"before_first_tick": True}),
    ("no_first_control", "infra_fault", model(-11) | {"before_first_tick": True}),
    ("out_of_memory", "infra_fault", worker("agent_error", "RuntimeError: CUDA out of memory")),
    ("out_of_memory", "infra_fault", model(-6, last_words="what():  std::bad_alloc")),
    ("disk_full", "infra_fault", says("Failed - Agent crashed") | {"child": Exit(status=1, last_words=NO_SPACE)}),
    ("disk_full", "infra_fault", worker("agent_error", NO_SPACE)),
    ("no_terminal", "infra_fault", worker("agent_error", "BdbQuit (agent.py, line 3)")),
    ("endpoint_failed", "infra_fault", worker("agent_error", "RateLimitError: Error code: 429 (agent.py, line 3)")),
    ("gpu_lost", "infra_fault", worker("agent_error", "RuntimeError: CUDA error: uncorrectable ECC error encountered")),
    ("file_system_lost", "infra_fault", worker("agent_error", "OSError: [Errno 116] Stale file handle")),
    ("model_lost", "infra_fault", says("Failed - Agent crashed") | worker("model_lost")),
    ("model_killed", "infra_fault", model(-9)),
    ("model_killed", "infra_fault", model(137, may_be_wrapper=True)),
    ("model_killed", "infra_fault", model(None)),
    ("model_exited", "infra_fault", model(1) | {"model_was_asked": False}),
    ("load_failed", "infra_fault", says("Failed - Agent couldn't be set up")),
    ("invalid_sensors", "infra_fault", says("Failed - Agent's sensors were invalid")),
    ("simulation_crashed", "infra_fault", says("Failed - Simulation crashed")),
    ("route_interrupted", "infra_fault", says("Failed")),
    ("route_interrupted", "infra_fault", says("Started")),
    ("stopped_outside", "infra_fault", worker("agent_timeout") | {"paused": True}),
    ("stopped_outside", "infra_fault", daemon("child_hung") | IN_ITS_STEP | {"paused": True}),
    ("simulator_died", "infra_fault", worker("simulator_lost") | {"simulator_death": "it crashed"}),
    ("simulator_died", "infra_fault", worker("child_killed") | daemon("simulator_died")),
    ("simulator_died", "infra_fault", daemon("simulator_died") | {"driver": DriverVerdict(verdict="suspect")}),
    ("simulator_lost", "infra_fault", worker("agent_error", "while waiting for the simulator") | IN_ITS_STEP),
    ("child_failed", "infra_fault", {"child": Exit(status=-11)}),
    ("child_hung", "infra_fault", BLOCKED | daemon("child_hung") | {"record_followed_signal": True}),
    ("child_killed", "infra_fault", IN_ITS_STEP | {"child": Exit(status=-9)}),
    ("unexplained", "infra_fault", {"child": Exit(status=0)}),
    ("no_result", "infra_fault", {"child": Exit(status=0), "unreadable_record": "it has no scores"}),
    ("child_killed", "infra_fault", {"child": Exit(status=-9), "unreadable_record": "it is torn"}),
    ("foreign", "void", DONE | {"driver": DriverVerdict(verdict="foreign")}),
    ("suspect", "void", worker("agent_error") | {"driver": DriverVerdict(verdict="suspect")}),
    ("reached", "void", says("Failed - Agent crashed") | worker("reached")),
    ("not_in_process", "void", worker("load_failed", "ModuleNotFoundError: torch") | {"outside_own_python": True}),
    ("not_in_process", "void", worker("agent_error", "ImportError: libcuda") | {"outside_own_python": True}),
    ("agent_error", "agent_fault", worker("agent_error", "ValueError") | {"outside_own_python": True}),
    ("model_changed", "void", daemon("model_changed")),
    ("sync_lost", "void", DONE | worker("sync_lost")),
    ("override_failed", "void", worker("override_failed")),
    ("evaluator_changed", "void", DONE | {"changed_evaluator_files": ["srunner/x.py"]}),
    ("scenarios_skipped", "void", DONE | SKIPPED),
]
# These are reported by the one process that can know, and stand as they are.
for word in (
    "load_timeout",
    "evaluator_failed",
    "setup_failed",
    "camera_blind",
    "picture_missed",
    "sensor_missing",
    "foreign_manager",
    "model_missed",
    "no_result",
):
    TABLE.append((word, "infra_fault", worker(word)))
for word in (
    "observer_failed", "attempt_timeout", "connect_timeout", "serve_unreachable", "routes_changed",
    "not_started", "no_ports", "launch_failed", "launch_timeout", "probe_failed", "bad_recording", "replay_failed",
    "not_submitted", "job_lost", "loopd_error",
):  # fmt: skip
    TABLE.append((word, "infra_fault", daemon(word)))
for word in (
    "daemon_stopped", "daemon_lost", "task_skipped", "disk_low", "preempted", "time_limit", "outlasted_job",
    "job_dismissed",
):  # fmt: skip
    TABLE.append((word, "interrupted", daemon(word)))


@pytest.mark.parametrize(("cause", "outcome", "evidence"), TABLE, ids=[row[0] for row in TABLE])
def test_the_ending(cause, outcome, evidence):
    ending = judge(Evidence(**evidence))
    assert (ending.cause, ending.cause.outcome) == (cause, outcome)


def test_the_table_has_every_cause():
    assert {row[0] for row in TABLE} == set(Cause)


@pytest.mark.parametrize(
    ("evidence", "restart"),
    [
        (DONE, set()),
        (DONE | daemon("simulator_died"), {"simulator"}),
        (daemon("child_hung") | {"waited_on": "model"}, {"model"}),
        (daemon("child_hung") | {"waited_on": "simulator"}, {"simulator"}),
        (worker("agent_error") | {"driver": DriverVerdict(verdict="foreign")}, {"model"}),
    ],
)
def test_what_is_restarted(evidence, restart):
    assert to_restart(Evidence(**evidence)) == restart


def test_the_record_of_an_agents_fault_says_so():
    assert judge(Evidence(**says("Failed") | worker("agent_error"))).record.status == "Failed - Agent crashed"


def test_published_records_are_all_understood():
    files = [read_results(path).records for path in (real_data() / "results/tfv6_per_route").rglob("*.json")]
    causes = {stated_cause(each) for records in files for each in records}
    assert "completed" in causes and not causes & {"route_interrupted", "failed"}


FAILURES = st.none() | st.builds(Failure, st.sampled_from(Cause), st.text(max_size=3))
EXITS = st.none() | st.builds(Exit, status=st.none() | st.integers(-64, 255), may_be_wrapper=st.booleans())
BY_THE_RULES = ["Completed", "Failed - Agent got blocked", "Failed - TickRuntime", "Failed - A fork's rule"]
STATUSES = ["Failed", "Started", "", *BY_THE_RULES, *(f"Failed - {reason}" for reason in STATUS_REASONS)]
ANY = {
    "record": st.none() | st.sampled_from([says(status)["record"] for status in STATUSES]),
    "failure": FAILURES,
    "cut_short": FAILURES,
    "child": EXITS,
    "model": EXITS,
    "simulator_death": st.text(max_size=1),
    "last_wait": st.sampled_from(Wait),
    "ticks_without_model": st.integers(0, 2 * DROVE_ON),
    "driver": st.builds(DriverVerdict, verdict=st.sampled_from(["verified", "foreign", "suspect", "unverified"])),
    "scenarios_skipped": st.lists(st.just(("Accident_1", "no lane")), max_size=2),
    **dict.fromkeys(
        ("record_followed_signal", "paused", "in_process", "model_was_asked", "before_first_tick"), st.booleans()
    ),
}


@given(st.builds(Evidence, **ANY))
def test_any_evidence_has_an_ending_that_survives_saving(evidence):
    assert judge(evidence) == judge(Evidence.model_validate_json(evidence.model_dump_json()))


@given(st.builds(Evidence, **ANY), st.sampled_from(BY_THE_RULES))
def test_a_record_that_the_rules_ended_is_never_retried_for_being_bad(evidence, status):
    whole = {"record_followed_signal": False, "ticks_without_model": 0}
    good, bad = (judge(evidence.model_copy(update=whole | ended)).cause.outcome for ended in (DONE, says(status)))
    assert bad == good and bad in ("scored", "void")
