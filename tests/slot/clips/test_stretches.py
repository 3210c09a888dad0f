from hypothesis import given
from hypothesis import strategies as st

from loopd.slot.clips.stretches import Stretches

BEFORE, AFTER, LONGEST = 100, 40, 400  # ticks, at 20 Hz


def drive(length, marks=(), stall=None, everything=False):
    """`stall` is (the tick at which the car stops, the tick at which that is called a stall or None)."""
    stretches, clips, forgotten, most_held = Stretches(everything=everything), [], [], 0
    for tick in range(1, length + 1):
        stretches.add(tick)
        if tick in marks:
            stretches.mark(tick)
        if stall and tick == stall[1]:
            stretches.mark(stall[0])
        if tick % 5 == 0 or tick == length:
            more, dropped = stretches.settle(stall[0] if stall and tick >= stall[0] else None, over=tick == length)
            clips, forgotten = clips + more, forgotten + dropped
        most_held = max(most_held, tick - len(forgotten) - sum(clip.last - clip.first + 1 for clip in clips))
    return clips, forgotten, most_held


def test_a_clean_drive_has_no_clip_and_holds_only_its_last_seconds():
    clips, forgotten, most_held = drive(1000)
    assert (clips, len(forgotten)) == ([], 1000)
    assert most_held <= BEFORE + 5


def test_events_close_together_share_a_clip():
    assert drive(1000, {50, 300, 400, 990})[0] == [(1, 90), (200, 440), (890, 1000)]


def test_a_stall_that_is_recognised_minutes_later_has_a_clip_of_how_it_began():
    clips, _, most_held = drive(4000, stall=(300, 3000))
    assert clips == [(300 - BEFORE, 300 + AFTER)]
    assert most_held < 3 * BEFORE
    assert drive(1000, stall=(300, None))[0] == []


def test_all_of_a_drive_comes_in_parts():
    assert drive(900, everything=True)[0] == [(1, 400), (401, 800), (801, 900)]


@given(st.integers(1, 1200), st.sets(st.integers(1, 1200), max_size=12))
def test_just_the_ticks_around_events_are_saved_and_each_tick_is_settled_once(length, marks):
    clips, forgotten, most_held = drive(length, marks)
    saved = [tick for clip in clips for tick in range(clip.first, clip.last + 1)]
    around = {tick for mark in marks if mark <= length for tick in range(mark - BEFORE, mark + AFTER + 1)}
    assert set(saved) == around & set(range(1, length + 1))
    assert sorted(saved + forgotten) == list(range(1, length + 1))
    assert most_held <= LONGEST + 2 * BEFORE + 10
