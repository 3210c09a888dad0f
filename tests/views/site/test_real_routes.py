"""A site made from the unmodified Bench2Drive's 17 routes on the known maps, with two agents and two seeds.

It leaves a screenshot of each page in pytest's temporary folder.
"""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.support import loopd, real_data
from tests.support.evaluators import ERRING, bench2drive_routes, real_runner
from tests.support.runs import Run, write_config
from tests.support.site import CHECKPOINTS, visit

pytestmark = [pytest.mark.long, pytest.mark.timeout(2400)]

CONFIGS = {CHECKPOINTS[0]: '{"overtake": true}', CHECKPOINTS[1]: '{"shift": [4, 9, -3.5], "overtake": true}'}


@pytest.fixture(scope="session")
def run(tmp_path_factory):
    folder, runner = tmp_path_factory.mktemp("bench2drive"), real_runner("BENCH2DRIVE")
    config = write_config(
        folder,
        simulator={"maps": real_data() / "maps", "slots": 2, "faults": ["map-files"]},
        runner=runner,
        routes=bench2drive_routes() | {"seeds": [0, 1]},
        agents={name: {"file": ERRING, "python": runner["python"], "config": text} for name, text in CONFIGS.items()},
    )
    loopd("start", config, "--logs", folder, timeout=2200)
    return Run(folder / "run1.log")


def test_every_page_agrees_with_the_terminal(run, page, tmp_path):
    def look(name):
        assert page.evaluate("() => document.documentElement.scrollWidth <= innerWidth")
        page.screenshot(path=tmp_path / f"{name}.png")

    assert loopd("show", run.log, "--to", tmp_path / "site").returncode == 0
    site, report = (tmp_path / "site" / "index.html").as_uri(), run.report()
    for number, (name, agent) in enumerate(report["agents"].items()):
        visit(page, f"{site}#/?agent={name}")
        expect(page.locator(".agents a").nth(number)).to_contain_text(f"score {agent['driving_score']:.1f}")
        expect(page.locator(".total")).to_contain_text(f"{100 - agent['driving_score']:.1f} of 100 lost")
        expect(page.locator(".total")).to_contain_text("34 tasks")
    page.wait_for_function("() => document.querySelector('.card video')?.readyState > 1")
    look("gallery")

    visit(page, f"{site}#/attempt?agent={CHECKPOINTS[1]}&route=24211&seed=0")
    expect(page.locator(".legend")).to_contain_text("prop")
    look("attempt")

    compared = json.loads(loopd("compare", *(f"{run.log}:{name}" for name in CONFIGS), "--json").stdout)
    visit(page, f"{site}#/compare")
    expect(page.locator(".pairs").first.locator("tbody tr")).to_have_count(len(compared["flipped"]))
    look("compare")
    page.locator(".pairs a").first.click()
    expect(page.locator(".moments button").first).to_be_visible()
    look("pair")

    page.get_by_role("link", name="Report").click()
    expect(page.locator("section").last.locator("a")).to_have_count(68)
    look("report")

    for attempt in run.attempts:
        visit(page, f"{site}#/attempt?run=run1&id={attempt.id}")
        expect(page.get_by_role("heading", name=f"Attempt {attempt.id} of run1")).to_be_visible()
        if attempt.has_driven:
            expect(page.locator("output")).to_have_text(re.compile(r"^[\d.]+ s of [\d.]+ s · tick \d+ · \d+ m"))
