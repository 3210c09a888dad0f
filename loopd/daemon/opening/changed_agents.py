"""Finds changes to a run's agents without driving them, for a resume and for `loopd accept`."""

import json
import os
import re
import shlex
from collections.abc import Collection
from pathlib import Path

from loopd.config.agent import Agent
from loopd.config.fingerprint import Fingerprint, Part, PartKey
from loopd.config.plan import load_plan
from loopd.contract.inputs import (
    LARGE_BYTES,
    PINNED,
    InputsLoaded,
    KnownInputs,
    ignored,
    is_of_a_model,
    reached_from,
)
from loopd.daemon.opening.run_settings import shell_digests, stored_options, stored_settings
from loopd.errors import InputError
from loopd.journal.baselines import digest_now, edited_code
from loopd.journal.events import ChangesAccepted
from loopd.journal.reader import run_folder
from loopd.journal.state import RunState
from loopd.journal.upgrade import comes_with_loopd, variable_digest
from loopd.judge.changes import changes
from loopd.slot.collecting import DATAGEN
from loopd.slot.runners import Runner, runner_for
from loopd.text import some


def way_out(run: str) -> str:
    command = f"loopd accept {shlex.quote(run)} --changes --reason TEXT"
    return (
        "Undo the change. If a changed file is not part of the model, add it to the agent's `ignore`. "
        f"To continue with the change, run `{command}`, which stamps the results"
    )


def refuse_changed_agents(log: Path, state: RunState, runner: Runner, names: Collection[str]) -> None:
    """Raise InputError if the files or settings of one of these agents have changed."""
    for name in sorted(names):
        if (agent := runner.plan.config.agents.get(name)) and agent.is_gone:
            fix = f"Restore it, or skip the agent's tasks with `loopd skip {shlex.quote(log.stem)} --agent {name}`"
            raise InputError(f"{log}: the checkpoint of {name} is missing, and the agent has tasks left. {fix}.")
    found = [f"{key} changed" for key in _edited_programs(state, runner)]
    found += [change for name in sorted(names) for change in _changes_now(log, state, runner, name).values()]
    if found:
        what, advice = some(list(dict.fromkeys(found)), 8), way_out(log.stem)
        raise InputError(f"{log}: cannot resume, because the results would not be comparable: {what}. {advice}.")


def acceptances(log: Path, state: RunState, names: Collection[str], reason: str) -> list[ChangesAccepted]:
    """The events that accept the changes of these agents.

    They cover changes that an attempt found, changes that would block a resume, and edits of pinned code.
    """
    if not reason.strip():
        raise InputError("Give a reason with --reason. Every report shows it.")
    plan = load_plan(Path(state.config_path or ""), state.header.config["agents"], stored_options(run_folder(log)))
    runner, events = runner_for(plan), []
    for name in filter(names.__contains__, state.header.agents):
        edited = _edited_programs(state, runner)
        edited = {key: edited[key] for key in edited if key.part is not Part.AGENT_FILE or key.name == name}
        voided = state.changed.get(name)
        changed = [*(voided.ended.changed if voided and voided.ended else ()), *_changes_now(log, state, runner, name)]
        changed += [str(runner.plan.config.agents[name].file if key.part is Part.AGENT_FILE else key) for key in edited]
        if changed := list(dict.fromkeys([*changed, *edited_code(state.baselines[name])])):
            events.append(ChangesAccepted(agent=name, changed=changed, reason=reason, fingerprint=edited, anew=True))
    if not events:
        raise InputError(
            "None of the selected agents has changed. "
            "To accept a changed environment variable, set it as you did for `loopd start`."
        )
    return events


def fingerprint_in(state: RunState, runner: Runner) -> Fingerprint:
    """The current fingerprint, adjusted for comparison with the run's.

    Edits of pinned code are allowed, and an agent whose checkpoint is missing keeps its stored entries.
    """
    stored, now = state.header.fingerprint, runner.fingerprint()
    for name, agent in runner.plan.config.agents.items():
        file, baseline = PartKey(Part.AGENT_FILE, name), state.baselines[name]
        may_differ = baseline.code or baseline.revision or not state.scores[name]
        if agent.is_gone:
            now = {key: now[key] for key in now if not key.is_of(name)}
            now |= {key: stored[key] for key in stored if key.is_of(name)}
        elif file in stored and (may_differ or _is_upgraded(state, name, agent)):
            now[file] = stored[file]
    return now


