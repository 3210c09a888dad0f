"""What is kept of an agent's words. tests/views/site/test_words.py has them in a real run."""

import json

import numpy as np
import pytest

from loopd.agents import note
from loopd.contract.speech import MOST_FOR_A_TICK
from loopd.worker.model import speech


@pytest.fixture(autouse=True)
def nothing_heard():
    speech.take()


def printed(*pieces):
    for piece in pieces:
        speech._heard.add(piece)
    return [each["text"] for each in speech.take()]


def test_a_progress_bar_leaves_its_last_state_and_empty_lines_nothing():
    assert printed("1%\r50%\r", "100%", "\r\n\n", "done\n") == ["100%\ndone"]
    assert printed("\n") == []


def test_a_secret_is_masked_also_if_it_is_printed_in_pieces_or_was_exported_late(monkeypatch):
    assert printed("q7Zp31xk", "w0Lm88") == ["q7Zp31xkw0Lm88"]
    monkeypatch.setenv("SERVICE_TOKEN", "q7Zp31xkw0Lm88")
    assert printed("q7Zp31xk", "w0Lm88") == ["***"]
    note("sent", header="is q7Zp31xkw0Lm88", password="hunter22")
    assert speech.take() == [{"text": "sent", "data": {"header": "is ***", "password": "***"}}]


def test_a_tick_and_an_attempt_have_their_caps(tmp_path, monkeypatch):
    kept, rest = printed(*["word " * 100] * 1000)
    assert (len(kept), rest) == (MOST_FOR_A_TICK, "[loopd left out 496000 characters of this tick]")
    monkeypatch.setattr(speech, "MOST_FOR_AN_ATTEMPT", 100)
    file = speech.WordsFile(str(tmp_path), speech.take)
    for tick in range(1, 10):
        file.during(tick, lambda: note("ten letters"))
    lines = list(map(json.loads, (tmp_path / "words.jsonl").read_text().splitlines()))
    assert [line["tick"] for line in lines] == [1, 2, 3]
    assert "The rest is left out" in lines[-1]["text"]


@pytest.mark.parametrize(
    ("path", "kept"),
    [
        ([(1, 2), (3, 4)], [(1, 2), (3, 4)]),
        (np.array([[[1, 2, 9], [3, 4, 9]]], np.float16), [(1, 2), (3, 4)]),
        ([np.array([1, 2])], [(1, 2)]),
        (np.ones((1000, 2)), [(1, 1)] * 100),
        ([1, 2], None),
        ([(1, float("nan"))], None),
        ("left", None),
        (object(), None),
    ],
)
def test_a_bad_path_costs_only_itself(path, kept):
    note("plan", path, tensor=np.arange(2), thing={3}, nothing=float("nan"))
    (said,) = speech.take()
    assert (said.get("path"), "cannot keep" in said["text"]) == (kept, kept is None)
    assert said["data"] == {"tensor": [0, 1], "thing": "{3}", "nothing": "NaN"}
