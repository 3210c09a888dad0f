import os

import pytest

from loopd.process.capped_output import MOST_BYTES, CappedOutput


def test_the_head_and_the_tail_are_kept_and_positions_stay_valid(tmp_path):
    output = CappedOutput(tmp_path / "out")
    with output.path.open("ab", buffering=0) as child:
        child.write(b"first\n")
        for _ in range(2):
            child.write((b"x" * 1023 + b"\n") * (MOST_BYTES // 1024))
            position = output.end()
            child.write(b"before the cut\n")
            output.cut()
        child.write(b"last\n")
    text = output.path.read_bytes()
    assert len(text) < MOST_BYTES / 2
    assert text.startswith(b"first\n") and text.count(b"[loopd left out about 27 MiB here]") == 1
    assert output.last_words(position) == "before the cut\nlast\n"


@pytest.mark.parametrize("free_room", [os.remove, lambda path: os.truncate(path, 0)], ids=["deleted", "emptied"])
def test_reading_goes_on_after_the_user_has_freed_room(tmp_path, free_room):
    output = CappedOutput(tmp_path / "out")
    with output.for_the_child() as child:
        os.write(child.fileno(), b"a long and healthy start\n")
        position = output.end()
        free_room(output.path)
        os.write(child.fileno(), b"Signal 11\n")
    assert output.last_words(position) == "Signal 11\n"
