"""The `command` runner: any user program that drives one route and writes a leaderboard results file."""

import os
import shlex
from dataclasses import replace
from pathlib import Path

from loopd.config.agent import Agent
from loopd.config.fingerprint import Fingerprint, Part, PartKey, digest
from loopd.config.plan import Plan
from loopd.contract.causes import Cause, Failure
from loopd.contract.placeholders import fill_text
from loopd.contract.results import RESULTS_FILE
from loopd.errors import InputError
from loopd.formats.results import Record, read_records
from loopd.judge.evidence import Evidence
from loopd.process.children import fill, fill_values
from loopd.process.interpreters import python_command
from loopd.slot.attempt import LiveAttempt
from loopd.slot.runners import Runner
from loopd.slot.runners.command.drive import CommandDrive, Program

_NO_HERO = "loopd saw no ego vehicle drive. If one did drive, set runner.hero_role to its role_name"


class Command(Runner):
    def __init__(self, plan: Plan) -> None:
        super().__init__(plan)
        self._warm: dict[int | None, Program] = {}
        """For each slot, the program with which its model was last started."""

    def agent(self, name: str) -> Agent:
        """The agent never counts as in process.

        If the executor holds the model, loopd cannot tell the model's faults from the executor's.
        """
        return super().agent(name).model_copy(update={"in_process": False})

    def fingerprint(self) -> Fingerprint:
        """Add the scripts that the commands name to the fingerprint. The modules that they import are not included."""
        scripts = {
            PartKey(Part.COMMAND_SCRIPT, f"{path.name} of runner.{key}"): digest(path.read_bytes())
            for name in self.plan.config.agents
            for key, words in self.commands(name).items()
            for word in words
            if word.endswith((".py", ".sh")) and os.path.isfile(path := self.folder_of(self.agent(name)) / word)
        }
        return super().fingerprint() | scripts

    async def drive(self, attempt: LiveAttempt) -> Evidence:
        executor, model = self._programs(attempt)
        drive = CommandDrive(attempt, attempt.job(self.rules))
        warm = self._warm.get(attempt.events.slot) == model
        self._warm[attempt.events.slot] = model
        await attempt.simulator.wake()
        await drive.run(executor, model, warm)
        return _gather(attempt, drive)

    def folder_of(self, agent: Agent) -> Path:
        return agent.cwd or self.plan.path.parent

    def commands(self, name: str) -> dict[str, list[str]]:
        commands = {"command": self.settings.command, "model_command": self.settings.model_command}
        pythons = {"python": list(self.settings.python.words), "agent_python": list(self.agent(name).python.words)}
        return {key: _filled(words, pythons, self._of_agent(name)) for key, words in commands.items() if words}

    def _of_agent(self, name: str) -> dict[str, object]:
        agent = self.agent(name)
        values = {"agent_python": agent.python, "agent_file": agent.file, "agent_config": agent.config}
        return {"python": self.settings.python, "agent": name, **values}

    def _programs(self, attempt: LiveAttempt) -> tuple[Program, Program]:
        """The executor and the model. A model whose arguments and environment stay the same can stay warm."""
        task, block = attempt.request.task, attempt.simulator.ports
        host, port = attempt.simulator.endpoint
        values = self._of_agent(task.agent) | {
            "host": host,
            "port": port,
            "traffic_manager_port": block.traffic_manager,
            "model_port": block.model,
            "routes_file": attempt.route.file,
            "route": attempt.route.id_in_file,
            "town": attempt.route.town,
            "seed": task.seed,
            "results": attempt.folder.absolute() / RESULTS_FILE,
            "folder": attempt.folder.absolute(),
            "slot": attempt.events.slot,
        }
        values["agent_config"] = fill_text(attempt.agent.config, values)
        stated, folder = attempt.model.environment(attempt.agent), self.folder_of(attempt.agent)

        def program(words: list[str], env: dict[str, str]) -> Program:
            pythons = {"python": self.settings.python, "agent_python": attempt.agent.python}
            commands = {key: python_command(python, env) for key, python in pythons.items()}
            return Program(task.agent, _filled(words, commands, values), fill_values(env, **values), folder)

        executor = program(self.settings.command, self.settings.environment | stated)
        return executor, program(self.settings.model_command, stated)


def _filled(words: list[str], pythons: dict[str, list[str]], values: dict[str, object]) -> list[str]:
    """Fill in the placeholders.

    An interpreter with several words, such as `conda run`, becomes several arguments. Inside a longer argument, it
    becomes shell-quoted text.
    """
    alone = {f"{{{key}}}": command for key, command in pythons.items()}
    inside = {key: shlex.join(command) for key, command in pythons.items() if command[1:]}
    return [part for word in words for part in alone.get(word) or fill([word], **values | inside)]


def _gather(attempt: LiveAttempt, drive: CommandDrive) -> Evidence:
    """The executor reports only its record, so a failure is inferred from its output and from the model's process."""
    try:
        record, trouble = _read_record(attempt), ""
    except InputError as error:
        record, trouble = None, str(error)
    executor, ticks, cut_short = attempt.child and attempt.child.exit, attempt.trace.ticks, attempt.cut_short
    if record and not record.cut_short:
        if drive.given_up:
            attempt.trace.hear(f'the executor timed out waiting for its model ("{drive.given_up}"), but wrote a score')
        if not ticks:
            attempt.events.note("observer", f"The drive was not checked. {_NO_HERO}", "warning")
    failure = None
    if drive.model_exit:
        failure = Failure(Cause.MODEL_LOST)
    elif cut_short:
        if cut_short.cause is Cause.CHILD_HUNG and not ticks:
            cut_short = replace(cut_short, detail=f"{cut_short.detail}. {_NO_HERO}")
    elif drive.given_up:
        failure = Failure(Cause.MODEL_MISSED, f'the executor timed out waiting for its model: "{drive.given_up}"')
    elif trouble and executor and not executor.status:
        printed = f" The executor printed: {executor.last_words}" if executor.last_words else ""
        failure = Failure(Cause.NO_RESULT, trouble + printed)
    return Evidence(
        record=record,
        record_followed_signal=drive.wrote_after_signal,
        failure=failure,
        cut_short=cut_short,
        model=drive.model_exit,
        model_was_asked=ticks > drive.ticks_without_model,
        ticks_without_model=drive.ticks_without_model,
    )


def _read_record(attempt: LiveAttempt) -> Record:
    path, route = attempt.folder / RESULTS_FILE, attempt.route.id_in_file
    records = read_records(path)
    record = next((record for record in records if record.route == route), None)
    if record is None:
        others = f", only for {records[0].route_id!r}" if records else ""
        raise InputError(f"{path}: no record for route {route!r}{others}. Its route_id must be RouteScenario_{route}.")
    if not (0 <= record.scores.score_composed <= 100 and 0 <= record.scores.score_route <= 100):
        raise InputError(f"{path}: the scores of route {route!r} are not from 0 to 100. Write percentages.")
    return record.for_route(attempt.route.id)


RUNNER = Command
