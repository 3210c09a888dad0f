"""Runs of the agent `witness`, and what they show."""

import json
from pathlib import Path

from loopd.journal.trace import read_trace

WITNESS = Path(__file__).with_name("agents") / "witness.py"
QUEUE, HOLD = {"latency": 0.15}, {"latency": 0.15, "latency_mode": "hold"}
FAULTY = {"camera_every": 2, "camera": {"drop": 0.2, "mask": 0.3}, "gnss": {"noise": 5}}


def witness(in_process=False, **options):
    env = {"WITNESS": "{folder}/witness.json"}
    return {"file": WITNESS, "config": json.dumps(options), "env": env, "in_process": in_process}


def attempts_of(run, agent):
    found = sorted((one for one in run.attempts if one.task.agent == agent), key=lambda one: one.task)
    assert found, run.output
    return found


def ticks_of(run, attempt):
    return list(read_trace(run.folder(attempt))[1])


def drives_of(run, agent):
    """For each attempt, all that the car did."""
    return [
        [(tick.control, tick.applied, tick.x, tick.y) for tick in ticks_of(run, attempt)]
        for attempt in attempts_of(run, agent)
    ]


def seen_by(run, agent):
    return [json.loads((run.folder(one) / "witness.json").read_text()) for one in attempts_of(run, agent)]


def periods_of(run, agent):
    return [[note.data["period"] for note in one.notes if note.topic == "pictures"] for one in attempts_of(run, agent)]
