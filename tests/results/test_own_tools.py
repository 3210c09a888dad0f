"""Results on their way into notebooks and papers."""

import re
import subprocess
import sys
import textwrap

import pytest

from loopd.errors import InputError
from loopd.results import load
from loopd.results.compare import compare
from loopd.results.sources import load_each
from loopd.views.tables import as_csv, with_columns
from loopd.views.tables.latex import as_latex
from loopd.views.tables.report import every_figure, grouped_table, report_tables
from tests.support import ROOT, loopd
from tests.support.benchmarks import SETS, known_record, known_run
from tests.support.results import HIT

KNOWN = SETS["Bench2Drive-220"]
ACCIDENTS, CUT_INS = (
    [route for route, facts in KNOWN.routes.items() if facts.scenario == kind] for kind in ("Accident", "ParkingCutIn")
)


@pytest.fixture
def log(tmp_path):
    """Agent b collides on each Accident route with seed 0."""
    (tmp_path / "logs").mkdir()
    run = known_run(tmp_path / "logs/run1.log", KNOWN, seeds=(0, 1), only=ACCIDENTS + CUT_INS, agents="ab")
    for agent in "ab":
        for seed in (0, 1):
            for route in ACCIDENTS + CUT_INS:
                hit = HIT if (agent, seed, route in ACCIDENTS) == ("b", 0, True) else None
                run.attempt(route, known_record(KNOWN, route, 100, hit), agent=agent, seed=seed)
    return run.path


def test_a_route_row_has_its_scenario_weather_infractions_penalty_and_folder(log):
    row = next(row for row in load(log).routes if (row.agent, row.route) == ("b", ACCIDENTS[0]))
    assert (row.scenario, row.infractions, row.penalty) == ("Accident", {"collisions_vehicle": 1}, 0.6)
    assert (row.weather, row.folder) == (KNOWN.routes[row.route].weather, str(log.parent / "run1" / "21"))


def test_scores_by_scenario_town_and_weather(log):
    report = load(log)
    rows = with_columns(grouped_table(report, "scenario"), ["Driving score"]).rows[2:]
    assert [tuple(row.values()) for row in rows] == [("b", "Accident", 80), ("b", "ParkingCutIn", 100)]
    for groups in report.agents["b"].by.values():
        assert len(groups) > 1
        assert sum(each.driving_score * each.planned for each in groups.values()) == pytest.approx(90 * 20)


def test_chosen_columns_make_a_papers_table(log):
    latex = loopd("report", log, "--agent", "b", "--columns", "success_rate,overtaking", "--format", "latex").stdout
    assert "\n".join([r"\midrule", r"b & 75.00 $\pm$ 35.36 & 50.00 $\pm$ 70.71 \\", r"\bottomrule"]) in latex
    assert "standard deviation over 2 seeds" in latex


def test_the_csv_keeps_a_figure_and_its_deviation_apart(log):
    table = with_columns(report_tables(load(log))["scores"], ["driving_score"])
    assert as_csv(table).splitlines()[0].startswith('"Agent","Driving score","Driving score, sd"')
    assert r"90.00 $\pm$ 14.14" in as_latex(table)


def test_an_unknown_agent_or_column_gets_the_choices(log):
    refused = loopd("report", log, "--agent", "c=Ours")
    assert (refused.returncode, "Choose from a, b" in refused.stderr) == (2, True)
    with pytest.raises(InputError, match=r"no column 'sucess'. Did you mean .?success"):
        with_columns(every_figure(load(log)), ["sucess"])


def test_a_comparison_says_in_which_scenario_types_the_difference_lies(log):
    result = compare(load_each(["run1:a"], log.parent)[0], load_each(["run1:b"], log.parent)[0])
    parts = [(each.scenario, each.difference, each.contribution) for each in result.scenarios]
    assert (result.driving_score.difference, parts) == (-10, [("Accident", -20, -10), ("ParkingCutIn", 0, 0)])


def test_the_manuals_example_runs_without_the_daemon_or_carla(log):
    pytest.importorskip("pandas")
    [example] = re.findall(
        r"```python\n(from loopd.results .*?)```", (ROOT / "docs/reference/interface.md").read_text(), re.S
    )
    check = """
        import sys
        assert not {"carla", "loopd.daemon", "loopd.slot", "loopd.process"} & set(sys.modules)
        assert report.to_pandas("attempts").shape[0] == 40
    """
    code = example.replace('"mine"', '"b"') + textwrap.dedent(check)
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=log.parents[1], text=True)
    assert printed.startswith("90.0\n")
    assert re.search(r"Accident +100.0 +80.0", printed)
