"""What an agent prints and notes in a real run, in the site and `loopd why`."""

import re

import pytest
from playwright.sync_api import expect

from tests.support import loopd
from tests.support.evaluators import TALKING, copy_of_small, write_routes
from tests.support.runs import start
from tests.support.site import write

TOKEN = "hf_" + "x7Kq2" * 7


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("words")
    agent = {"file": TALKING, "env": {"HF_TOKEN": TOKEN}, "show_words": "net.language"}
    agents = {"a": agent, "inside": agent | {"in_process": True}}
    tables = {"runner": copy_of_small(folder), "routes": write_routes(folder, {"1": [], "2": []})}
    return start(folder, agents=agents, recording={"clips": "all"}, **tables)


def test_each_attempt_keeps_its_own_words_by_tick_without_the_evaluators_or_a_secret(run):
    for attempt in run.attempts:
        said = loopd("why", run.log, "--attempt", attempt.id).stdout
        assert [" ".join(line.split()) for line in re.findall(r"tick \d+: .*", said)] == [
            "tick 0: loading with ***",
            "tick 1: I keep my lane",
            "tick 3: I see <b>[red]3",
            "tick 8: WARNING:root:a bend",
            "tick 8: turning (sure=0.5)",
            "tick 10: I slow down",
            "tick 12: I see <b>[red]12",
            f"tick {attempt.ended.ticks}: goodbye",
        ]
        assert TOKEN not in (run.folder(attempt) / "words.jsonl").read_text()


def test_a_printed_line_and_a_noted_path_appear_at_their_tick(run, page, tmp_path):
    write(run.log, tmp_path / "site")
    page.goto(f"{(tmp_path / 'site/index.html').as_uri()}#/attempt?agent=a&route=2")
    slider, current = page.get_by_label("Time"), page.locator(".notes [aria-current]")
    line, above = page.locator(".camera polyline").last, page.locator("canvas.above")
    for tick, words in ((2, "I keep my lane"), (3, "I see <b>[red]3"), (7, "I see <b>[red]3")):
        slider.fill(str(tick))
        expect(current).to_contain_text([words])
        expect(line).to_have_attribute("points", "")
        expect(above).not_to_have_attribute("aria-label", re.compile("planned"))
    slider.fill("8")
    expect(current).to_contain_text(["a bend", "turning (sure=0.5)"])
    expect(above).to_have_attribute("aria-label", re.compile("a planned path"))
    # The camera is 1 m ahead of the centre and 1.5 m high, and its focal length is 80 pixels.
    pixels = [float(number) for number in re.split("[ ,]", line.get_attribute("points"))]
    assert pixels == pytest.approx([80, 80, 80, 60, 120, 52], abs=0.5)
