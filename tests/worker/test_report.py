import io

import pytest

from loopd.contract.lines import Asking
from loopd.worker import report


class Interrupted(io.BytesIO):
    """As when the handler of SIGTERM raises, just after a line was written."""

    def flush(self):
        if self.getvalue().count(b"\n") == 1:
            raise InterruptedError


def test_a_line_is_sent_once_although_a_signal_interrupts_its_write(monkeypatch):
    monkeypatch.setattr(report, "_backlog", [])
    monkeypatch.setattr(report, "_sink", sink := Interrupted())
    with pytest.raises(InterruptedError):
        report.emit(Asking())
    report.note("density", "the last words")
    assert [b"asking" in line for line in sink.getvalue().splitlines()] == [True, False]
