"""What the tables say, and leave out."""

import pytest

from loopd.journal import events as ev
from loopd.journal.values import Task
from loopd.views.names import short_names
from tests.support import loopd, real_data
from tests.support.results import HIT, RunLog, note, record

NETS = [f"simlingo_internvl2_1b_lr3e-5_bs64_town13_model_00{epoch}" for epoch in (10, 20, 30)]


@pytest.fixture
def sweep(tmp_path):
    run = RunLog(tmp_path / "sweep.log", agents=NETS).start()
    for net, score in zip(NETS, (40, 100, 70), strict=True):
        run.attempt("1", record(1, score), agent=net, during=[note("override", "thinner traffic", "stamp")])
        if net != NETS[0]:
            run.attempt("2", record(2, 100, HIT), agent=net, during=[note("override", "thinner traffic", "stamp")])
    run.add(ev.TasksSkipped, tasks=[Task(NETS[0], "2", 0)], reason="broken")
    return run.finish().path


def test_latex_has_labels_the_best_in_bold_and_each_remark_once(sweep):
    labels = [f"--agent={net}=Epoch {net[-2:]}" for net in NETS]
    latex = loopd("report", sweep, *labels, "--columns", "driving_score,completion", "--format", "latex").stdout
    rows = latex.partition("\\midrule\n")[2].splitlines()[:3]
    assert rows == [
        r"Epoch 10\textsuperscript{a} & 20.00 & 20.00 \\",
        r"Epoch 20 & \textbf{80.00} & \textbf{100.00} \\",
        r"Epoch 30 & 65.00 & 85.00 \\",
    ]
    assert (latex.lower().count("thinner traffic"), latex.count("broken")) == (1, 1)


def test_nothing_is_bold_among_agents_that_drove_different_routes(sweep, tmp_path):
    other = RunLog(tmp_path / "other.log", agents=["new"], routes=["1"]).start()
    other.attempt("1", record(1), agent="new")
    labels = f"--agent=sweep:{NETS[1]}=Old", "--agent=other:new=New"
    latex = loopd("report", sweep, other.finish().path, *labels, "--format", "latex").stdout
    assert [word in latex for word in ("\nOld", "\nNew", "drove different routes", "textbf")] == [True] * 3 + [False]


@pytest.mark.parametrize(("column", "why"), [("comfortness", "metric_info.json"), ("mean_ability", "all five")])
def test_an_absent_figure_of_bench2drive_is_explained(sweep, column, why):
    assert why in loopd("report", sweep, "--columns", f"ds,{column}").stderr


def test_no_view_speaks_of_reruns_or_a_floor_that_it_does_not_have(sweep):
    for command in (["report", "--table", "scores"], ["status"], ["audit"]):
        said = loopd(command[0], sweep, *command[1:]).stdout.lower()
        assert "80.0" in said and not any(word in said for word in ("rerun", "floor", "estimate"))


def test_an_audit_of_several_agents_has_a_score_for_each_and_no_mean(sweep):
    said = loopd("audit", sweep).stdout
    assert [score in said for score in ("20.00", "80.00", "65.00", "55.00")] == [True, True, True, False]


def test_a_partial_run_has_no_score_in_any_table(tmp_path):
    run = RunLog(tmp_path / "run1.log", routes=list(map(str, range(100)))).start()
    for route in range(6):
        run.attempt(str(route), record(route))
    commands = [["report"], ["report", "--by", "town"], ["report", "--columns", "ds"], ["status"], ["audit"]]
    for command, *options in commands:
        said = loopd(command, run.path, *options).stdout.lower()
        assert said and "driving score" not in said and "6.00" not in said


def test_a_comparison_names_its_sides(sweep):
    said = loopd("compare", f"{sweep}:{NETS[1]}", f"{sweep}:{NETS[2]}", "--format", "markdown").stdout
    (ledger,) = (line for line in said.splitlines() if line.startswith("| Item"))
    assert "0020 |" in ledger and "0030 |" in ledger


@pytest.mark.parametrize("names", [NETS, [f"{'long_' * 5}lr{rate}{'_name' * 5}" for rate in (1, 3)]])
def test_long_names_stay_apart(names):
    short = short_names(names, 24).values()
    assert (len(set(short)), max(map(len, short)) <= 24) == (len(names), True)


@pytest.mark.parametrize(
    ("pattern", "short"),
    [
        ("transfuser_regnety_lr{}e-4_all_towns_model_0030", "…lr1e-4…"),
        ("transfuser_regnety_wd{}.5_all_towns_model_0030", "…wd1.5…"),
        ("net_lr1e-4_regnety_all_towns_model_{}", "net_lr…l_towns_model_1"),
        ("transfuser_regnety_lr1e-4_towns_model_{}", "transfus…_towns_model_1"),
    ],
)
def test_a_short_name_has_no_part_of_a_number(pattern, short):
    assert short_names([pattern.format(1), pattern.format(3)], 24)[pattern.format(1)] == short


def test_a_column_that_needs_maps_says_so():
    refused = loopd("report", real_data() / "results" / "zoo_vad.json", "--columns", "mean_ability")
    assert (refused.returncode, "--maps" in refused.stderr) == (2, True)
