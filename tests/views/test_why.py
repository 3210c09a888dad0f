import re

import pytest

from loopd.journal.reader import read_run, run_folder
from loopd.views.terminal.why import explain_attempt
from tests.support.scripted import Script
from tests.support.site import two_agents


def story(script, number):
    state = read_run(script.log)[0]
    return "\n".join(explain_attempt(state.attempts[number], state, run_folder(script.log)))


@pytest.mark.parametrize("foreign", [(), (50, 51)])
def test_a_trace_that_belies_the_logged_verdict_is_pointed_out(tmp_path, foreign):
    script = Script(tmp_path / "run1.log").start()
    number = script.begin("1")
    script.drive(number, foreign=foreign)
    script.end(number)
    assert ("the stored trace gives foreign" in story(script, number)) == bool(foreign)


def test_an_error_of_many_lines_stays_under_its_label(tmp_path):
    script = Script(tmp_path / "run1.log").start()
    number = script.attempt("1", outcome="infra_fault", detail="Traceback\n  outcome    scored")
    assert "\n  outcome    scored" not in story(script, number)
    assert f"Traceback\n{' ' * 15}outcome" in story(script, number)


def test_an_infraction_has_its_time_speed_and_scenario_and_a_mark_among_lanes(tmp_path):
    told = story(two_agents(tmp_path / "run1.log"), 2)
    assert "[1] 5.00 s, 5.0 m/s, in Accident: Agent collided" in told
    drawn = told.partition("  map ")[2].partition("the route")[0]
    assert "[1]" in drawn and "•" in drawn
    assert len(re.findall("[⠁-⣿]", drawn)) > 40
