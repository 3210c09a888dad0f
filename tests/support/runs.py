"""Writing configs, starting runs on the practice simulator, and reading them back."""

import json
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from loopd.journal.reader import LogReader, read_run
from loopd.journal.state import LoggedWait
from tests.support import LOOPD, ROOT, loopd, until

SHORT_ROUTES = ROOT / "routes" / "short.xml"


def as_toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)} = {as_toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(as_toml, value)) + "]"
    return json.dumps(str(value) if isinstance(value, Path) else value, ensure_ascii=False)


def write_config(folder, **tables):
    """Two short routes with no traffic and no patience, unless the tables say otherwise. None leaves a key out."""
    defaults = {
        "routes": {"file": SHORT_ROUTES, "only": ["0", "1"]},
        "runner": {"traffic": 0},
        "recovery": {"patience": 0},
    }
    lines = []
    for name in defaults | tables:
        table = defaults.get(name, {}) | tables.get(name, {})
        lines += [f"[{name}]", *(f"{json.dumps(k)} = {as_toml(v)}" for k, v in table.items() if v is not None), ""]
    path = folder / "config.toml"
    path.write_text("\n".join(lines))
    return path


def stamps_of(attempt):
    return [note.text for note in attempt.notes if note.level == "stamp"]


@dataclass
class Run:
    log: Path
    status: int | None = None
    output: str = ""
    process: subprocess.Popen | None = None

    @property
    def state(self):
        """Its attempts keep all of their notes, and not only those that views show."""
        state = read_run(self.log)[0]
        for attempt in state.attempts.values():
            attempt.notes.clear()
        for note in self.events("note"):
            if note.attempt in state.attempts:
                state.attempts[note.attempt].notes.append(note)
        return state

    @property
    def attempts(self):
        return list(self.state.attempts.values())

    def folder(self, attempt):
        return self.log.with_suffix("") / attempt.started.folder

    def events(self, kind=None, **fields):
        """The events so far of this kind (such as "note") that have these values."""
        if not self.log.exists() or b"\n" not in self.log.read_bytes():
            return []
        events = (event for event in LogReader(self.log).read() if kind in (None, event.event))
        return [event for event in events if all(getattr(event, key) == value for key, value in fields.items())]

    def waits(self, attempt):
        endings = {ended.wait: ended for ended in self.events("wait_ended")}
        return [LoggedWait(began, endings.get(began.wait)) for began in self.events("wait_began", attempt=attempt.id)]

    def await_event(self, kind, **fields):
        return until(lambda: self.events(kind, **fields))[0]

    def report(self):
        return json.loads(loopd("report", self.log, "--json").stdout)

    def finish(self):
        """Wait for a run that `running` started."""
        self.status = self.process.wait(timeout=200)
        self.output = self.log.with_suffix(".out").read_text()
        return self.status


def start(folder, *, name="run1", env=None, **tables):
    """`loopd start` to its end, with a config of these tables. The same name again resumes."""
    done = loopd("start", write_config(folder, **tables), "--run", name, "--logs", folder / "logs", env=env)
    return Run(folder / "logs" / f"{name}.log", done.returncode, done.stdout + done.stderr)


@contextmanager
def running(folder, *, name="run1", options=(), **tables):
    """The same in the background. A daemon that is still there at the end is stopped."""
    log = folder / "logs" / f"{name}.log"
    log.parent.mkdir(exist_ok=True)
    command = [*LOOPD, "start", write_config(folder, **tables), "--run", name, "--logs", log.parent, *options]
    with log.with_suffix(".out").open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as daemon:
        try:
            yield Run(log, process=daemon)
        finally:
            daemon.terminate()
