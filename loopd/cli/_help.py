"""The list of commands in `loopd --help`, grouped by job."""

import inspect
from typing import Any

from typer.core import TyperGroup

JOBS = {
    "Start here, in this order": ("init", "doctor", "start", "report", "show"),
    "Watch and control a run": ("status", "runs", "stop", "slots", "wandb"),
    "Find out what went wrong": ("why", "debug", "replay", "timeline", "profile"),
    "Correct a run": ("skip", "void", "accept"),
    "Compare and publish": ("compare", "export", "bundle", "audit"),
    "Plan a run": ("estimate", "routes"),
    "Other": ("serve", "sim", "drill"),
}
COMMANDS = [name for names in JOBS.values() for name in names]


class CommandsByJob(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        """Each command has the whole first line of its help. Typer's own list would cut it to fit."""
        width = max(map(len, COMMANDS))
        for job, names in JOBS.items():
            with formatter.section(job):
                helps = (inspect.cleandoc(self.commands[name].help or "").splitlines()[0] for name in names)
                formatter.write_dl([(name.ljust(width), text) for name, text in zip(names, helps, strict=True)])
