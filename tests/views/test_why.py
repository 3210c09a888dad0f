import pytest

from loopd.journal.reader import read_run, run_folder
from loopd.views.why import explain_attempt
from tests.support.scripted import Script


def story(script, number):
    state = read_run(script.log)[0]
    return "\n".join(explain_attempt(state.attempts[number], state, run_folder(script.log)))


@pytest.mark.parametrize("foreign", [(), (50, 51)])
def test_a_trace_that_belies_the_logged_verdict_is_pointed_out(tmp_path, foreign):
    script = Script(tmp_path / "run1.log").start()
    number = script.begin("1")
    script.drive(number, foreign=foreign)
    script.end(number)
    assert ("judged again, it is foreign" in story(script, number)) == bool(foreign)


def test_an_error_of_many_lines_stays_under_its_label(tmp_path):
    script = Script(tmp_path / "run1.log").start()
    number = script.attempt("1", outcome="infra_fault", detail="Traceback\n  outcome    scored")
    assert "\n  outcome    scored" not in story(script, number)
    assert f"Traceback\n{' ' * 15}outcome" in story(script, number)
