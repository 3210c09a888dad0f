"""The table of conditions in each format, and a curve as a picture."""

import csv
import io
from xml.etree import ElementTree

import pytest
import typer
from typer.testing import CliRunner

from loopd.cli.report import report as report_command
from loopd.cli.why import why
from loopd.results import load
from loopd.results.sources.runs import sets_of_run
from loopd.views.tables import as_text
from loopd.views.tables.conditions import summary_of
from loopd.views.tables.curve import curve_svg
from tests.support.conditions import driven, lag, swept

SWEEP = {"clean": {}, "lag-0.1": lag(0.1), "lag-0.5": lag(0.5), "text": {"config": "<b>50%</b>"}}


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    return swept(tmp_path_factory.mktemp("logs") / "run.log", SWEEP, ["net", "=<i>&"]).finish().path


def printed(*words):
    app = typer.Typer()
    app.command("report")(report_command)
    app.command()(why)
    result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


@pytest.mark.parametrize(
    ("form", "row", "text"),
    [
        ("text", "net lag-0.5 89.00 11.00 6.7 to 15.3 5.00 500", "<b>50%</b>"),
        ("markdown", "| net | lag-0.5 | 89.00 | 11.00 | 6.7 to 15.3 | 5.00 | 500 | latency = 0.5,", r"\<b\>50%"),
        ("latex", r"net\textsuperscript{a} & lag-0.5 & 89.00 & 11.00 & 6.7 to 15.3 & 5.00 & 500 & latency", r"50\%"),
        ("html", '<td class="number">11.00</td><td class="number">6.7 to 15.3</td>', "&lt;b&gt;50%"),
    ],
)
def test_each_format_has_the_table_and_says_that_it_is_not_the_benchmark(log, form, row, text):
    output = " ".join(printed("report", log, "--format", form).split())
    assert row in output
    assert text in output
    assert "not the benchmark" in output
    assert "\\textbf" not in output
    assert "<i>" not in output or form == "text"


@pytest.mark.parametrize("options", [(), ("--table", "conditions")])
def test_csv_has_the_loss_and_the_definition(log, options):
    rows = list(csv.DictReader(io.StringIO(printed("report", log, "--format", "csv", *options))))
    wanted = {"Condition": "lag-0.5", "Loss": "11.0", "Definition": 'latency = 0.5, latency_mode = "queue"'}
    assert rows[2].items() >= wanted.items()
    assert float(rows[2]["Loss interval, low"]) == pytest.approx(6.67, abs=0.01)
    assert ["under a condition" in row["Remarks"] for row in rows[:2]] == [False, True]
    assert rows[4]["Agent"].startswith("'=")


def test_a_chosen_agent_keeps_its_loss_and_a_plain_name_chooses_all_its_conditions(log):
    def rows(agent, *options):
        return [line.split() for line in printed("report", log, "--agent", agent, *options).splitlines()[3:]]

    assert rows("net@lag-0.5=Late", "--columns", "ds,loss")[0] == ["Late", "89.00", "11.00"]
    assert [row[:2] for row in rows("net=Ours", "--table", "conditions")[:4]] == [["Ours", name] for name in SWEEP]


def test_a_sweep_fits_a_narrow_terminal_and_defines_each_condition_once(log, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    output = printed("report", log)
    assert max(len(line) for line in output.splitlines() if "─" in line) <= 80
    assert output.count("latency = 0.5") == 1
    assert "All but net@clean, =<i>&@clean: under a condition" in output


def test_the_summary_of_a_run_gives_no_score_to_an_unfinished_agent(tmp_path):
    log = swept(tmp_path / "run.log", SWEEP, leave_out=[("net@lag-0.5", "9")]).path
    lines = [" ".join(line.split()) for line in as_text(summary_of(sets_of_run(log))).splitlines()]
    assert lines[4].startswith("net lag-0.1 10 of 10 94.50 ")
    assert lines[5].startswith("net lag-0.5 9 of 10 - ")


def test_a_curve_is_a_whole_svg_with_a_line_and_intervals_for_each_agent(log):
    report = load(log)
    picture = ElementTree.fromstring(curve_svg(report, report.curves[0]))
    lines = picture.findall("{*}g")
    assert [len(line.findall("{*}circle")) for line in lines] == [3, 3]
    assert [len(line.findall("{*}path[@opacity]")) for line in lines] == [3, 3]
    heights = [float(dot.get("cy")) for dot in lines[0].findall("{*}circle")]
    assert heights[2] - heights[0] == pytest.approx(2 * (heights[1] - heights[0]))
    assert heights[2] > heights[0]
    words = list(picture.itertext())
    assert "=<i>&" in words
    assert "net@lag-0.5: driving score 89.00 (69.8 to 100.0), loss 11.00 (6.7 to 15.3)" in words


def test_why_says_how_late_the_last_control_was(tmp_path):
    output = printed("why", driven(tmp_path / "run.log").log, "1")
    assert output.count("latency ") == 2  # Its stamp, and the delay
    assert "the answer to tick 193 arrived on tick 197, 0.2 s (4 ticks) late" in output
