"""Watches the agent in this process, and reports its inputs."""

from __future__ import annotations

import importlib.util
import math
import os
import sys
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from typing import Iterator

from loopd.contract.inputs import LARGE_BYTES, LOADED, InputsLoaded, is_compared, variable_digest
from loopd.contract.jobs import AgentSpec
from loopd.worker import report
from loopd.worker.inputs import hooks
from loopd.worker.inputs.files import Files, is_record, is_system, is_weights, paths_in
from loopd.worker.inputs.open_files import mapped_files, open_files
from loopd.worker.inputs.replay_output import Originals
from loopd.worker.inputs.sampler import Sampler
from loopd.worker.model.messages import Preparation

_SET_BY_LOOPD = ("ROUTES", "SAVE_PATH", "IS_BENCH2DRIVE", "PYTHONUNBUFFERED")


class InputWatch(hooks.InputListener):
    """An agent is *loading* until it has given its first control. After that, only code and large files count."""

    def __init__(self, agent: AgentSpec) -> None:
        self._originals: Originals | None = None
        """During a replay: what it overwrites."""
        self._preparation: Preparation | None = None
        self._agent = agent
        self._files = Files()
        self._shell = _shell_variables()
        self._variables: dict[str, str] = {}
        self._named: set[str] = set()
        self._seen_read: set[str] = set()
        self._seen_written: set[str] = set()
        self._ignored: tuple[str, ...] = ()
        self._sampler: Sampler | None = None
        self._call_began = math.inf
        self._reported = InputsLoaded()
        self._busy = threading.local()
        self._pid = os.getpid()
        hooks.install(self)

    def begin(self, preparation: Preparation) -> None:
        """Begin an attempt, unless that is done."""
        if preparation is self._preparation:
            return
        self._preparation, attempt = preparation, preparation.attempt
        self._files.baseline, self._reported = preparation.baseline, InputsLoaded(unread=[])
        self._ignored = tuple(os.path.join(path, "") for path in (attempt.folder, *preparation.provided) if path)
        self._originals = Originals(attempt.folder, preparation.route_id) if attempt.is_replay else None
        self._sampler = self._sampler or Sampler([self._pid], self._sampled)
        if self._agent.file not in self._files:
            self._files.read(self._agent.file)

    def read_settings(self) -> None:
        """Digest the files that the settings name. Call this once the agent has its folder and its environment."""
        self._named = paths_in([self._agent.config, *(os.environ.get(name, "") for name in self._agent.env)])
        for path in self._named - self._seen_read:
            if not is_record(path) and not self._is_ignored(path):
                self._files.read(path)

    @contextmanager
    def calling(self) -> Iterator[None]:
        """Around each call of the agent's code. Between calls, this process may be running an evaluator."""
        outer, self._call_began = self._call_began, time.time()
        try:
            yield
        finally:
            self._call_began = outer

    def end_loading(self) -> None:
        sampler, self._sampler = self._sampler, None
        if sampler:
            sampler.stop()
            self.report(wait=False)

    def end(self) -> None:
        if self._preparation:
            self.end_loading()
            self.report()
        if self._originals:
            self._originals.restore()
        self._preparation = self._originals = None

    def report(self, wait: bool = True) -> None:
        """Note what the agent has loaded so far. The attempt's last such note is the one that holds."""
        self._look_around()
        configured = {os.path.abspath(part) for part in self._agent.config.split("+")} & self._seen_read
        weights = {path for path in configured if is_weights(path) or path not in self._seen_written}
        loaded = self._files.loaded(self._named, weights | {self._agent.file}, wait)
        known = self._files.baseline.inputs
        variables = {name: digest for name, digest in self._variables.copy().items() if known.get(name) != digest}
        loaded = replace(loaded, inputs={**loaded.inputs, **variables})
        if loaded != self._reported and not self._originals:
            self._reported = loaded
            text = f"New or changed among the agent's files and variables: {len(loaded.inputs)}."
            report.note(LOADED, text, **asdict(loaded))

    def opening(self, path: str, flags: int) -> None:
        if self._call_began == math.inf or getattr(self._busy, "is_set", False) or os.getpid() != self._pid:
            return
        self._busy.is_set = True  # A digest opens the file too.
        try:
            path = os.path.abspath(_source_of(path))
            if self._is_ignored(path):
                return
            if hooks.is_writing(flags):
                self._seen_written.add(path)
                self._files.wrote(path)
                if self._originals:
                    self._originals.keep(path, appending=bool(flags & os.O_APPEND))
            elif self._is_the_agents(path):
                self._seen_read.add(path)
                self._files.read(path, 0 if self._sampler or path.endswith(".py") else LARGE_BYTES)
        finally:
            self._busy.is_set = False

    def looked_up(self, variable: str, code_file: str) -> None:
        name = f"${variable}"
        if self._shell is None or name in self._variables or variable in (*self._agent.env, *_SET_BY_LOOPD):
            return
        if is_compared(variable) and self._is_the_agents(code_file) and not self._is_ignored(code_file):
            value = os.environb.get(os.fsencode(variable))
            if value == self._shell.get(os.fsencode(variable)):  # Otherwise the agent or its wrapper has set it.
                self._variables[name] = variable_digest(None if value is None else os.fsdecode(value))

    def child_ran(self, began: float, ended: float) -> None:
        """A child that outlives a call runs for too long to be taken for the writer of all that changes meanwhile."""
        if began >= self._call_began:
            self._files.child_ran(began, ended)

    def _sampled(self, path: str, written: bool) -> None:
        if self._is_ignored(path) or not self._is_the_agents(path):
            return
        if written:
            self._files.wrote(path)
        elif path not in self._files and not self._is_known_by_a_link(path):
            self._busy.is_set = True
            self._files.read(path)
            self._busy.is_set = False

    def _is_known_by_a_link(self, path: str) -> bool:
        return path in map(os.path.realpath, self._named | self._seen_read)

    def _look_around(self) -> None:
        """Add the modules, which Python 3.7 imports unheard, and what native code still holds."""
        modules = {vars(module).get("__file__") for module in list(sys.modules.values()) if hasattr(module, "__dict__")}
        held = {(os.path.abspath(file), False) for file in modules if isinstance(file, str)}
        held.update(file for file in open_files(self._pid) if file[1])
        for path, written in held.union(mapped_files(self._pid)):
            if path.startswith("/"):
                self._sampled(path, written)

    def _is_the_agents(self, path: str) -> bool:
        home = os.path.dirname(self._agent.file) + os.sep
        is_installed = "-packages/" in home and path.startswith(home) and "__pycache__" not in path
        return not is_system(path) or is_installed or path in self._named or path == self._agent.file

    def _is_ignored(self, path: str) -> bool:
        return (path + os.sep).startswith(self._ignored)


_watches: list[InputWatch] = []


def watch_of_this_process(agent: AgentSpec) -> InputWatch:
    """A process holds one agent, and hooks cannot be removed."""
    if not _watches:
        _watches.append(InputWatch(agent))
    return _watches[0]


def _source_of(path: str) -> str:
    with suppress(ValueError):
        return importlib.util.source_from_cache(path) if path.endswith(".pyc") else path
    return path


def _shell_variables() -> dict[bytes, bytes] | None:
    """The environment in which loopd was started, as this process's parent has it. None inside a container."""
    try:
        with open(f"/proc/{os.getppid()}/environ", "rb") as file:
            return dict(entry.partition(b"=")[::2] for entry in file.read().split(b"\0"))
    except OSError:
        return None
