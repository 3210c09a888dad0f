"""Five agents with names of 50 characters, on a laptop's screen. `sweep` says what each has driven."""

import re

import pytest
from playwright.sync_api import expect

from loopd.journal import events as ev
from loopd.journal.values import Task
from tests.support.results import record
from tests.support.scripted import VERIFIED, Script
from tests.support.site import CHECKPOINTS, sweep, visit, write

KEYS = [f"run1:{name}" for name in CHECKPOINTS]

# How many pixels of the view from above have each of these colours.
PIXELS = """(canvas, names) => {
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    const colourAt = (_, at) => `rgb(${data.slice(4 * at, 4 * at + 3).join(", ")})`;
    const colours = Array.from({ length: data.length / 4 }, colourAt);
    return names.map((name) => colours.filter((colour) => colour === ink[name]).length);
}"""


# One test takes every step, so that the suite launches few browsers, however its tests are shared out.
def test_a_sweep(page, tmp_path):
    site = write(sweep(tmp_path / "run1.log").log, tmp_path / "site")
    for step in (
        a_partial_run_leads_with_estimates,
        points_and_tallies_are_over_the_same_tasks,
        filters_are_exact_and_name_what_is_unknown,
        the_way_back_keeps_the_place,
        events_on_one_tick_can_be_told_apart,
        side_by_side_keeps_the_moment,
        the_applied_control_is_plotted,
        compare_lists_what_has_no_pair,
        the_reports_tables_keep_their_names_in_view,
    ):
        visit(page, "about:blank")
        step(page, site)
        assert page.evaluate("() => document.documentElement.scrollWidth <= innerWidth")
    a_halted_run(page, tmp_path)


def a_halted_run(page, tmp_path):
    """On route 1, attempt 1 is slow, 2 is clean and 3 has no tick. Attempts 4 and 5 are on route 2."""
    script = Script(
        tmp_path / "halted.log", agents=("slow", "clean", "broken"), routes="123", rules="leaderboard-2.0"
    ).start()
    slow = {"min_speed_infractions": ["Average speed is 50.0% of the surrounding traffic's one"]}
    script.drive(first := script.begin("1"))
    driven = record("1", 100, slow, rules="leaderboard-2.0")
    script.add(
        ev.AttemptEnded, attempt=first, outcome="scored", cause="completed", ticks=200, driver=VERIFIED, record=driven
    )
    script.add(ev.Note, attempt=script.begin("1", agent="clean"), topic="override", level="stamp", text="no traffic")
    script.drive(2)
    script.end(2)
    script.add(ev.AttemptEnded, attempt=script.begin("1", agent="broken"), outcome="agent_fault", cause="agent_error")
    script.drive(script.begin("2", agent="clean"))
    script.end(4)
    script.end(script.begin("2", agent="broken"), "infra_fault", "load_failed")
    script.add(ev.TaskSetAside, task=Task("broken", "2", 0), reason="it kept failing")
    site = write(script.stop("halted").log, tmp_path / "halted-site")

    visit(page, site)
    expect(page.get_by_role("status")).to_contain_text("and 1 of 5 tasks without a result")
    expect(page.locator(".card").last).to_contain_text("set aside: it kept failing")
    expect(page.locator(".uncounted .cost")).to_have_text(["Machine's fault in 1 attempt"])
    visit(page, f"{site}#/attempt?run=halted&id=1")
    expect(page.locator(".events")).to_contain_text("Slower than traffic−15.0Over the whole drive")
    expect(page.locator(".events")).not_to_contain_text("No ")
    expect(page.locator(".menu a")).to_have_text(["clean100.0"])
    visit(page, f"{site}#/pair?a=halted/1&b=halted/2")
    expect(page.locator(".moments")).to_have_text(["Slower than traffic", "No infraction, stall or crash."])
    visit(page, f"{site}#/pair?a=halted/1&b=halted/4")
    expect(page.get_by_role("alert")).to_contain_text("not of the same route")
    visit(page, f"{site}#/compare")
    expect(page.get_by_role("note")).to_have_text("Not aligned: Overrides.")
    visit(page, f"{site}#/compare?a=slow&b=broken")
    expect(page.locator(".pairs")).to_contain_text("broken")
    page.get_by_role("link", name="Route 1").click()
    expect(page.locator(".empty")).to_contain_text("There is no tick to show")
    expect(page.locator(".menu")).to_have_count(0)


