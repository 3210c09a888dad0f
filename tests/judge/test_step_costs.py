import pytest

from loopd.contract.profile import Frame, Profile
from loopd.judge.step_costs import MOST_COSTS, added_up, step_costs
from loopd.results.profiles import speedscope
from loopd.views.terminal.step_costs import in_lines

STEP = Frame("/team/agent.py", "run_step", 40, 2, "self.save")
PNG = [
    Frame("/site-packages/PIL/Image.py", "save", 1, 0, ""),
    Frame("/site-packages/PIL/PngImagePlugin.py", "_save", 1, 0, ""),
]
MODULE = Frame("/site-packages/torch/nn/modules/module.py", "_call_impl", 1, 0, "")


def saving(line, calls=""):
    return Frame("/team/agent.py", "save", line, 2, calls)


def profile_of(*stacks, written=10**9):
    frames = list(dict.fromkeys(frame for stack, _ in stacks for frame in stack))
    return Profile(1000, 100, written, frames, [([*map(frames.index, stack)], samples) for stack, samples in stacks])


def test_a_functions_lines_that_write_pictures_are_one_cost_and_the_network_is_charged_to_the_line_that_calls_it():
    network = [STEP._replace(line=30), MODULE, Frame("/repository/model.py", "forward", 9, 1, ""), MODULE]
    profile = profile_of(([STEP, saving(212), *PNG], 20), ([STEP, saving(213), *PNG], 18), (network, 61), ([STEP], 1))
    assert in_lines(step_costs(profile)) == [
        "100.0 ms per step, over 1000 steps",
        "61% in run_step(), at agent.py:30, running the network",
        "38% in save(), at agent.py:212, writing PNG files",
        "Avoidable: 38 s in save(), at agent.py:212, writing PNG files",
        "Written: 1.0 GB, or 1.0 MB per step",
    ]


@pytest.mark.parametrize(
    ("stack", "written", "expected"),
    [
        ([saving(1, "cv2.imwrite str")], 10**9, ("writing images", True)),
        ([saving(1, "cv2.imencode")], 10**9, ("encoding images", False)),
        ([saving(1), *PNG], 0, ("writing PNG files", False)),
        ([saving(1), Frame("/x/matplotlib/figure.py", "savefig", 1, 0, ""), *PNG], 10**9, ("drawing plots", True)),
        ([saving(1), Frame("/lib/python3.8/json/__init__.py", "dump", 1, 0, "")], None, ("writing JSON", True)),
        ([saving(1, "print self.model"), MODULE], 10**9, ("running the network", False)),
        ([saving(1, "np.linalg.inv")], 10**9, (None, False)),
    ],
)
def test_the_kind_of_work(stack, written, expected):
    (cost,) = step_costs(profile_of((stack, 1), written=written)).costs
    assert (cost.work, cost.avoidable) == expected


def test_the_summary_is_short_but_keeps_the_slowest_avoidable_part_and_attempts_add_up():
    costs = step_costs(profile_of(*(([STEP._replace(line=line)], 9) for line in range(11)), ([saving(1), *PNG], 1)))
    both = added_up([costs, costs])
    assert (len(both.costs), both.steps, both.written_bytes) == (MOST_COSTS + 1, 2000, 2 * 10**9)
    assert (both.costs[-1].seconds, both.costs[-1].avoidable) == (2, True)


def test_speedscope_gets_each_agents_stacks_in_seconds():
    one, other = profile_of(([STEP, saving(5)], 3), ([STEP], 1)), profile_of(([saving(5)], 1), ([STEP, saving(5)], 1))
    exported = speedscope({"a": [one, other], "never sampled": [profile_of()]}, "run")
    (sampled,) = exported["profiles"]
    names = [[exported["shared"]["frames"][at]["name"].split()[0] for at in stack] for stack in sampled["samples"]]
    assert names == [["run_step"], ["run_step", "save"], ["save"]]
    assert (sampled["weights"], sampled["endValue"]) == ([25, 125, 50], 200)
