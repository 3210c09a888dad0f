"""A scripted run with failures, and a real browser that has no network."""

import json
import os
import shutil
from contextlib import contextmanager
from dataclasses import replace

import pytest

from loopd.contract.lines import encode_line
from loopd.journal import events as ev
from loopd.journal.attempt_files import Clip
from loopd.journal.trace import TRACE, read_trace
from loopd.journal.values import PlannedRoute
from loopd.journal.writer import encode
from tests.support.clips import write_clip
from tests.support.results import record
from tests.support.scripted import STALL, VERIFIED, Script

MARKUP = '<img src=x onerror="window.attacked=1"></script>&amp;#?'
HASTY = f"hasty {MARKUP}"
LANE = {"kind": "driving", "left": [[0, -2], [60, -2]], "right": [[0, 2], [60, 2]]}


def _halve_the_speed(folder):
    header, ticks = read_trace(folder)
    twice = enumerate((tick for tick in ticks for _ in range(2)), start=1)
    lines = [encode_line(replace(tick, tick=number, game=number / 20)) for number, tick in twice]
    (folder / TRACE).write_bytes(encode(header) + b"".join(lines))


def two_agents(log):
    """Attempt 1 is the machine's fault. In 2, HASTY hits a car at tick 100; in 3 it stalls. 4 and 5 are clean."""
    script = Script(log, agents=(HASTY, "careful"))
    header = json.loads(log.read_text())
    routes = [("1", "Town01", "Accident"), ("2", f"Town {MARKUP}", MARKUP)]
    header["routes"] = [
        PlannedRoute(id=route, town=town, length=100, scenarios=[kind], weather="night, rain").model_dump()
        for route, town, kind in routes
    ]
    log.write_text(json.dumps(header) + "\n")
    script.start().attempt("1", outcome="infra_fault", cause="simulator_died", detail=MARKUP)

    crash = script.begin("1")
    script.add(ev.Note, attempt=crash, source="model", topic="answer", text=f"I see {MARKUP}")
    script.drive(crash)
    plan = script.folder(crash) / "plan.json"
    plan.write_text(json.dumps(json.loads(plan.read_text()) | {"lanes": [LANE]}))
    hit = {"kind": "collisions_vehicle", "message": f"Agent collided with id=7 {MARKUP}"}
    script.add(ev.InfractionSeen, attempt=crash, number=1, tick=100, game=5, speed=5, x=24.4, y=4.8, **hit)
    driven = record("1", 100, {hit["kind"]: [hit["message"]]})
    script.add(ev.AttemptEnded, attempt=crash, outcome="scored", cause="completed", driver=VERIFIED, record=driven)
    write_clip(script.folder(crash), Clip(21, 140))

    stall = script.begin("2")
    script.drive(stall)
    script.add(ev.StallSeen, attempt=stall, stall=STALL)
    script.end(stall, cause="blocked", completion=50)
    for route in "12":
        clean = script.begin(route, agent="careful")
        script.drive(clean)
        _halve_the_speed(script.folder(clean))
        script.end(clean)
    return script


@contextmanager
def firefox():
    from playwright.sync_api import sync_playwright

    program = shutil.which("firefox-esr") or shutil.which("firefox") or pytest.skip("Firefox is not installed")
    with sync_playwright() as playwright:
        yield playwright.firefox.launch(channel="moz-firefox", executable_path=program)


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium") or shutil.which("google-chrome")
    if not program:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("neither chromium nor google-chrome is installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--host-resolver-rules=MAP * ~NOTFOUND"])
