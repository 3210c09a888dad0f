"""The site as a person uses it: opened from a file, in a real browser with no network, on a laptop's screen."""

import io
import re
import shutil

import pytest
from PIL import Image
from playwright.sync_api import expect

from loopd.results.sources import load_sets
from loopd.views.site.addresses import where_to_watch
from tests.support import ROOT, until
from tests.support.clips import grey_of
from tests.support.conditions import driven
from tests.support.site import HASTY, MARKUP, two_agents, visit, write


def filter_by(page, name, label):
    page.locator(f"select[name={name}]").select_option(label=label)


def expect_camera_at(page, tick):
    """A new clip shows its first frame until it has loaded and been moved, so the picture is waited for."""

    def grey():
        with Image.open(io.BytesIO(page.locator("video").screenshot())) as picture:
            return picture.getpixel((picture.width // 2, picture.height // 2))[0]

    until(lambda: grey() == pytest.approx(grey_of(tick), abs=4), timeout=20)


def expect_only_text(page):
    expect(page.locator("main")).to_contain_text(MARKUP[-16:])  # A long name loses its middle.
    assert page.evaluate("() => [window.attacked ?? 0, document.querySelectorAll('img[src=x]').length]") == [0, 0]
    assert page.evaluate("() => document.documentElement.scrollWidth <= innerWidth")


# One test visits every page, so that the suite launches few browsers, however its tests are shared out.
def test_a_visit(page, tmp_path):
    log = two_agents(tmp_path / "my run #1.log").stop().log
    write(log, tmp_path / "written")
    site = ((tmp_path / "written").rename(tmp_path / "sent to a colleague") / "index.html").as_uri()
    filter_the_gallery(page, site)
    watch_an_attempt(page)
    compare_two_agents(page, site + "#" + where_to_watch(*load_sets([str(log)], tmp_path)).rpartition("#")[2])
    follow_the_report(page)
    look_at_a_run_of_the_first_release(page, tmp_path)
    follow_a_curve(page, tmp_path)


def follow_a_curve(page, tmp_path):
    site = write(driven(tmp_path / "lag.log", agent=MARKUP).log, tmp_path / "lag-site")
    for start in (site.replace("index.html", "report.html"), f"{site}#/curves"):
        visit(page, start)
        expect_only_text(page)
        page.locator(".curve a").last.click()
        page.get_by_role("link", name="Route 1").click()
        expect(page.locator(".side .name")).to_have_text([re.compile("@clean$"), re.compile("@lag$")])
        expect(page.locator(".side .score")).to_have_text(["100.0", "40.0"])

    visit(page, f"{site}#/attempt?run=lag&id=2&t=2.1")
    expect(page.locator(".delay")).to_have_text(
        "The car follows the answer to tick 37, which arrived 0.2 s (4 ticks) late. "
        "The answer to tick 41 will arrive on tick 45."
    )
    expect(page.locator(".plot .label").last).to_have_text("Steer0.18answer 0.20")


def filter_the_gallery(page, site):
    visit(page, site)
    scores = page.locator(".card .score")
    expect(scores).to_have_text(["50.0", "60.0", "not counted"])
    expect(page.locator(".cost").first).to_have_text("Blocked in 1 task−12.5")
    expect_only_text(page)
    for name, label, left in [
        ("Scenario", MARKUP, ["50.0"]),
        ("Town", "Town01", ["60.0", "not counted"]),
        ("Agent", "careful", []),
        ("Infraction", "Hit a vehicle", ["60.0"]),
    ]:
        visit(page, site + "#/")
        expect(scores).to_have_count(3)
        filter_by(page, name, label)
        expect(scores).to_have_text(left)
    page.reload()
    expect(scores).to_have_text(["60.0"])
    page.locator(".card").focus()
    page.keyboard.press("Enter")


def watch_an_attempt(page):
    clock, slider = page.locator("output"), page.get_by_role("slider")
    expect(clock).to_contain_text("tick 100 ")
    expect_camera_at(page, 100)
    expect_only_text(page)
    for fact in ("5.0 s · 5.0 m/s · Accident", "night, rain", "verified", "Try 1: infra fault", f"I see {MARKUP}"):
        expect(page.locator("aside")).to_contain_text(fact)
    assert page.evaluate("() => document.documentElement.scrollHeight <= innerHeight")

    def instruments():
        return page.locator(".above").evaluate("(canvas) => canvas.toDataURL()"), page.locator(
            ".plot"
        ).last.inner_text()

    before, box = instruments(), slider.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + 10)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] / 4, box["y"] + 10, steps=3)
    page.mouse.up()
    tick = int(slider.input_value())
    assert 45 < tick < 55
    assert all(now != then for now, then in zip(instruments(), before, strict=True))
    page.keyboard.press("ArrowRight")
    expect(page).to_have_url(re.compile(f"t={(tick + 1) / 20:.2f}$"))
    page.reload()
    expect(clock).to_contain_text(f"tick {tick + 1} ")
    expect_camera_at(page, tick + 1)

    page.keyboard.press(" ")
    page.wait_for_function(f"() => document.querySelector('input[type=range]').value > {tick + 10}")
    page.keyboard.press(" ")
    assert page.locator("video").evaluate("(video) => video.played.length") > 0
    slider.fill("150")
    expect(page.get_by_role("button", name="Go to the nearest clip")).to_be_visible()
    page.keyboard.press("p")
    expect_camera_at(page, 100)

    light = instruments()[0], page.evaluate("() => getComputedStyle(document.body).backgroundColor")
    page.get_by_role("button", name="Light or dark").click()
    assert instruments()[0] != light[0]
    expect(page.locator("body")).not_to_have_css("background-color", light[1])