def a_partial_run_leads_with_estimates(page, site):
    visit(page, site)
    expect(page.get_by_role("alert")).to_contain_text("Daemon lost in run1")
    expect(page.locator("#runs")).to_have_text("run1, lost")
    figures = ["0030score 70.0", "0031score 95.0", "0032estimate 100 (", "0033estimate 100 (", "0034no score"]
    expect(page.locator(".agents a")).to_contain_text(figures)
    expect(page.locator(".agents a").last).to_be_in_viewport(ratio=1)
    expect(page.locator(".costs")).not_to_contain_text("of 100")
    expect(page.locator(".remarks")).to_have_count(1)
    page.locator(".remarks summary").click()
    expect(page.locator(".remarks li").filter(has_text="no traffic")).to_have_count(1)


def points_and_tallies_are_over_the_same_tasks(page, site):
    visit(page, f"{site}#/?agent={KEYS[0]}")
    expect(page.locator(".total")).to_have_text("30.0 of 100 lost, on average over 8 tasks")
    expect(page.locator(".costs > .cost")).to_contain_text(["Skipped by the user in 2 tasks−25.0", "in 1 task−5.0"])
    expect(page.locator(".uncounted .cost")).to_have_text(["Hit a vehicle in 1 attempt", "Void result in 1 attempt"])
    expect(page.locator(".card .score")).to_have_text(["scores 0", "scores 0", "60.0", "100.0", "not counted"])
    expect(page.locator(".card .why")).to_contain_text(["a broken map", "a broken map", "wrong weights"])
    expect(page.locator(".card").nth(3)).to_contain_text("accepted")
    page.locator(".card").first.click()
    expect(page.locator(".empty")).to_contain_text("skipped by the user: a broken map. It scores 0.")


def filters_are_exact_and_name_what_is_unknown(page, site):
    visit(page, f"{site}#/?agent={CHECKPOINTS[1]}&route=1&show=all")
    expect(page.locator(".card .title b")).to_have_text(["Route 1, seed 0", "Route 1, seed 1"])
    expect(page.locator(".total b")).to_have_text("20.0")
    expect(page.locator("select[name=Agent]")).to_have_value(KEYS[1])
    visit(page, f"{site}#/?kind=void")
    expect(page.locator(".card")).to_have_count(2)
    for address, name in [
        ("?agent=", "agent"),
        ("?town=", "town"),
        ("compare?b=", "agent"),
        ("attempt?agent=", "agent"),
    ]:
        visit(page, f"{site}#/{address}x{len(address)}")
        expect(page.get_by_role("alert").last).to_contain_text(f"no {name} “x{len(address)}”")


def the_way_back_keeps_the_place(page, site):
    visit(page, f"{site}#/?show=all")
    page.locator(".card").nth(23).scroll_into_view_if_needed()
    card = page.locator(".card").nth(40)
    card.scroll_into_view_if_needed()
    card.focus()
    top = page.evaluate("() => scrollY")
    page.keyboard.press("Enter")
    expect(page.locator(".empty")).to_contain_text("Its score is unknown")
    page.evaluate("() => history.back()")
    expect(card).to_be_focused()
    assert page.evaluate("() => scrollY") == top > 1000


def events_on_one_tick_can_be_told_apart(page, site):
    visit(page, f"{site}#/attempt?run=run1&id=8")
    expect(page.locator("output")).to_contain_text("5.00 s of 10.00 s")
    current = page.locator(".event[aria-current] b")
    for key, name in [("n", "Hit an object"), ("n", "Stalled"), ("p", "Hit an object"), ("p", "Hit a pedestrian")]:
        page.keyboard.press(key)
        expect(current).to_have_text(name)
    first, second, third = (pin.bounding_box()["x"] for pin in page.locator(".track .pin").all())
    assert min(second - first, third - second) >= 18
    expect(page.locator(".legend span")).to_have_text(["ego", "vehicle", "pedestrian", "prop", "is hit"])
    assert min(page.locator(".above").evaluate(PIXELS, ["walker", "prop"])) > 15
    expect(page.locator(".above")).to_have_accessible_name(re.compile("actor 9"))

    page.get_by_role("button", name="Whole route").click()
    page.keyboard.press(" ")
    expect(page.get_by_role("button", name="Pause")).to_be_visible()
    expect(page.get_by_role("button", name="Follow the car")).to_be_visible()


