import pytest

from loopd.process.capped_output import CappedOutput
from loopd.process.diagnostics import first_cause

PLACE = "LowLevelFatalError [File:Unknown] [Line: 7]"
NOTICE = "error: harmless notice at start-up\n"


@pytest.mark.parametrize(
    ("text", "since", "cause"),
    [
        (f"{PLACE} \nthe renderer gave no frame\nSignal 11 caught.\n", 0, f"{PLACE} the renderer gave no frame"),
        (f"{NOTICE}{PLACE} \r\nout of memory\r\nSignal 11 caught.\r\n", 0, f"{PLACE} out of memory"),
        (f"{NOTICE}Signal 11 caught.\nExiting.\n", len(NOTICE), "Signal 11 caught."),
        (NOTICE, len(NOTICE), ""),
        ("error: XDG_RUNTIME_DIR not set in the environment.\nIllegal instruction\n", 0, "Illegal instruction"),
        ("ERROR: Invalid session: no stream available\n" * 30_000 + "Signal 11 caught.\n", 0, "Signal 11 caught."),
    ],
    ids=["next line", "after noise", "since it was healthy", "silent", "known noise", "after a megabyte"],
)
def test_the_reason_for_a_crash(tmp_path, text, since, cause):
    (tmp_path / "out").write_text(text)
    assert first_cause(CappedOutput(tmp_path / "out").last_words(since)) == cause