LEAVE_AS_THE_TIMER_FIRES = """(address) => {
    const [later, due] = [setTimeout, []];
    window.setTimeout = (callback) => due.push(callback);
    document.body.dispatchEvent(new KeyboardEvent("keydown", { key: "ArrowRight", bubbles: true }));
    window.setTimeout = later;
    location.href = address;
    due.forEach((callback) => callback());
    return due.length;
}"""


def compare_two_agents(page, address):
    """The player writes its moment into the address after a delay. That must not undo a move to another page."""
    expect(page).to_have_url(re.compile(r"t=5\.00$"))
    assert page.evaluate(LEAVE_AS_THE_TIMER_FIRES, address)
    expect(page.locator(".pairs").first.locator("tbody tr")).to_have_count(2)
    expect_only_text(page)
    page.get_by_role("link", name="Route 1").click()
    clocks = page.locator(".side .heading > .muted")
    expect(clocks).to_have_text(["5.0 s", re.compile(r"^(9\.9|10\.[01]) s")])  # The careful one drives half as fast.
    expect_camera_at(page, 100)
    page.get_by_role("slider").fill("10")
    expect(page).to_have_url(re.compile("m=10.0"))
    page.reload()
    expect(clocks).to_have_text([re.compile(r"^2\.[01] s"), re.compile(r"^(3\.9|4\.[01]) s")])
    page.get_by_role("button", name="Play").click()
    page.wait_for_function("() => document.querySelector('input[type=range]').value > 12.5")
    page.get_by_role("button", name="Pause").click()
    hasty, careful = (float(text.split()[0]) for text in clocks.all_inner_texts())
    assert careful == pytest.approx(2 * hasty, abs=0.5)
    expect_only_text(page)


def follow_the_report(page):
    page.get_by_role("link", name="Report").click()
    expect_only_text(page)
    page.get_by_role("row").filter(has=page.get_by_title(HASTY)).get_by_role("link", name="2", exact=True).click()
    expect(page.locator(".event b")).to_have_text(["Stalled", "Blocked"])
    expect(page.locator(".above")).to_be_visible()
    visit(page, page.url.replace("route=2", "route=3"))
    expect(page.get_by_role("alert")).to_contain_text("no such attempt")


def look_at_a_run_of_the_first_release(page, tmp_path):
    stored = shutil.copytree(ROOT / "tests" / "stored", tmp_path / "stored")
    site = write(stored / "v1.log", tmp_path / "old")
    visit(page, f"{site}#/?show=all")
    expect(page.locator(".card")).to_have_count(5)
    visit(page, f"{site}#/attempt?run=v1&id=5")
    expect(page.locator("output")).to_contain_text("m along the route")
    expect(page.locator("aside")).to_contain_text("none were saved")
