"""Opening a run: a new log, or an old one whose plan has not changed or has only grown."""

import os
import re
import resource
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from loopd import __version__, bundled
from loopd.config.options import NO_OPTIONS, RunOptions
from loopd.config.plan import Plan, load_plan
from loopd.daemon.opening.changed_agents import refuse_changed_agents
from loopd.daemon.opening.extend import check_unchanged, extension, plan_differences, to_drive, without_new_checkpoints
from loopd.daemon.opening.run_settings import store_settings, stored_options
from loopd.errors import InputError, Problem, RefusedRun, check_utf8
from loopd.journal.events import PlanExtended, RaceCalledOff, RaceStarted, RunStarted
from loopd.journal.facts import Depth
from loopd.journal.masking import masked
from loopd.journal.reader import LogReader, log_path, run_folder
from loopd.journal.state import RunState
from loopd.journal.values import PlannedRoute
from loopd.journal.writer import encode, lock_log
from loopd.preflight import checks, condition_checks
from loopd.slot.runners import Runner, runner_for

DEMO = bundled.CONFIGS / "demo.toml"

_NAME = re.compile(r"[^./\s\0][^/\0]{0,99}")
_HEADER_START = b'{"event":"run_started"'
OF_THE_DAEMON = 32
OF_A_SLOT = 32


@dataclass(frozen=True)
class OpenRun:
    log: Path
    descriptor: int
    """Holds the log's lock."""
    runner: Runner
    state: RunState
    warnings: list[Problem]
    extension: PlanExtended | None = None
    race: RaceStarted | RaceCalledOff | None = None
    """The daemon logs `extension` and `race` when it starts."""


def open_run(
    config: Path | None, name: str | None, logs: Path, options: RunOptions = NO_OPTIONS, *, extend: bool = False
) -> OpenRun:
    """If no config is given, an existing run resumes with its own config, and a new run uses the demo."""
    if name is not None and not _NAME.fullmatch(name):
        raise InputError(
            f"{name!r} is not a valid run name. Use a plain name, such as run42, and --logs for its folder."
        )
    check_utf8(logs.absolute() / (name or ""))
    if name and os.path.exists(log := log_path(name, logs)):
        descriptor = lock_log(log)
        return _resume(log, descriptor, config, options, extend)
    return new_run(load_plan(config or DEMO, None, options), name, logs)


def new_run(plan: Plan, name: str | None, logs: Path) -> OpenRun:
    runner, warnings = checked_runner(plan, logs)
    log, descriptor = (log := log_path(name, logs), lock_log(log)) if name else _next_log(logs)
    return _begin(log, descriptor, runner, warnings)


def plan_to_go_on(log: Path, state: RunState, config: Path, options: RunOptions, *, extending: bool) -> Plan:
    """Load the plan for a resume or an extension, with the command-line options that the run has stored."""
    if extending and options.routes:
        options = options.model_copy(update={"routes": [*state.routes, *options.routes]})
    earlier = state.header.config.get("agents") if state.attempts or extending else None
    return load_plan(config, earlier, stored_options(run_folder(log)).then(options))


def checked_runner(
    plan: Plan, logs: Path, state: RunState | None = None, *, extending: bool = False, is_live: bool = False
) -> tuple[Runner, list[Problem]]:
    """`state` is given for a resume or an extension. Agents that have already driven are not checked again."""
    runner = runner_for(plan)
    proven = set[str]()
    if state and state.attempts:
        pinned = {name for name in state.header.agents if state.baselines[name].code}
        proven = pinned | ({*state.header.agents} - to_drive(state, runner, extending=extending))
    problems = checks.problems(runner, logs, state.routes if state and state.attempts else (), proven)
    if shortage := raise_file_limit(runner.plan.config.slot_count, runner.plan.config.simulator.most_slots):
        problems.append(Problem(shortage))
    may_load = not (is_live or plan.is_debugged)  # A live run's GPUs have no free memory for another model.
    if may_load and all(problem.warning for problem in problems):
        driven = {name for name in state.header.agents if state.scores[name]} if state else set()
        problems += dict.fromkeys(condition_checks.sensor_problems(runner, driven))
    if not all(problem.warning for problem in problems):
        raise RefusedRun(plan.path, problems)
    return runner, problems


