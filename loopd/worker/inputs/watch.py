"""Pins the code of the agent in this process, watches its files, and reports both."""

from __future__ import annotations

import json
import os
import sys
import threading
import time
from contextlib import contextmanager
from dataclasses import asdict, replace
from typing import Iterator

from loopd.contract import inputs as kinds
from loopd.contract.inputs import LOADED, MEMBERS, InputsLoaded, digest_of, reached_from
from loopd.contract.jobs import AgentSpec
from loopd.worker import report
from loopd.worker.inputs import hooks
from loopd.worker.inputs.files import Files, is_system, paths_in
from loopd.worker.inputs.pin import Pin, read, show
from loopd.worker.inputs.sampler import Sampler, mapped_files, open_files
from loopd.worker.model.environment import plain_environ
from loopd.worker.model.messages import Preparation
from loopd.worker.model.replay_output import Originals


class InputWatch:
    def __init__(self, agent: AgentSpec) -> None:
        self._originals: Originals | None = None
        """During a replay: copies of the files that the replay overwrites."""
        self._preparation: Preparation | None = None
        self._agent, self._pid = agent, os.getpid()
        self._files, self._pin = Files(), Pin(self._source_of)
        self._code: dict[str, bytes] = {}
        self._importable: dict[str, str] | None = None
        self._named: set[str] = set()
        self._folders: tuple[str, ...] = ()
        self._provided: tuple[str, ...] = ()
        self._ignored = kinds.ignored(agent.ignore, [agent.cwd or os.getcwd(), os.path.dirname(agent.file)])
        self._sampler: Sampler | None = None
        self.is_called = False
        self._reported = InputsLoaded()
        self._services: dict[str, list[str]] = {}
        """What the agent depends on beyond its files, with each value that it had in this attempt."""
        self._busy = threading.local()
        hooks.install(self._opening, self._starting)

    def begin(self, preparation: Preparation) -> None:
        """Begin an attempt, unless it has already begun."""
        if preparation is self._preparation:
            return
        self._preparation, attempt, baseline = preparation, preparation.attempt, preparation.baseline
        self._files.begin(baseline)
        self._services = {}
        self._pin.take_up(preparation.pins, baseline.pinned)
        self._pin.digests.update(baseline.code)
        self._reported = InputsLoaded(unread=[], revision=baseline.revision)
        # A warm agent may access its attempt's folder through a descriptor in /proc.
        places = (attempt.folder, f"/proc/{self._pid}/fd", os.path.dirname(preparation.pins), *preparation.provided)
        self._provided = tuple(os.path.join(path, "") for path in places if path)
        self._originals = Originals(attempt.folder, preparation.route_id) if attempt.is_replay else None
        self._sampler = self._sampler or Sampler([self._pid], self._sampled)
        with self.calling():
            self._source_of(self._agent.file)

    def read_settings(self, config: str) -> None:
        """Digest the files that the settings name. Call this once the agent has its folder and its environment."""
        named = paths_in([config, *(os.environ.get(name, "") for name in self._agent.env)])
        self._named = {path for path in named if not self._is_provided(path) and kinds.is_a_setting(path)}
        folders = paths_in([config], lambda word: word.strip("/.~") != "" and os.path.isdir(word))
        self._folders = tuple(folder + os.sep for folder in folders)
        with self._unheard():
            for path in self._named.difference(self._code, self._files.read_so_far):
                self._files.read(path)

    @contextmanager
    def calling(self) -> Iterator[None]:
        """Wraps each call of the agent's code. Between calls, this process may be running an evaluator."""
        outer, self.is_called = self.is_called, True
        try:
            with plain_environ():
                yield
        finally:
            self.is_called = outer

    def end_loading(self) -> None:
        sampler, self._sampler = self._sampler, None
        if sampler:
            sampler.stop()
            self._files.ready = time.time()
            with self._unheard():
                self._files.read_unseen(filter(os.path.isdir, self._folders), self._is_watched)
            self.report(wait=False)

    def end(self) -> None:
        self.end_loading()
        self.report()
        if self._originals:
            self._originals.restore()
            self._preparation = self._originals = None

    def report(self, wait: bool = True) -> None:
        """Note what the agent has loaded so far. Only the attempt's last such note counts."""
        if not self._preparation or self._originals:
            return
        for path, written in {*(file for file in open_files(self._pid) if file[1]), *mapped_files(self._pid)}:
            self._sampled(path, written)
        with self._unheard():
            baseline, code = self._files.baseline, {path: digest_of(text) for path, text in self._code.copy().items()}
            loaded = self._files.loaded({*self._named, *self._pin.digests}, wait)
            unedited = {path: 0.0 for path in loaded.appeared if loaded.inputs[path] == self._pin.digests.get(path)}
            loaded = replace(
                loaded,
                inputs={**loaded.inputs, **{name: values[0] for name, values in self._services.items()}},
                replaced={name: values[1] for name, values in self._services.items() if values[1:]},
                gone=list(filter(self._is_watched, loaded.gone)),
                appeared={**loaded.appeared, **unedited},
                code={path: digest for path, digest in code.items() if baseline.code.get(path) != digest},
                pinned="" if baseline.pinned else self._pin.keep(json.dumps({**self._keep_all(), **code}).encode()),
            )
        if loaded != self._reported:
            self._reported = loaded
            text = f"New or changed among the agent's files: {len(loaded.inputs) + len(loaded.code)}."
            report.note(LOADED, text, **{name: value for name, value in asdict(loaded).items() if value != {}})

    def _keep_all(self) -> dict[str, str]:
        """Also pin the modules that are not imported yet, so that a later route gets them as they are now."""
        if self._importable is None:
            folders = dict.fromkeys(map(os.path.abspath, [*map(os.path.dirname, self._code), *sys.path]))
            own = [folder for folder in folders if self._is_watched(folder + "/")]
            self._importable = self._pin.keep_all(own, self._is_watched)
        generated = {*self._files.written, *(path for path, file in self._files.read_so_far.items() if file.is_fresh)}
        return {path: digest for path, digest in self._importable.items() if path not in generated}

    def _source_of(self, path: str) -> bytes | None:
        """Return a module's pinned source, or None if it cannot be pinned, such as code that the agent generates.

        Code that is not pinned is watched like any other file.
        """
        if not self._is_watched(path) or path in self._files.written:
            return None
        with self._unheard():
            source = self._code.get(path, self._pin.kept(path))
            if source is None:
                source, is_first = read(path), not self._files.baseline.pinned
                is_written = path == self._agent.file or not self._files.is_fresh(path)
                if source is None or not (is_written if is_first else digest_of(source) in self._pin.digests.values()):
                    self._files.read(path)
                    return None
                self._pin.keep(show(path, source))
            self._code[path] = source
            self._files.read_so_far.pop(path, None)
            return source

    def _opening(self, path: str, flags: int) -> None:
        if not self.is_called or getattr(self._busy, "is_set", False) or os.getpid() != self._pid:
            return
        with self._unheard():
            path = os.path.abspath(path)
            if flags & (os.O_WRONLY | os.O_RDWR):
                if self._writing(path) and self._originals:
                    self._originals.keep(path, appending=bool(flags & os.O_APPEND))
            elif self._is_watched(path) and path not in self._code:
                self._files.read(path, surely_loaded=self._sampler is not None)

    def _writing(self, path: str) -> bool:
        """Remember that the agent writes this file. Returns False for a file in the attempt's folder.

        Such a file is never an input, and an agent that saves a data set writes too many of them to remember.
        """
        if not self._is_provided(path):
            self._files.written.add(path)
        return path in self._files.written

    def _starting(self, command: str) -> None:
        """A new Python process reads its code from disk, unpinned. So watch its script and all that it may import."""
        if self.is_called and os.getpid() == self._pid and "multiprocessing." not in command:
            with self._unheard():
                scripts = [path for path in paths_in([command]) if path.endswith((".py", ".sh"))]
                texts = {path: _text(path) for path in scripts if self._is_watched(path)}
                texts.update(reached_from([command, *texts.values()], self._pin.digests, _text))
                for path in texts if self._pin.digests else ():
                    self._files.read(path)

    def _sampled(self, path: str, written: bool) -> None:
        with self._unheard():
            if written:
                self._writing(path)
            elif self._is_watched(path) and not path.endswith((".py", " (deleted)")) and not self._is_known(path):
                self._files.read(path)

    def _is_known(self, path: str) -> bool:
        """Whether the file is already known, directly or through a symbolic link."""
        known = {*self._named, *self._files.read_so_far.copy()}
        return path in known or path in map(os.path.realpath, known)

    def _is_provided(self, path: str) -> bool:
        return (path + os.sep).startswith(self._provided)

    def _is_watched(self, path: str) -> bool:
        if path == self._agent.file or path in self._named:
            return True
        if not path.startswith("/") or self._is_provided(path) or self._ignored.match(path):
            return False
        home = os.path.dirname(self._agent.file) + os.sep
        is_installed = "-packages/" in home and path.startswith(home) and "/loopd/" not in home
        is_named = path.startswith(self._folders) and path.endswith(MEMBERS)
        return is_named or ((is_installed or not is_system(path)) and kinds.is_of_a_model(path))

    @contextmanager
    def _unheard(self) -> Iterator[None]:
        """Ignore the files that this thread opens inside the block, because loopd opens them and not the agent."""
        outer, self._busy.is_set = getattr(self._busy, "is_set", False), True
        try:
            yield
        finally:
            self._busy.is_set = outer


_watches: list[InputWatch] = []


def watch_of_this_process(agent: AgentSpec) -> InputWatch:
    """Return the process's only watch. A process holds one agent, and audit hooks cannot be removed."""
    if not _watches:
        _watches.append(InputWatch(agent))
    return _watches[0]


def depend_on(name: str, value: str) -> None:
    """Record a part of the model that is not a file, such as the model behind an endpoint.

    A different value counts as a change of the model, like a changed file.
    """
    for watch in _watches:
        if value not in watch._services.setdefault(name, []):
            watch._services[name].append(value)


def step_limits() -> tuple[float, bool]:
    """The seconds that a step may take, and whether its time changes the drive."""
    known = _watches[0]._preparation if _watches else None
    return (known.tick_seconds, known.is_timed) if known else (Preparation._field_defaults["tick_seconds"], False)


def _text(path: str) -> str:
    return (read(path) or b"").decode(errors="replace")
