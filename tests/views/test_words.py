import pytest

from loopd.errors import did_you_mean
from loopd.results.live import OpenWait
from loopd.views.terminal.overview import waits_table
from loopd.views.terminal.words import time_range


@pytest.mark.parametrize(
    ("low", "high", "shown"),
    [
        (0, 0.2, "1 s"),
        (3, 8, "3–8 s"),
        (40, 70, "40–70 s"),
        (202, 1680, "3–28 min"),
        (20, 900, "1–15 min"),
        (5400, 10800, "1.5–3.0 h"),
        (1790, 1800, "30 min"),
    ],
)
def test_a_range_of_times_has_one_unit(low, high, shown):
    assert time_range(low, high) == shown


@pytest.mark.parametrize(("town", "offered"), [("Town12", ""), ("Town2", "Town02"), ("Town10", "Town10HD")])
def test_a_name_with_another_number_is_not_offered(town, offered):
    assert did_you_mean(town, ["Town01", "Town02", "Town10HD"]) == f" Did you mean {offered!r}?" * bool(offered)


def test_no_process_is_said_to_wait_for_itself():
    table = waits_table([OpenWait(0, "child", "child", "build", 1, 9)])
    assert [str(cell) for column in table.columns[1:3] for cell in column.cells] == ["child", "its own work"]
