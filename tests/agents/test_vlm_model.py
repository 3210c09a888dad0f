"""The vision-language agent with its real model, as configs/vlm.toml ships. scripts/test-vlm runs this."""

import importlib.util
from statistics import median

import pytest

from tests.support import ROOT, loopd
from tests.support.runs import Run

pytestmark = [
    pytest.mark.long,
    pytest.mark.timeout(1800),
    pytest.mark.skipif(
        not importlib.util.find_spec("transformers"), reason="needs the extra vlm: use scripts/test-vlm"
    ),
]


def test_the_real_model_loads_once_and_drives_two_routes(tmp_path):
    done = loopd("start", ROOT / "configs" / "vlm.toml", "--logs", tmp_path, timeout=1700)
    assert done.returncode == 0, done.stdout + done.stderr
    run = Run(tmp_path / "run1.log")
    assert [(attempt.outcome, attempt.driver.verdict) for attempt in run.attempts] == [("scored", "verified")] * 2
    (loading,) = run.events("note", topic="weights")
    assert [check.data["clean"] for check in run.events("note", topic="reuse")] == [True]

    print(f"\n{loading.text}")
    for attempt in run.attempts:
        answers = [note.data for note in attempt.notes if note.topic == "answer"]
        assert any(answer["choice"] for answer in answers)
        print(
            f"{attempt.task}: {attempt.cause}; wall ÷ game {attempt.record.ratio:.1f}; "
            f"{len(answers)} questions, median {median(answer['seconds'] for answer in answers):.2f} s"
        )
