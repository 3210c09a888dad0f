"""Routes and towns written for one test module, and what their attempts leave behind."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from loopd.journal.state import Attempt
from loopd.journal.trace import read_trace
from loopd.practice.town import BUILT_IN, Towns

AGENTS = Path(__file__).with_name("agents")

# Keypoints in the built-in town.
STREET = [(20, 1.75), (50, 1.75)]
RING = [(84.75, 20), (84.75, 52)]
BEND = [(84.75, 63), (63, 84.75)]
ACROSS_A_RED_LIGHT = [(-1.75, -40), (-1.75, 20)]  # red for the first seven seconds
PAST_A_STOP_SIGN = [(55, 1.75), (84.75, 20)]


def route(name, keypoints, town=BUILT_IN, extra=""):
    positions = "".join(f'<position x="{x}" y="{y}" z="0"/>' for x, y in keypoints)
    return f'<route id="{name}" town="{town}"><waypoints>{positions}</waypoints>{extra}</route>'


def write_routes(folder, *routes):
    """Returns the config's [routes] table."""
    (folder / "routes.xml").write_text(f"<routes>{''.join(routes)}</routes>")
    return {"file": folder / "routes.xml", "only": None}


def opendrive(latitude=0, longitude=0):
    """The built-in town, somewhere on Earth."""
    return Towns(None).load(BUILT_IN).opendrive.replace("+lat_0=0 +lon_0=0", f"+lat_0={latitude} +lon_0={longitude}")


@dataclass
class Driven:
    attempt: Attempt
    folder: Path

    @property
    def record(self):
        return self.attempt.record

    @property
    def infractions(self):
        return {kind: messages for kind, messages in self.record.infractions.items() if messages}

    @cached_property
    def ticks(self):
        return list(read_trace(self.folder)[1])

    @cached_property
    def diary(self):
        """What the agent wrote down."""
        return json.loads((self.folder / "diary.json").read_text())

    def note(self, topic):
        (note,) = (note for note in self.attempt.notes if note.topic == topic)
        return note


def driven(run, key=lambda task: task.route):
    """The run's attempts, which must all be scored, with the model proved to have driven.

    One may have hung and been tried again: the real client's Traffic Manager can deadlock on a busy machine.
    """
    attempts = [attempt for attempt in run.attempts if attempt.ended.cause != "child_hung"]
    assert run.status == 0 and len(run.attempts) <= len(attempts) + 1, run.output
    assert {(attempt.outcome, attempt.driver.verdict) for attempt in attempts} == {("scored", "verified")}, run.output
    return {key(attempt.task): Driven(attempt, run.folder(attempt)) for attempt in attempts}