def side_by_side_keeps_the_moment(page, site):
    visit(page, f"{site}#/attempt?run=run1&id=8&t=3")
    page.get_by_text("Side by side with…").click()
    page.locator(".menu a").first.click()
    expect(page.locator(".side .heading > .muted")).to_have_text(["3.0 s", "3.0 s"])
    expect(page.locator(".moments button")).to_contain_text(["Hit a pedestrian", "Hit an object", "Stalled"])
    page.locator(".moments button").nth(1).click()
    page.keyboard.press("n")
    expect(page.locator(".moments [aria-current]")).to_contain_text("Stalled")
    assert page.evaluate("() => document.documentElement.scrollHeight <= innerHeight")
    page.locator(".side .heading a").first.click()
    expect(page.locator("output")).to_contain_text("tick 101 ")


def the_applied_control_is_plotted(page, site):
    visit(page, f"{site}#/attempt?run=run1&id=3")
    expect(page.locator(".banner")).to_have_text("Likely driver: the Traffic Manager")
    expect(page.locator(".plot small")).to_have_text(["", "applied 0.85", "applied -0.40"])
    page.get_by_role("slider").fill("100")
    expect(page.locator(".plot small")).to_have_text(["", "", ""])


def compare_lists_what_has_no_pair(page, site):
    visit(page, f"{site}#/compare")
    expect(page.locator("h2")).to_contain_text(["2 pairs", "4 pairs", "4 tasks"])
    expect(page.locator(".unpaired tbody tr").first).to_contain_text("a broken map21 (seed 0) 21 (seed 1)")
    visit(page, f"{site}#/compare?b={KEYS[4]}")
    expect(page.get_by_role("alert")).to_contain_text("no finished route in common")


def the_reports_tables_keep_their_names_in_view(page, site):
    visit(page, site.replace("index.html", "report.html"))
    expect(page.get_by_role("alert")).to_contain_text("Daemon lost")
    scores = page.locator(".scroll").first
    assert scores.evaluate("(table) => table.scrollWidth <= table.clientWidth")
    problems, routes = (
        page.locator("section").filter(has=page.get_by_role("heading", name=name, exact=True))
        for name in ("Problems", "Routes")
    )
    problems.get_by_role("row").filter(has_text="wrong weights").get_by_role("link").click()
    expect(page.get_by_role("heading", name="Attempt 1 of run1")).to_be_visible()
    page.get_by_role("link", name="Report").click()
    routes.scroll_into_view_if_needed()
    scroller, last = routes.locator(".scroll"), routes.locator("tbody tr").last
    scroller.evaluate("(table) => table.scrollTo(9999, 9999)")
    corner, heading = scroller.bounding_box(), routes.locator("th").first.bounding_box()
    assert (heading["x"], heading["y"]) == pytest.approx((corner["x"], corner["y"]), abs=1)
    assert last.locator("td").nth(1).bounding_box()["x"] == pytest.approx(corner["x"] + heading["width"], abs=1)
    route, seed = (last.locator("td").nth(column).bounding_box() for column in (1, 2))
    assert seed["x"] == pytest.approx(route["x"] + route["width"], abs=1)
    page.evaluate("() => scrollTo(0, 99999)")
    expect(routes.locator("th").first).to_be_in_viewport(ratio=0.99)
    last.get_by_role("link").click()
    expect(page.locator(".empty")).to_contain_text("still to be driven")
    page.evaluate("() => history.back()")
    page.wait_for_function("() => [...document.querySelectorAll('.scroll')].some((table) => table.scrollTop > 100)")
