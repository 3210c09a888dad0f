"""The report in each form, of a run whose names are markup and formulas."""

import csv
import html
import io
import re
import shutil
import subprocess
from base64 import b64decode
from pathlib import Path

import pytest
from defusedxml import ElementTree

from loopd.results.report import build_report
from loopd.results.sources import load_sets
from loopd.views.tables import Table, as_csv, as_markdown, as_text
from loopd.views.tables.latex import as_latex
from loopd.views.tables.page import as_html
from loopd.views.tables.report import report_tables
from tests.support.results import HIT, RunLog, note, record

AGENT = r"<img src=x onerror=alert(1)>$\frac$"
FORMULA = "=SUM(1,2)"
ROUTES = {r"[a]&b_%#\input{x}^~--": 9, "</td><script>alert(1)</script>": 100, "@x|y\n\x1b[2J": 50, "-1+1": 75}


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    run = RunLog(tmp_path_factory.mktemp("forms") / "run1.log", agents=(AGENT, FORMULA), routes=ROUTES, seeds=(0, 1))
    for route, score in ROUTES.items():
        run.attempt(route, record(route, score), agent=AGENT, during=[note("override", "<b>50% & more</b>", "stamp")])
    run.attempt("-1+1", record("-1+1", 100, HIT), agent=FORMULA)
    return build_report(load_sets([str(run.path)], Path()))


@pytest.fixture(scope="module")
def page(report):
    return as_html(report)


def tables(report):
    return [table for table in report_tables(report).values() if table.rows]


def program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


def test_markup_stays_text_in_the_page_and_its_plots_and_nothing_is_fetched(page):
    assert AGENT in html.unescape(page)
    assert (page.count("<script"), page.count("<img"), page.count("<b>")) == (1, 2, 0)
    sources = re.findall(r'(?:src|href)="([^"]*)"', page)
    assert [source.partition(",")[0] for source in sources] == ["data:image/svg+xml;base64"] * 2
    for source in sources:
        assert AGENT in ElementTree.fromstring(b64decode(source.partition(",")[2])).itertext()


def test_csv_holds_numbers_as_numbers_and_formulas_as_text(report):
    rows = {name: list(csv.DictReader(io.StringIO(as_csv(table)))) for name, table in report_tables(report).items()}
    assert [(row["Agent"], float(row["Driving score"])) for row in rows["scores"]] == [
        (AGENT, 29.25),
        (f"'{FORMULA}", 7.5),
    ]
    assert rows["scores"][1]["Remarks"].startswith("partial: 1 of 8")
    assert [float(rows["infractions"][1][f"collisions_vehicle, {part}"]) for part in ("times", "rate")] == [1, 10]
    assert float(rows["time"][1]["Driving, seconds"]) == 700
    cells = [cell for table in rows.values() for row in table for cell in (*row, *row.values())]
    assert not [cell for cell in cells if cell.startswith(("=", "+", "-", "@"))]


def test_markdown_keeps_its_columns(report):
    lines = [line for line in as_markdown(report_tables(report)["routes"]).splitlines() if line.startswith("|")]
    assert len(lines) == 2 + len(report.routes)
    assert len({len(re.findall(r"(?<!\\)\|", line)) for line in lines}) == 1
    assert not re.search(r"(?<!\\)[<\[$]", "".join(map(as_markdown, tables(report))))


def test_text_fits_the_terminal_and_cannot_act_on_it(report, monkeypatch):
    monkeypatch.setenv("COLUMNS", "100")
    shown = {table.title: as_text(table) for table in tables(report)}
    assert "\x1b" not in "".join(shown.values())
    assert max(len(line) for title in ("Scores", "Problems") for line in shown[title].splitlines()) <= 100


def test_a_pipe_gets_each_row_whole_on_one_line(report, monkeypatch):
    monkeypatch.delenv("COLUMNS", raising=False)
    _title, _headings, _rule, *lines = as_text(report_tables(report)["routes"]).splitlines()
    assert len(lines) == len(report.routes) + len(report_tables(report)["routes"].footnotes)
    assert all(row.agent in line for row, line in zip(report.routes, lines, strict=False))


def test_a_narrow_terminal_loses_no_character_and_rich_obeys_no_markup(monkeypatch):
    monkeypatch.setenv("COLUMNS", "20")
    shown = as_text(Table("T", [{"[b]H": "[red]:car:", "Long": "z" * 99, "Figure": 1234.5}]))
    assert ("[b]H" in shown, "[red]:car:" in shown, "1234.50" in shown, shown.count("z")) == (True, True, True, 99)


def test_latex_escapes_what_it_would_obey(report):
    escaped = r"{[}a{]}\&b\_\%\#\textbackslash{}input\{x\}\textasciicircum{}\textasciitilde{}-{}-"
    assert escaped in as_latex(report_tables(report)["routes"])


def test_latex_compiles_within_the_page_and_prints_the_names_as_typed(report, tmp_path):
    body = "\n\n".join(map(as_latex, tables(report)))
    preamble = r"\documentclass{article}\usepackage{booktabs,graphicx}"
    (tmp_path / "paper.tex").write_text(f"{preamble}\\begin{{document}}\n{body}\n\\end{{document}}")
    said = subprocess.check_output([program("pdflatex"), "-interaction=nonstopmode", "paper"], cwd=tmp_path, text=True)
    assert r"Overfull \hbox" not in said
    printed = subprocess.check_output([program("pdftotext"), "paper.pdf", "-"], cwd=tmp_path, text=True)
    assert all(text in printed for text in (AGENT, r"%#\input{x}", "</td><script>alert(1)</script>"))


@pytest.mark.long
def test_a_browser_shows_the_plots_and_sorts_the_routes(page, tmp_path):
    visitor = """<script>onload = () => {
        const table = [...document.querySelectorAll("h2")].find((h) => h.textContent == "Routes").nextElementSibling;
        const heading = [...table.querySelectorAll("th")].find((th) => th.textContent == "Score");
        const rows = table.querySelector("tbody").rows;
        const scores = () => [...rows].map((row) => row.cells[heading.cellIndex].textContent);
        const seen = [1, 2].map(() => (heading.click(), scores().filter((text) => text != "-").map(Number)));
        const drawn = [...document.images].map((image) => image.naturalWidth > 0);
        document.body.textContent = `RESULT ${seen.join(" ")} ${drawn}`;
    }</script>"""
    (tmp_path / "report.html").write_text(page + visitor)
    offline = [
        "--headless",
        "--no-sandbox",
        "--host-resolver-rules=MAP * ~NOTFOUND",
        f"--user-data-dir={tmp_path}/user",
    ]
    shown = subprocess.check_output([program("chromium"), *offline, "--dump-dom", tmp_path / "report.html"], text=True)
    assert "RESULT 9,50,60,75,100 100,75,60,50,9 true,true" in shown
