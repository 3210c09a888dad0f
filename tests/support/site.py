"""A scripted run with failures, and a real browser that has no network."""

import json
import os
import shutil
from contextlib import contextmanager
from dataclasses import replace
from itertools import product

import pytest

from loopd.contract.lines import Neighbour, Surroundings, encode_line
from loopd.journal import events as ev
from loopd.journal.attempt_files import Clip
from loopd.journal.facts import Depth
from loopd.journal.reader import read_run
from loopd.journal.trace import TRACE, read_trace
from loopd.journal.values import PlannedRoute, Task
from loopd.journal.writer import encode
from loopd.results.sources import load_sets
from loopd.sampling.sequence import rounds_of
from loopd.views.site.writer import write_site
from tests.support.clips import write_clip
from tests.support.results import HIT, record
from tests.support.scripted import FOREIGN, STALL, VERIFIED, Script

MARKUP = '<img src=x onerror="window.attacked=1"></script>&amp;#?'
HASTY = f"hasty {MARKUP}"
CHECKPOINTS = [f"tfpp_bench2drive_all_towns_regnety032_s_model_00{epoch}" for epoch in range(30, 35)]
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
    ending = {"outcome": "scored", "cause": "completed", "ticks": 200, "driver": VERIFIED}
    script.add(ev.AttemptEnded, attempt=crash, record=driven, **ending)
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


def _crowd(folder):
    """The car stands from tick 100, with a pedestrian under its bonnet and a barrier ahead."""
    header, ticks = read_trace(folder)
    ticks = list(ticks)
    x, y, yaw = ticks[99].x, ticks[99].y, ticks[99].yaw
    walker = Neighbour(8, x + 1.2, y + 0.5, 0, 0, 0.2, 0.2, kind="walker")
    around = Surroundings([walker, Neighbour(9, x + 6, y + 2.5, yaw, 0, 0.5, 1.5, kind="prop")])
    stood = [replace(tick, x=x, y=y, yaw=yaw, speed=0, around=around) for tick in ticks[99:]]
    (folder / TRACE).write_bytes(encode(header) + b"".join(map(encode_line, ticks[:99] + stood)))
    return {"x": x, "y": y}


def sweep(log):
    """Five checkpoints on routes 1, 10, 11 and 21, with two seeds. The daemon was killed.

    0 scores 70: it skipped route 21, and hit a car. Its attempt 1 hit one too, and was voided. 3 is accepted.
    1 scores 95: in attempt 8 it hits a pedestrian and a barrier on one tick, and stalls.
    2 has two results and a void timeout, a race has stopped 3, and 4 has not begun.
    """
    script = Script(log, ("1", "10", "11", "21"), CHECKPOINTS, (0, 1))
    named = dict.fromkeys(("loopd", "host", "socket", "mark", "config_path"), "")
    script.add(ev.DaemonStarted, pid=1, born=0, config={}, environment={}, order_seed=0, **named)

    def drive(agent, route, seed, result=None, foreign=(), during=lambda number: None, **ending):
        number = script.begin(route, agent=CHECKPOINTS[agent], seed=seed)
        script.drive(number, foreign=foreign)
        script.add(ev.Note, attempt=number, topic="override", level="stamp", text="no traffic")
        during(number)
        ending = {"outcome": "scored", "cause": "completed", "driver": FOREIGN if foreign else VERIFIED} | ending
        script.add(ev.AttemptEnded, attempt=number, slot=0, ticks=200, record=result or record(route), **ending)
        return number

    def pile_up(number):
        at = {"tick": 100, "game": 5, "speed": 5, **_crowd(script.folder(number))}
        for order, (kind, actor) in enumerate([("collisions_pedestrian", 8), ("collisions_layout", 9)], start=1):
            script.add(ev.InfractionSeen, attempt=number, number=order, kind=kind, message=f"It hit id={actor}", **at)
        script.add(ev.StallSeen, attempt=number, stall=STALL.model_copy(update={"first_tick": 101, "actors": [9]}))

    script.add(ev.AttemptVoided, attempt=drive(0, "1", 0, record("1", 100, HIT)), by="user", reason="wrong weights")
    drive(0, "1", 0)
    taken = drive(0, "1", 1, foreign=range(150, 201), outcome="void", cause="foreign")
    script.add(ev.AttemptAccepted, attempt=taken, reason="it was the last metres")
    for route, seed in product(("10", "11"), (0, 1)):
        drive(0, route, seed, record(route, 100, HIT if (route, seed) == ("11", 0) else None))
    script.add(ev.TasksSkipped, tasks=[Task(CHECKPOINTS[0], "21", seed) for seed in (0, 1)], reason="a broken map")
    drive(1, "1", 0, record("1", 100, {"collisions_vehicle": ["It hit id=8"]}), during=pile_up)
    for route, seed in list(product(("1", "10", "11", "21"), (0, 1)))[1:]:
        drive(1, route, seed)
    order = [route for route in rounds_of(read_run(log)[0]).places if route]
    for agent, route in product((2, 3), order[:2]):
        drive(agent, route, 0)
    timeout = drive(2, order[2], 0, record(order[2], 50, failure="Agent timed out"), cause="timed_out")
    script.add(ev.AttemptVoided, attempt=timeout, by="user", reason="the disk was slow")
    script.add(ev.AgentStopped, agent=CHECKPOINTS[3], verdict="worse", than=CHECKPOINTS[1], routes=2, error=0.01)
    return script


def write(log, folder, *others):
    """Returns the site's address."""
    return write_site(load_sets([str(one) for one in (log, *others)], log.parent, depth=Depth.WHOLE), folder).as_uri()


def visit(page, address):
    """In Firefox, `goto` waits in vain if only the part from # on changes."""
    if "#" in address and address.partition("#")[0] == page.url.partition("#")[0]:
        page.evaluate("(address) => { location.href = address; }", address)
    else:
        page.goto(address)


@contextmanager
def firefox():
    from playwright.sync_api import Error, sync_playwright

    program = shutil.which("firefox") or shutil.which("firefox-esr") or pytest.skip("Firefox is not installed")
    with sync_playwright() as playwright:
        browser = playwright.firefox.launch(channel="moz-firefox", executable_path=program)
        try:
            browser.new_context().close()
        except Error as error:
            pytest.skip(f"this Playwright cannot drive this Firefox, so use scripts/test-firefox: {error.message}")
        yield browser


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium") or shutil.which("google-chrome")
    if not program:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("neither chromium nor google-chrome is installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--host-resolver-rules=MAP * ~NOTFOUND"])
