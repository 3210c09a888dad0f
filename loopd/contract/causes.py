"""Every cause of an ending, with its outcome and the process to restart. docs/causes.md is made from this table."""

from __future__ import annotations

from dataclasses import dataclass

from loopd.contract.words import Outcome, Word

_SCORED = Outcome.SCORED, None
_AGENT = Outcome.AGENT_FAULT, "model"
_MODEL = Outcome.INFRA_FAULT, "model"
_SIMULATOR = Outcome.INFRA_FAULT, "simulator"
_OTHER = Outcome.INFRA_FAULT, None
_VOID = Outcome.VOID, None
_INTERRUPTED = Outcome.INTERRUPTED, None


class Cause(Word):
    outcome: Outcome
    restart: str | None
    """The process that must not reach the next attempt."""
    sentence: str

    def __new__(cls, word: str, effect: tuple[Outcome, str | None] = _OTHER, sentence: str = "") -> Cause:
        cause = str.__new__(cls, word)
        cause._value_, (cause.outcome, cause.restart), cause.sentence = word, effect, sentence
        return cause

    # fmt: off
    COMPLETED = "completed", _SCORED, "The car finished the route."
    DEVIATED = "deviated", _SCORED, "The car left the route."
    BLOCKED = "blocked", _SCORED, "The car stood for too long. `loopd why` says what held it."
    TIMED_OUT = "timed_out", _SCORED, "The route's game time ran out."
    TICK_LIMIT = "tick_limit", _SCORED, "The route reached the rule set's limit of ticks."
    FAILED = "failed", _SCORED, "The evaluator failed the route by a rule of its own, which the detail quotes."

    AGENT_ERROR = "agent_error", _AGENT, "The agent raised, or returned no valid control. Fix the place that the detail names."
    AGENT_TIMEOUT = "agent_timeout", _AGENT, "The agent took too long over a control. If it is only slow, raise `timeouts.tick`."
    AGENT_CRASHED = "agent_crashed", _AGENT, "The agent's process crashed or exited while it drove. Read its output."

    MODEL_LOST = "model_lost", _MODEL, "The connection to the model broke. Check the network to its host."
    MODEL_KILLED = "model_killed", _MODEL, "The model was killed from outside. Look for a shortage of memory."
    MODEL_EXITED = "model_exited", _MODEL, "The model's process ended before its first control. Read its output."
    LOAD_FAILED = "load_failed", _MODEL, "The agent raised while it was imported or set up. Fix the place that is named."
    LOAD_TIMEOUT = "load_timeout", _MODEL, "The agent did not get ready. If it is only slow, raise `timeouts.load`."
    STOPPED_OUTSIDE = "stopped_outside", _MODEL, "A process was paused from outside, as by SIGSTOP, a suspend or a debugger."
    NO_FIRST_CONTROL = "no_first_control", _MODEL, "The agent failed before its first control. Fix what the detail names."
    OUT_OF_MEMORY = "out_of_memory", _MODEL, "The agent ran out of memory. See what else uses its GPU or host."
    DISK_FULL = "disk_full", _MODEL, "A disk or a quota is full. Free some room."
    GPU_LOST = "gpu_lost", _MODEL, "The agent's GPU or its driver failed. Check `nvidia-smi`."
    FILE_SYSTEM_LOST = "file_system_lost", _MODEL, "A file system failed under the agent. Check its mount."
    NO_TERMINAL = "no_terminal", _MODEL, "The agent waited for a person, in a debugger or in `input()`. Remove that, or use `loopd debug`."
    ENDPOINT_FAILED = "endpoint_failed", _MODEL, "The server of the agent's model is down or busy, or refused a request. Check that server."

    SIMULATOR_DIED = "simulator_died", _SIMULATOR, "The simulator's process ended. Read its output."
    SIMULATOR_LOST = "simulator_lost", _SIMULATOR, "A call to the simulator failed. If it is only slow, raise `timeouts.simulator`."
    SIMULATION_CRASHED = "simulation_crashed", _SIMULATOR, "A scenario or criterion of the evaluator raised. Read `child.out`."
    EVALUATOR_FAILED = "evaluator_failed", _SIMULATOR, "The evaluator raised outside the drive. Check that it runs without loopd."
    SETUP_FAILED = "setup_failed", _SIMULATOR, "The route cannot be laid out on this simulator. Check its town and keypoints."
    CAMERA_BLIND = "camera_blind", _SIMULATOR, "The forward camera was black by day. Check the GPU, and the camera's place."
    PICTURE_MISSED = "picture_missed", _SIMULATOR, "A camera that skips frames lost its rhythm. The slot renders every frame from then on."
    FOREIGN_MANAGER = "foreign_manager", _SIMULATOR, "Another process holds the Traffic Manager's port. The slot takes other ports."
    OBSERVER_FAILED = "observer_failed", _SIMULATOR, "The observer of a `command` runner did not connect, or was killed."
    CHILD_FAILED = "child_failed", _SIMULATOR, "The route child crashed, or exited with an error. Read `child.out`."
    CHILD_HUNG = "child_hung", _SIMULATOR, "The route child overstayed a wait. `loopd why` shows where it stood."
    LOOPD_ERROR = "loopd_error", _SIMULATOR, "loopd itself failed during the attempt. The log has the traceback, in a note with the topic `bug`."

    CHILD_KILLED = "child_killed", _OTHER, "The route child was ended from outside."
    UNEXPLAINED = "unexplained", _OTHER, "The route child ended with no error and no result, and loopd does not know why. Read `child.out`."
    ROUTE_INTERRUPTED = "route_interrupted", _OTHER, "The record gives no reason for the route's early end. Read `child.out`."
    INVALID_SENSORS = "invalid_sensors", _OTHER, "The evaluator refused the agent's sensors. Change them, or `runner.track`."
    SENSOR_MISSING = "sensor_missing", _OTHER, "A condition changes a sensor that the agent lacks. Test that agent in a run without it."
    ATTEMPT_TIMEOUT = "attempt_timeout", _OTHER, "The attempt took longer than `timeouts.attempt`. Raise or remove it."
    CONNECT_TIMEOUT = "connect_timeout", _OTHER, "The model server did not dial. If it is only slow, raise `timeouts.connect`."
    MODEL_MISSED = "model_missed", _OTHER, "The executor gave up waiting for its model. Lengthen its window."
    NO_RESULT = "no_result", _OTHER, "The evaluator or executor left no record that can be read. An executor must write it to `{results}`."
    SERVE_UNREACHABLE = "serve_unreachable", _OTHER, "`loopd serve` cannot reach a slot on another host. Remove `by_hand`."
    ROUTES_CHANGED = "routes_changed", _OTHER, "The route or scenarios file changed during the run. Restore it."
    NOT_STARTED = "not_started", _OTHER, "A program cannot be run. Check its path and its working directory."
    NO_PORTS = "no_ports", _OTHER, "No block of ports is free. Widen `ports.first` and `ports.last`."
    LAUNCH_FAILED = "launch_failed", _OTHER, "The simulator ended, or failed its probe, at its launch. Try its command by hand."
    LAUNCH_TIMEOUT = "launch_timeout", _OTHER, "The simulator gave no frame. If it is only slow, raise `timeouts.launch`."
    PROBE_FAILED = "probe_failed", _OTHER, "The CARLA client crashed or hung. Check `runner.python`."
    BAD_RECORDING = "bad_recording", _OTHER, "A recording cannot be read. Record the route again."
    REPLAY_FAILED = "replay_failed", _OTHER, "The process that feeds a recording to the agent failed. Read `replay.out`."
    NOT_SUBMITTED = "not_submitted", _OTHER, "Slurm kept refusing a job. Check the `[cluster]` table and your quota."
    JOB_LOST = "job_lost", _OTHER, "A Slurm job ended or fell silent. Read its output in the run's `slurm` folder."

    FOREIGN = "foreign", _VOID, "The simulator applied a control that was not the model's. Find the other driver."
    SUSPECT = "suspect", _VOID, "There are signs that an autopilot drove. If they mislead, use `loopd accept`."
    REACHED = "reached", (Outcome.VOID, "model"), "The agent needs the simulator, or its evaluator hands it what a model server cannot take. It goes on in process."
    NOT_IN_PROCESS = "not_in_process", _VOID, "The agent needs the simulator, and does not import in `runner.python`. Set that key."
    MODEL_CHANGED = "model_changed", (Outcome.VOID, "model"), "A file of the agent, or the simulator's version, changed. Restore it, or use `loopd accept --changes`."
    SYNC_LOST = "sync_lost", _VOID, "The simulator left synchronous mode. Look for another client."
    OVERRIDE_FAILED = "override_failed", _VOID, "A key of `[runner]` has no effect on this evaluator. Remove it."
    EVALUATOR_CHANGED = "evaluator_changed", _VOID, "A file of the evaluator changed during the run. Restore the checkout."
    SCENARIOS_SKIPPED = "scenarios_skipped", _VOID, "The evaluator skipped a scenario of the route. Fix the reason that is quoted."

    DAEMON_STOPPED = "daemon_stopped", _INTERRUPTED, "The daemon was stopped. Resume the run."
    DAEMON_LOST = "daemon_lost", _INTERRUPTED, "The daemon was killed, or its host went down. Resume the run."
    TASK_SKIPPED = "task_skipped", _INTERRUPTED, "The user skipped the task. `loopd skip --undo` takes it up again."
    DISK_LOW = "disk_low", _INTERRUPTED, "The disk that holds the logs was nearly full. The run goes on when there is room."
    PREEMPTED = "preempted", _INTERRUPTED, "Slurm pre-empted, requeued or cancelled the job. Another takes its place."
    TIME_LIMIT = "time_limit", _INTERRUPTED, "The job reached its time limit. Another takes its place."
    OUTLASTED_JOB = "outlasted_job", _INTERRUPTED, "A whole job was too short for one attempt. Raise `cluster.time_limit`."
    JOB_DISMISSED = "job_dismissed", _INTERRUPTED, "The job was no longer needed."
    # fmt: on


@dataclass(frozen=True)
class Failure:
    """What one process saw go wrong. The judge decides whose fault it was."""

    cause: Cause
    detail: str = ""

    @property
    def is_a_quit(self) -> bool:
        """Whether a debugger was told to quit, or came to the end of its input."""
        return self.cause == Cause.NO_TERMINAL and "BdbQuit" in self.detail


STATUS_REASONS = {
    "Agent deviated from the route": Cause.DEVIATED,
    "Agent got blocked": Cause.BLOCKED,
    "Agent timed out": Cause.TIMED_OUT,
    "TickRuntime": Cause.TICK_LIMIT,
    "Agent crashed": Cause.AGENT_ERROR,
    "Agent couldn't be set up": Cause.LOAD_FAILED,
    "Agent's sensors were invalid": Cause.INVALID_SENSORS,
    "Simulation crashed": Cause.SIMULATION_CRASHED,
}
"""What an official record's status says after "Failed - "."""
