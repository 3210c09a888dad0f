"""The recovery policy, row by row as the manual's table has it. No process is started, and no clock is read."""

import re

import pytest

from loopd.config.settings import Config
from loopd.contract.causes import Cause, Failure
from loopd.daemon.recovery import actions
from loopd.daemon.recovery.policy import Policy
from loopd.journal import events as ev
from loopd.journal.state import RunState
from loopd.journal.values import PlannedRoute, Task
from tests.support import ROOT

WORDS = {
    actions.Retry: "Retry",
    actions.WaitFor: "Wait",
    actions.GiveUpTask: "Set the task aside",
    actions.GiveUpTown: "Set the town's tasks aside",
    actions.GiveUpAgent: "Set the agent's tasks aside",
    actions.RetireSlot: "Stop using the slot",
    actions.ExcludeNode: "Exclude the node",
}
PATIENCE = 100


class Story:
    """Routes 0 to 8 are in one town, and 9 in another. Each step is `cause route`, or `launch` for a failed launch."""

    def __init__(self, towns="AAAAAAAAAB"):
        routes = [PlannedRoute(id=str(n), town=town, length=100) for n, town in enumerate(towns)]
        plan = {"rules": "bench2drive", "agents": ["a"], "routes": routes, "seeds": [0]}
        self.state = RunState(ev.RunStarted(loopd="0", name="r", config={}, fingerprint={}, utc=0, **plan))
        limits = {"attempts": 3, "halt_after": 3, "retire_after": 3, "patience": PATIENCE}
        self.policy = Policy(Config(agents={"a": {}}, recovery=limits, cluster={"exclude_after": 2}), self.state)
        self.now, self.decided = 0, []

    def ends(self, cause, routes, slot=0, node="", seconds=1, **ending):
        for route in routes:
            self.now += seconds
            labels = {"attempt": len(self.state.attempts) + 1, "slot": slot, "utc": self.now}
            self.state.apply(ev.AttemptStarted(task=Task("a", route, 0), number=1, folder="", **labels))
            self.state.apply(ev.AttemptEnded.of(Cause(cause), **labels, **ending))
            self._enter(self.policy.after_attempt(self.state.attempts[labels["attempt"]], self.now, node))
        return self

    def launches(self, times, seconds=1, node=""):
        for _ in range(times):
            self.now += seconds
            self._enter(self.policy.after_launch(0, Failure(Cause.LAUNCH_FAILED), self.now, node))
        return self

    def passes(self, routes, slot=0):
        return self.ends("completed", routes, slot)

    def _enter(self, decided):
        """A step's gravest action."""
        self.decided.append(max(map(type, decided), key=list(WORDS).index, default=None))


def crashes(story, routes, **more):
    return story.ends("simulator_died", routes, ticks=40, **more)


def one_slot_fails(story):
    for good, bad in ("03", "14", "25"):
        story.passes(good, slot=1).ends("child_killed", bad, ticks=40)
    return story


TABLE = {
    "A stop, or the end of a Slurm job, interrupted an attempt, any number of times": (
        lambda s: s.ends("preempted", "0" * 9)
    ),
    "A task failed fewer than `attempts` times": lambda s: crashes(s, "00"),
    "A task failed `attempts` times": lambda s: crashes(s, "000"),
    "A task was void twice for the same cause, or twice took longer than a whole Slurm job": (
        lambda s: s.ends("outlasted_job", "00")
    ),
    "Low disk space interrupted a task five times": lambda s: s.ends("disk_low", "0" * 5),
    "A route fails again within 5 m of the same place, or after another route has passed on that slot": (
        lambda s: crashes(s.passes("0"), "11223344", place=(3, 4))
    ),
    "The simulator fails in a town that has no result yet, while another town has one": (
        lambda _: Story("ABBBBB").passes("0").ends("simulator_died", "12345", phase="world_load")
    ),
    "A launch, a town or an agent has worked in this run, and now fails": lambda s: s.passes("0").ends(
        "load_failed", "1"
    ),
    "A launch has failed for longer than `patience`": lambda s: s.passes("0").launches(3, PATIENCE / 2),
    "A town has failed for longer than `patience`": (
        lambda s: s.passes("0").ends("simulator_died", "123", seconds=PATIENCE / 2, phase="world_load")
    ),
    "An agent has failed for longer than `patience`": lambda s: s.passes("0").ends(
        "load_failed", "123", seconds=PATIENCE / 2
    ),
    "A launch has never worked, and fails `attempts` times, but at least three times": lambda s: s.launches(3),
    "`retire_after` routes in a row fail on one slot, while another slot works": lambda _: one_slot_fails(
        Story("A" * 9)
    ),
    "loopd tries a slot that it had stopped using, and the slot fails once more": (
        lambda s: crashes(forgotten(s.launches(3)), "0")
    ),
    "An agent has never worked, and fails with the same cause `halt_after` times in a row, on at least two routes": (
        lambda s: s.ends("load_failed", "019")
    ),
    "An agent's results end with the same exception or crash on `halt_after` routes in a row": (
        lambda s: s.ends("agent_error", "012", detail="KeyError: 'x' (a.py, line 3)")
    ),
    "An agent's files changed, or it needs access to the simulator and cannot get it": (
        lambda s: s.ends("model_changed", "0", changed=["/a.py"])
    ),
    "A Slurm node fails `cluster.exclude_after` times in a row": lambda s: crashes(s, "01", node="n1"),
}


def forgotten(story):
    story.decided.clear()
    return story


def manuals_table():
    page = (ROOT / "docs/reference/recovery.md").read_text()
    section = page.partition("## When loopd stops trying")[2].partition("\n#")[0]
    return dict(re.findall(r"^\| (.*) \| (.*) \|$", section, re.MULTILINE)[1:])


def test_the_manual_has_these_rows_and_no_others():
    assert list(manuals_table()) == list(TABLE)


@pytest.mark.parametrize("row", TABLE)
def test_the_policy_does_what_the_manual_says_and_no_sooner(row):
    *earlier, last = TABLE[row](Story()).decided
    assert WORDS[last] == manuals_table()[row]
    assert set(earlier) <= {None, actions.Retry, actions.WaitFor}


def test_neither_one_route_nor_a_fault_of_all_nodes_empties_the_cluster():
    assert actions.ExcludeNode not in crashes(Story(), "00", node="good").decided
    story = Story()
    for node in "abcde":
        story.launches(2, node=node)
    assert story.decided.count(actions.ExcludeNode) == 3
    assert actions.RetireSlot in story.decided