def _next_log(logs: Path) -> tuple[Path, int]:
    taken = (int(match[1]) for path in logs.glob("run*") if (match := re.fullmatch(r"run(\d+)(\.log)?", path.name)))
    number = max(taken, default=0) + 1
    try:
        return logs / f"run{number}.log", lock_log(logs / f"run{number}.log", new=True)
    except FileExistsError:  # Another daemon started at the same moment.
        return _next_log(logs)


def _resume(log: Path, descriptor: int, config: Path | None, options: RunOptions, extend: bool) -> OpenRun:
    if _is_cut_in_header(log):
        return _begin(log, descriptor, *checked_runner(load_plan(config or DEMO, None, options), log.parent))
    reader = LogReader(log)
    state = reader.fold(Depth.BRIEF)
    plan = plan_to_go_on(log, state, config or Path(state.config_path or DEMO), options, extending=extend)
    runner, warnings = checked_runner(plan, log.parent, state, extending=extend)
    added = None
    if state.attempts:
        refuse_changed_agents(log, state, runner, to_drive(state, runner, extending=extend))
    if extend:
        added = extension(log, state, runner)
    elif state.attempts:
        runner = without_new_checkpoints(state, runner)
        check_unchanged(log, state, runner)
    elif plan_differences(state, runner):  # The run was refused, and the user has corrected the config.
        return _begin(log, descriptor, runner, warnings)
    store_settings(run_folder(log), runner.plan, state)
    if damage := reader.warning():
        warnings.append(Problem(damage, warning=True))
    return OpenRun(log, descriptor, runner, state, warnings, added)


def _is_cut_in_header(log: Path) -> bool:
    with log.open("rb") as file:
        line = file.readline()
    return not line.endswith(b"\n") and _HEADER_START.startswith(line[: len(_HEADER_START)])


def _begin(log: Path, descriptor: int, runner: Runner, warnings: list[Problem]) -> OpenRun:
    plan, folder = runner.plan, run_folder(log)
    header = RunStarted(
        loopd=__version__,
        name=log.stem,
        config=plan.config.for_the_log(),
        rules=runner.rules.name,
        agents=list(plan.config.agents),
        routes=[PlannedRoute.of(route) for route in plan.routes.values()],
        set_size=plan.set_size,
        seeds=plan.config.routes.seeds,
        fingerprint=runner.fingerprint(),
    )
    header = masked(header, plan.config.mask())
    try:
        folder.mkdir(exist_ok=True)
        if earlier := log.read_bytes():
            next(path for n in count(1) if not (path := folder / f"false-start{n}.log").exists()).write_bytes(earlier)
            os.ftruncate(descriptor, 0)
        with open(descriptor, "ab", closefd=False) as file:
            file.write(encode(header))
    except OSError as error:
        raise InputError(f"{error.filename or log}: {error.strerror}. Choose a folder with --logs.") from error
    store_settings(folder, plan, state := RunState(header, Depth.BRIEF))
    return OpenRun(log, descriptor, runner, state, warnings)


def raise_file_limit(slots: int, most_slots: int) -> str | None:
    """Raise the limit on open files to what `most_slots` slots need, or to the hard limit if that is lower.

    Returns an error message if the hard limit is too low for `slots` slots.
    """
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    needed, wanted = (OF_THE_DAEMON + OF_A_SLOT * number for number in (slots, most_slots))
    if hard < needed:
        return (
            f"The run needs {needed} open files, and the limit is {hard}. Raise `ulimit -n`, or lower simulator.slots."
        )
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(max(needed, wanted), hard)), hard))
    return None