def _is_upgraded(state: RunState, name: str, agent: Agent) -> bool:
    """Whether the run started with this same bundled agent, whose file may have changed with an upgrade of loopd."""
    earlier = state.header.config["agents"].get(name, {}).get("file", "")
    return agent.is_bundled and comes_with_loopd(earlier) and os.path.basename(earlier) == agent.file.name


def _changes_now(log: Path, state: RunState, runner: Runner, name: str) -> dict[str, str]:
    """The agent's changes, in the format of `judge.changes`.

    Changes that this host cannot see are detected by the agent's next attempt.
    """
    baseline = state.baselines[name]
    if name not in runner.plan.config.agents or (agent := runner.agent(name)).by_hand:
        return {}
    skipped = ignored(agent.ignore, [agent.cwd or Path.cwd(), agent.file.parent])
    files = [path for path in baseline.inputs if path.startswith("/") and path not in baseline.code]
    watched = (path for path in files if is_of_a_model(path) or baseline.pinned)  # Older logs also list other files.
    files = [path for path in watched if not skipped.match(path) or os.path.basename(path) in agent.config]
    now = {path: digest for path in files if (digest := digest_now(path, baseline))}
    if not (runner.plan.config.cluster or agent.python.words[1:] or runner.settings.python.words[1:]):
        now |= {key: variable_digest(os.environ.get(key[1:])) for key in baseline.inputs if key.startswith("$")}
    found = changes(baseline, InputsLoaded(now, unread=[]))
    entry, digest = next(iter(baseline.code.items()), (str(agent.file), ""))
    if entry != str(agent.file) and digest != digest_now(str(agent.file), baseline):
        found[entry] = f"{agent.file} is now the agent's file, instead of {entry}"
    if voided := state.changed.get(name):
        loaded, route = voided.loaded, state.routes[voided.task.route]
        there = {path: at for path, at in loaded.appeared.items() if os.path.exists(path) and not skipped.match(path)}
        still = InputsLoaded({path: loaded.inputs[path] for path in there}, appeared=there, unread=loaded.unread)
        found |= changes(baseline, still, route.id, route.town)
    return found | {f"${each}": f"${each} changed" for each in _changed_variables(log, name, agent, baseline, files)}


def _changed_variables(log: Path, name: str, agent: Agent, baseline: KnownInputs, files: list[str]) -> list[str]:
    """The shell variables that changed, and whose names appear in the model's code or in one of its small files.

    The variable that turns on data collection also counts, because loopd itself reads it.
    """
    now, pins = shell_digests(agent, os.environ), run_folder(log) / PINNED
    then = stored_settings(run_folder(log)).get(name, {}).get("shell", now)
    if now == then or not baseline.since:
        return []
    table = json.loads(_text(pins / baseline.pinned) or "{}") | baseline.code
    texts = [agent.config, *agent.env.values(), *(_text(pins / digest) for digest in baseline.code.values())]
    texts += reached_from(texts, table, lambda path: _text(pins / table[path])).values()
    texts += (_text(Path(path)) for path in files if os.path.isfile(path) and os.path.getsize(path) < LARGE_BYTES)
    words = {word for text in texts for word in re.findall(r"\w+", text)}
    words |= set() if agent.profile or agent.is_bundled else {DATAGEN}
    return [each for each in then | now if then.get(each) != now.get(each) and each in words and each not in agent.env]


def _edited_programs(state: RunState, runner: Runner) -> Fingerprint:
    """The changed parts of the fingerprint that cover an agent's own code and are not pinned."""
    stored, now = state.header.fingerprint, fingerprint_in(state, runner)
    keys = (key for key in stored.keys() & now.keys() if key.part in (Part.AGENT_FILE, Part.COMMAND_SCRIPT))
    return {key: now[key] for key in keys if now[key] != stored[key]}


def _text(path: Path) -> str:
    return path.read_text(errors="replace") if path.is_file() and os.access(path, os.R_OK) else ""
