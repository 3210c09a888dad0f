import json

import pytest

from loopd.contract.causes import Cause
from loopd.contract.results import EVALUATOR_FACTS
from loopd.judge.machine_errors import machine_cause
from loopd.worker.evaluator.facts import Facts


def test_a_machines_error_is_seen_through_that_of_an_agent_in_process(tmp_path):
    with pytest.raises(ValueError), Facts(str(tmp_path)).on_error(Cause.AGENT_ERROR):
        raise ValueError("the planner failed") from RuntimeError("CUDA out of memory")
    assert machine_cause(json.loads((tmp_path / EVALUATOR_FACTS).read_text())["detail"]) is Cause.OUT_OF_MEMORY
