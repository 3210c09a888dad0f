"""The files of a bundle that are meant for people."""

import textwrap
from collections.abc import Sequence

from loopd.results.bundle.anonymous import CANNOT_REMOVE
from loopd.results.bundle.comparisons import Comparisons
from loopd.results.bundle.manifest import ALONE, CANNOT_PROVE, README, REPORT, Manifest
from loopd.results.report import build_report
from loopd.results.sources.result_set import ResultSet
from loopd.views.tables import as_markdown
from loopd.views.tables.comparison import comparison_tables
from loopd.views.tables.page import as_html

_README = """\
A closed-loop driving evaluation, bundled for review by loopd {version}

Open report.html for the scores. To check them, install loopd. It needs no simulator, no GPU and no other file:

    loopd audit FILE.zip

This command checks the digests, checks in each trace who drove the car, and recomputes the scores. It lists every
rerun and every stamp. A stamp marks a result that differs from the benchmark's rules. Rely on the figures that the
command prints, because for report.html and the clips it checks only the digests.
To watch the drives, run `loopd show {runs}` in the unpacked folder.

{cannot_prove}

report.html     the scores, and how far they can be trusted
{layout}
bundle.json     the attempts, and the digests of the model and the evaluator (the first 16 digits of a SHA-256)
code/           the agents' code, if the sender chose to add it. bundle.json gives each file's original path
SHA256SUMS      each file's digest, for `sha256sum -c SHA256SUMS`

{removed}
"""
_ONE_RUN = """\
run.log         everything that happened, one JSON object to a line
run/attempts/   every attempt, counted or not. trace.jsonl has the model's control and the applied one for each tick
results/        the results in the benchmark's own layout, for each agent and seed"""
_SEVERAL_RUNS = """\
comparisons/    `loopd compare` of the first run with each other run. The audit checks the figures in the JSON files
logs/RUN.log    everything that happened in a run, one JSON object to a line
logs/RUN/       every attempt, counted or not. trace.jsonl has the model's control and the applied one for each tick
results/RUN/    the results in the benchmark's own layout, for each agent and seed"""


def bundle_pages(sets: Sequence[ResultSet], manifests: Sequence[Manifest], comparisons: Comparisons) -> dict[str, str]:
    removed = "Secrets are masked as ***."
    if manifests[0].anonymous:
        removed += f" User names, hosts and paths are replaced by numbered placeholders. {CANNOT_REMOVE}"
    readme = _README.format(
        version=manifests[0].loopd,
        runs=" ".join(dict.fromkeys(results.origin.run for results in sets)) if len(manifests) > 1 else ALONE.log,
        layout=_SEVERAL_RUNS if len(manifests) > 1 else _ONE_RUN,
        cannot_prove=textwrap.fill(CANNOT_PROVE, 116),
        removed=textwrap.fill(removed, 116),
    )
    return {README: readme, REPORT: as_html(build_report(sets))} | {
        str(path.with_suffix(".md")): "\n\n".join(map(as_markdown, comparison_tables(comparison))) + "\n"
        for path, comparison in comparisons.items()
    }
