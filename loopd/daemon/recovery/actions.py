"""What the recovery policy can decide. The scheduler carries it out."""

from typing import NamedTuple

from loopd.daemon.recovery.failure_source import Dependency
from loopd.journal.values import Task


class Retry(NamedTuple):
    task: Task


class WaitFor(NamedTuple):
    """The slot pauses before it tries this dependency again. The failure does not count against the task."""

    dependency: Dependency
    failure: str
    alert: bool


class GiveUpTask(NamedTuple):
    task: Task
    reason: str


class GiveUpAgent(NamedTuple):
    agent: str
    reason: str


class GiveUpTown(NamedTuple):
    town: str
    reason: str


class RetireSlot(NamedTuple):
    reason: str


class ExcludeNode(NamedTuple):
    node: str
    reason: str


Action = Retry | WaitFor | GiveUpTask | GiveUpAgent | GiveUpTown | RetireSlot | ExcludeNode
