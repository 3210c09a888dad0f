"""Every cause of an ending, with its outcome and the process to restart. docs/reference/causes.md is made from this table."""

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
    """The process that must be restarted before the next attempt."""
    sentence: str

    def __new__(cls, word: str, effect: tuple[Outcome, str | None] = _OTHER, sentence: str = "") -> Cause:
        cause = str.__new__(cls, word)
        cause._value_, (cause.outcome, cause.restart), cause.sentence = word, effect, sentence
        return cause

    # fmt: off
    COMPLETED = "completed", _SCORED, "The car finished the route."
    DEVIATED = "deviated", _SCORED, "The car left the route."
    BLOCKED = "blocked", _SCORED, "The car stood still for too long. `loopd why` says what blocked it."
    TIMED_OUT = "timed_out", _SCORED, "The route's game time ran out."
    TICK_LIMIT = "tick_limit", _SCORED, "The route reached the largest number of ticks that the rule set allows."
    FAILED = "failed", _SCORED, "The evaluator failed the route by a rule of its own. The detail quotes the evaluator's status."

    AGENT_ERROR = "agent_error", _AGENT, "The agent raised an exception, or returned no valid control. Fix the code that the detail names."
    AGENT_TIMEOUT = "agent_timeout", _AGENT, "The agent took too long to return a control. If it is only slow, increase `timeouts.tick`."
    AGENT_CRASHED = "agent_crashed", _AGENT, "The agent's process crashed or exited while it drove. Read its output."

    MODEL_LOST = "model_lost", _MODEL, "The connection to the model broke. Check the network connection to the model's host."
    MODEL_KILLED = "model_killed", _MODEL, "The model's process was killed from outside. Check whether the host ran out of memory."
    MODEL_EXITED = "model_exited", _MODEL, "The model's process ended before its first control. Read its output."
    LOAD_FAILED = "load_failed", _MODEL, "The agent raised an exception while it was imported or set up. Fix its code, a path in its `config` (write absolute paths), or a package that its `python` lacks. Check it with `loopd doctor CONFIG --load`."
    LOAD_TIMEOUT = "load_timeout", _MODEL, "The agent did not get ready in time. If it is only slow, increase `timeouts.load`."
    STOPPED_OUTSIDE = "stopped_outside", _MODEL, "A wait timed out because a process was paused from outside, for example by SIGSTOP, a suspend or a debugger."
    NO_FIRST_CONTROL = "no_first_control", _MODEL, "The agent failed before it returned its first control. Fix the problem that the detail names."
    OUT_OF_MEMORY = "out_of_memory", _MODEL, "The agent ran out of memory. Check what else uses its GPU or its host's memory."
    DISK_FULL = "disk_full", _MODEL, "A disk is full, or a quota is used up. Free some disk space."
    GPU_LOST = "gpu_lost", _MODEL, "The agent's GPU or its driver failed. Check `nvidia-smi`."
    FILE_SYSTEM_LOST = "file_system_lost", _MODEL, "A file system that the agent uses failed. Check that it is still mounted."
    NO_TERMINAL = "no_terminal", _MODEL, "The agent waited for keyboard input, in a debugger or in `input()`. Remove that call, or use `loopd debug`."
    ENDPOINT_FAILED = "endpoint_failed", _MODEL, "The server that the agent queries for its model is down or busy, or refused a request. Check that server."

    SIMULATOR_DIED = "simulator_died", _SIMULATOR, "The simulator's process ended. Read its output."
    SIMULATOR_LOST = "simulator_lost", _SIMULATOR, "A call to the simulator failed. If the simulator is only slow, increase `timeouts.simulator`."
    SIMULATION_CRASHED = "simulation_crashed", _SIMULATOR, "One of the evaluator's scenarios or criteria raised an exception. Read `child.out`."
    EVALUATOR_FAILED = "evaluator_failed", _SIMULATOR, "The evaluator raised an exception before or after the drive. Check that it runs without loopd."
    SETUP_FAILED = "setup_failed", _SIMULATOR, "The route could not be set up on this simulator. Check the route's town and keypoints."
    CAMERA_BLIND = "camera_blind", _SIMULATOR, "The forward camera's image was black in daylight. Check the GPU, and the camera's position."
    PICTURE_MISSED = "picture_missed", _SIMULATOR, "A camera that was set to skip frames did not deliver an image on the expected tick. From then on, the slot renders every frame."
    FOREIGN_MANAGER = "foreign_manager", _SIMULATOR, "Another process uses the Traffic Manager's port. The slot moves to other ports."
    OBSERVER_FAILED = "observer_failed", _SIMULATOR, "Under the `command` runner, loopd's process that observes the simulator did not connect, or was killed."
    CHILD_FAILED = "child_failed", _SIMULATOR, "The route process crashed, or exited with an error. Read `child.out`."
    CHILD_HUNG = "child_hung", _SIMULATOR, "A step of the route process took longer than its timeout. `loopd why` shows where the process was stuck."
    LOOPD_ERROR = "loopd_error", _SIMULATOR, "loopd itself failed during the attempt. The log has the traceback, in a note with the topic `bug`."

    CHILD_KILLED = "child_killed", _OTHER, "The route process was killed from outside."
    UNEXPLAINED = "unexplained", _OTHER, "The route process ended with no error and no result, and loopd does not know why. Read `child.out`."
    ROUTE_INTERRUPTED = "route_interrupted", _OTHER, "The route ended early, and its record gives no reason. Read `child.out`."
    INVALID_SENSORS = "invalid_sensors", _OTHER, "The evaluator refused the agent's sensors. Change the sensors, or change `runner.track`."
    SENSOR_MISSING = "sensor_missing", _OTHER, "A condition changes a sensor that the agent does not have. Test that agent in a run without the condition."
    ATTEMPT_TIMEOUT = "attempt_timeout", _OTHER, "The attempt took longer than `timeouts.attempt`. Increase or remove that timeout."
    CONNECT_TIMEOUT = "connect_timeout", _OTHER, "The model server did not connect in time. If it is only slow, increase `timeouts.connect`."
    MODEL_MISSED = "model_missed", _OTHER, "Your executor timed out while it waited for its model. Increase the timeout in your executor."
    NO_RESULT = "no_result", _OTHER, "The evaluator or executor wrote no readable result. An executor must write its result to `{results}`."
    SERVE_UNREACHABLE = "serve_unreachable", _OTHER, "`loopd serve` cannot connect to a slot on another host. Remove `by_hand`."
    ROUTES_CHANGED = "routes_changed", _OTHER, "The route file or the scenarios file changed during the run. Restore the file."
    NOT_STARTED = "not_started", _OTHER, "A program could not be started. Check its path and its working directory."
    NO_PORTS = "no_ports", _OTHER, "No block of ports is free. Widen the range from `ports.first` to `ports.last`."
    LAUNCH_FAILED = "launch_failed", _OTHER, "The simulator exited, or failed the simulator check, when it was launched. Try its command by hand."
    LAUNCH_TIMEOUT = "launch_timeout", _OTHER, "The simulator did not deliver its first frame in time. If it is only slow, increase `timeouts.launch`."
    PROBE_FAILED = "probe_failed", _OTHER, "The CARLA client crashed or hung. Check `runner.python`."
    BAD_RECORDING = "bad_recording", _OTHER, "A recording cannot be read. Record the route again."
    REPLAY_FAILED = "replay_failed", _OTHER, "The process that replays a recording to the agent failed. Read `replay.out`."
    NOT_SUBMITTED = "not_submitted", _OTHER, "Slurm kept refusing a job. Check the `[cluster]` table and your quota."
    JOB_LOST = "job_lost", _OTHER, "A Slurm job ended, or stopped responding. Read its output in the run's `slurm` folder."

    FOREIGN = "foreign", _VOID, "The simulator applied a control that did not come from the model. Find out what else controls the car."
    SUSPECT = "suspect", _VOID, "There are signs that an autopilot drove. If you know that the model drove, use `loopd accept`."
    REACHED = "reached", (Outcome.VOID, "model"), "The agent tried to use the simulator, or its evaluator gave it an object that cannot be sent to a model server. From then on, loopd runs the agent in process."
    NOT_IN_PROCESS = "not_in_process", _VOID, "The agent needs the simulator, so it must run in process, but `runner.python` cannot import it. Set that key to an interpreter that can."
    MODEL_CHANGED = "model_changed", (Outcome.VOID, "model"), "One of the agent's files, or the simulator's version, changed during the run. Undo the change, or use `loopd accept --changes`."
    SYNC_LOST = "sync_lost", _VOID, "The simulator left synchronous mode. Check whether another client is connected to it."
    OVERRIDE_FAILED = "override_failed", _VOID, "A key of `[runner]` has no effect on this evaluator. Remove the key."
    EVALUATOR_CHANGED = "evaluator_changed", _VOID, "A file of the evaluator changed during the run. Restore the checkout."
    SCENARIOS_SKIPPED = "scenarios_skipped", _VOID, "The evaluator did not build one of the route's scenarios. Fix the problem that the detail quotes."

    DAEMON_STOPPED = "daemon_stopped", _INTERRUPTED, "The daemon was stopped. Resume the run."
    DAEMON_LOST = "daemon_lost", _INTERRUPTED, "The daemon was killed, or its host went down. Resume the run."
    TASK_SKIPPED = "task_skipped", _INTERRUPTED, "You skipped the task. To drive it after all, use `loopd skip --undo`."
    DISK_LOW = "disk_low", _INTERRUPTED, "The disk that holds the logs was nearly full. The run continues when there is enough free space."
    PREEMPTED = "preempted", _INTERRUPTED, "Slurm pre-empted, requeued or cancelled the job. Another job takes its place."
    TIME_LIMIT = "time_limit", _INTERRUPTED, "The Slurm job reached its time limit. Another job takes its place."
    OUTLASTED_JOB = "outlasted_job", _INTERRUPTED, "One attempt took longer than a whole Slurm job. Increase `cluster.time_limit`."
    JOB_DISMISSED = "job_dismissed", _INTERRUPTED, "The Slurm job was no longer needed."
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
