"""How conditions multiply: a list gives a condition for each value, and each condition gives a copy of each agent."""

import copy
import itertools
import math
import re
from collections.abc import Iterator, Mapping
from functools import reduce
from operator import getitem
from pathlib import PurePath
from typing import Any

from pydantic import ValidatorFunctionWrapHandler

from loopd.config.agent import Agent
from loopd.config.conditions import Condition, ConditionLabel, leaves
from loopd.contract.secrets import may_be_secret

MAX_CONDITIONS = 500

_NAME = re.compile(r"\w[\w.+-]{0,59}")
_SHORT_WORD = re.compile(r"[\w.+-]{1,24}")


def one_condition_each(tables: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    """Validate the [conditions] tables. A table with lists is replaced by one table for each combination of values."""
    if not isinstance(tables, dict):
        return validate(tables)
    conditions: dict[str, Condition] = {}
    for name, table in tables.items():
        if not _NAME.fullmatch(name):
            raise ValueError(f"{name!r:.80} cannot name a condition. Use up to 60 letters, digits, and _ . + -")
        for full_name, each in _swept(name, table) if isinstance(table, dict) else [(name, table)]:
            if full_name in conditions:
                raise ValueError(f"two conditions would be named {full_name}. Rename one, or list each value once")
            conditions[full_name] = validate({name: each})[name]  # So errors use the table's name in the file.
            _check_count(len(conditions))
    return conditions


def _check_count(conditions: int) -> None:
    if conditions > MAX_CONDITIONS:
        raise ValueError(f"the lists make more than {MAX_CONDITIONS} conditions. Shorten them, or split the run")


def _swept(name: str, table: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    lists = {path: values for path, values in leaves(table) if isinstance(values, list)}
    if empty := [path for path, values in lists.items() if not values]:
        raise ValueError(f"{name}.{'.'.join(empty[0])} is an empty list. Give it a value, or remove the key")
    _check_count(math.prod(map(len, lists.values())))
    for choice in itertools.product(*(enumerate(values, 1) for values in lists.values())):
        each, words = copy.deepcopy(table), [name]
        for path, (place, value) in zip(lists, choice, strict=True):
            reduce(getitem, path[:-1], each)[path[-1]] = value
            words.append(_word_for(path[-1], value) or str(place))
        yield "-".join(words), each


def _word_for(key: str, value: object) -> str | None:
    """The word for a value in the condition's name. None if the value is long, or may be a secret."""
    word = f"{value:g}" if isinstance(value, float) else str(value).lower() if isinstance(value, bool) else str(value)
    word = PurePath(word).stem if key == "latency_file" else word
    return word if _SHORT_WORD.fullmatch(word) and not may_be_secret(key, word) else None


def under_each_condition(
    agents: Mapping[str, Agent], conditions: Mapping[str, Condition], earlier: Mapping[str, Any]
) -> dict[str, Agent]:
    """Make a copy of each agent for each condition.

    `earlier` has the agents of the run that is being resumed or extended. An agent that had no condition there is kept,
    and serves as the clean condition.
    """
    tested: dict[str, Agent] = {}
    for name, agent in agents.items():
        if stays := name in earlier and "condition" not in earlier[name]:
            tested[name] = agent
        for condition_name, condition in conditions.items():
            label = ConditionLabel(agent=name, name=condition_name, settings=condition.settings(condition_name))
            if label.full_name in agents:
                raise ValueError(f"two agents would be named {label.full_name}. Rename one")
            if label.full_name in earlier or not (agent.is_gone or (stays and not label.settings)):
                tested[label.full_name] = agent.under(condition, label)
    return tested
