"""`--columns`: choosing a table's columns, and their order."""

import re
from collections.abc import Sequence
from dataclasses import replace

from loopd.errors import InputError, did_you_mean
from loopd.views.tables import Table

_NAMING = ("Agent", "Route", "Seed", "Scenario", "Town", "Weather")  # these say what a row is, while they lead it
_ALSO = {"success_rate": "success", "ds": "driving_score", "sr": "success", "rc": "completion"}


def with_columns(table: Table, names: Sequence[str]) -> Table:
    """The columns that say what each row is, and then those named."""
    every = list(dict.fromkeys(header for row in table.rows for header in row))
    headers = {_name(header): header for header in every}
    chosen = []
    for name in names:
        word = _ALSO.get(_name(name), _name(name))
        if word not in headers:
            raise InputError(
                f"There is no column {name!r}.{did_you_mean(word, headers)} Choose from {', '.join(headers)}."
            )
        chosen.append(headers[word])
    leading = [header for header in every[: 3 if "Route" in every else 2] if header in _NAMING]
    kept = dict.fromkeys([*leading, *chosen])
    return replace(table, rows=[{header: row.get(header) for header in kept} for row in table.rows])


def _name(header: str) -> str:
    """The header "Success %, counted only" is typed as success_counted_only."""
    return "_".join(re.findall(r"[^\W_]+", header.lower()))
