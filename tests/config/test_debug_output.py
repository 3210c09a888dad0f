from loopd.config.plan import load_plan
from tests.support.runs import write_config


def test_debug_output_may_change_when_a_run_resumes(tmp_path):
    with_it, without = (
        load_plan(write_config(tmp_path, agents={"mine": {"debug_output": value}})).fingerprint()
        for value in (True, False)
    )
    assert with_it == without
