"""What can be seen to have changed about a run's agents without driving them: for a resume, and for `loopd accept`."""

import os
import shlex
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from loopd.config.fingerprint import Fingerprint, Part
from loopd.config.plan import Plan, load_plan
from loopd.contract.inputs import InputsLoaded, KnownInputs, file_digest, file_state, variable_digest
from loopd.errors import InputError
from loopd.journal.events import ChangesAccepted
from loopd.journal.state import RunState
from loopd.judge.changes import changes
from loopd.slot.runners import Runner, runner_for
from loopd.text import some


def way_out(run: str) -> str:
    command = f"loopd accept {shlex.quote(run)} --changes --reason TEXT"
    return f"Restore that, or go on with the change, and a stamp, after `{command}`"


def refuse_changed_agents(log: Path, state: RunState, runner: Runner, names: Collection[str]) -> None:
    """Raises InputError if one of these agents is not what it was."""
    found = [f"{key} changed" for key in _edited_programs(state, runner)]
    for name in sorted(names):
        found += _changes_now(state, runner.plan, name).values()
    if found:
        what, advice = some(list(dict.fromkeys(found)), 8), way_out(log.stem)
        raise InputError(f"{log}: cannot resume, as its results would not be comparable: {what}. {advice}.")


def acceptances(state: RunState, names: Collection[str], reason: str) -> list[ChangesAccepted]:
    """For each of these agents that has changed: what an attempt has shown, and what would refuse a resume."""
    if not reason.strip():
        raise InputError("Give a reason: every report shows it.")
    runner, events = runner_for(load_plan(Path(state.config_path))) if state.config_path else None, []
    for name in state.header.agents:
        if runner is None or name not in names:
            continue
        edited = _edited_programs(state, runner)
        edited = {key: edited[key] for key in edited if key.part is not Part.AGENT_FILE or key.name == name}
        voided = state.changed.get(name)
        changed = [*(voided.ended.changed if voided and voided.ended else ()), *_changes_now(state, runner.plan, name)]
        changed += [str(runner.plan.config.agents[name].file if key.part is Part.AGENT_FILE else key) for key in edited]
        if changed := list(dict.fromkeys(changed)):
            events.append(ChangesAccepted(agent=name, changed=changed, reason=reason, fingerprint=edited))
    if not events:
        raise InputError("No such agent has changed. To accept a variable, set it as you did for `loopd start`.")
    return events


def _changes_now(state: RunState, plan: Plan, name: str) -> dict[str, str]:
    """As `judge.changes` gives them. What cannot be seen from this host is left to the agent's next attempt."""
    agent, baseline = plan.config.agents.get(name), state.baselines[name]
    if agent is None or agent.by_hand:
        return {}
    now = {path: digest for path in baseline.inputs if path.startswith("/") and (digest := _digest(path, baseline))}
    if not (plan.config.cluster or agent.python.words[1:] or plan.config.runner.python.words[1:]):
        now |= {key: variable_digest(os.environ.get(key[1:])) for key in baseline.inputs if key.startswith("$")}
    found = changes(baseline, InputsLoaded(now, unread=[]))
    if voided := state.changed.get(name):
        loaded, route = voided.loaded, state.routes[voided.task.route]
        newcomers = {path: written for path, written in loaded.appeared.items() if os.path.exists(path)}
        still = replace(loaded, inputs=loaded.inputs | baseline.inputs, appeared=newcomers)
        found |= changes(baseline, still, route.id, route.town)
    return found


def _edited_programs(state: RunState, runner: Runner) -> Fingerprint:
    """The parts of the fingerprint that are an agent's own code, and differ."""
    stored, now = state.header.fingerprint, runner.fingerprint()
    keys = (key for key in stored.keys() & now.keys() if key.part in (Part.AGENT_FILE, Part.COMMAND_SCRIPT))
    return {key: now[key] for key in keys if now[key] != stored[key]}


def _digest(path: str, baseline: KnownInputs) -> str | None:
    with suppress(OSError), open(path, "rb") as file:  # If it is gone, the next attempt shows what takes its place.
        return baseline.large.get(file_state(os.fstat(file.fileno()))) or file_digest(file.fileno())
    return None
