"""Combines the runs of a bundle: their result sets under distinct names, and their comparisons."""

from collections.abc import Mapping
from pathlib import Path

from loopd.errors import InputError
from loopd.results.bundle.manifest import COMPARISONS
from loopd.results.compare import Comparison
from loopd.results.compare.study import Study, compare_sides
from loopd.results.sources import with_distinct_names
from loopd.results.sources.result_set import ResultSet

Runs = Mapping[str, list[ResultSet]]
"""Each run's sets, by its name in the bundle."""
Comparisons = dict[Path, Comparison | Study]
"""The comparisons, by the path of each one's JSON file."""


def all_sets(runs: Runs) -> list[ResultSet]:
    return with_distinct_names([(name, results) for name, sets in runs.items() for results in sets])


def comparisons_of(runs: Runs) -> tuple[Comparisons, list[str]]:
    """Compare the first run, as side A, with each other run. Also return the reason for each refused comparison."""
    (first, a), *others = ((name, {results.name: results for results in sets}) for name, sets in runs.items())
    found, refusals = Comparisons(), []
    for name, b in others:
        try:
            found[COMPARISONS / f"{first}-against-{name}.json"] = compare_sides(a, b)
        except InputError as error:
            refusals.append(f"The bundle has no comparison of {first} and {name}. {error}")
    return found, refusals
