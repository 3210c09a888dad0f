"""The benchmarks' rule sets. Each TOML file in this folder is one, named after the file."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel

from loopd.errors import unknown

_FOLDER = Path(__file__).parent


class SpeedFactor(BaseModel, frozen=True, extra="forbid"):
    """The mean of one factor for each message about speed. The factors depend on speeds that no record lists."""

    least: float  # the lowest factor that one message can have
    unmeasured: str  # the words in a message if there was no traffic to compare with; its factor is 1


class FurtherFactor(BaseModel, frozen=True, extra="forbid"):
    """A factor of the score that a record states in a field of its own, and leaves out of `score_penalty`."""

    figure: str  # the name of its mean in a report
    kinds: list[str]  # the infractions that it is made of
    speed: SpeedFactor | None = None
    mean_where: str | None = None  # its mean is only over the records in whose `meta` this field is true


class Penalty(BaseModel, frozen=True, extra="forbid"):
    """What infractions cost. Under either formula, driving q% outside the lanes multiplies by 1 - q/100.

    `product` multiplies one factor per infraction; `reciprocal` is 1 / (1 + the sum of one weight per infraction).
    """

    formula: Literal["product", "reciprocal"]
    each: dict[str, float]  # the factor or weight, by kind of infraction
    min_speed: float = 0  # the cost of standing still, off the factor or as a weight; it falls as the speed rises
    in_scenario: dict[str, dict[str, float]] = {}  # overrides of `each`, by the route's scenario type
    further: dict[str, FurtherFactor] = {}  # by the field of a record's `scores`


class RecordLayout(BaseModel, frozen=True, extra="forbid"):
    """How this benchmark's evaluator writes a record."""

    dialect: Literal["1.0", "2.x"]  # 2.x rounds, numbers repetitions, counts infractions and can say "Perfect"
    infractions: list[str]
    longest_game_time: float | None = None  # seconds
    excusable: list[str] = []  # kinds of infraction that some scenarios keep out of the record
    ended_by: dict[str, list[str]] = {}  # by scenario type, the infractions that end a route as plain "Failed"
    route_file: str | None = None  # the name under which its tools look for one route's results, with {} for the id


class Rules(BaseModel, frozen=True, extra="forbid"):
    name: str
    based_on: str | None = None  # the rule set whose criteria, rule for success and agents' environment it keeps
    penalty: Penalty
    record: RecordLayout
    criteria: dict[str, Any] = {}  # for the native runner

    @property
    def family(self) -> str:
        return self.based_on or self.name

    def with_costs(self, costs: dict[str, float]) -> Self:
        """A copy with other factors or weights for some kinds of infraction."""
        return self.model_copy(update={"penalty": self.penalty.model_copy(update={"each": self.penalty.each | costs})})

    def for_scenario(self, name: str | None) -> Self:
        costs = self.penalty.in_scenario.get(_scenario_type(name))
        return self.with_costs(costs) if costs else self


def _scenario_type(name: str | None) -> str:
    """A record gives only the name of its first scenario. Route files name it by its type, as in `Accident_1`."""
    return (name or "").partition("_")[0]


def rule_set_names() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("*.toml"))


@cache
def load_rules(name: str) -> Rules:
    names = rule_set_names()
    if name not in names:
        raise unknown("rule set", name, names)
    rules = Rules(name=name, **tomllib.loads((_FOLDER / f"{name}.toml").read_text(encoding="utf-8")))
    return rules.model_copy(update={"criteria": load_rules(rules.based_on).criteria}) if rules.based_on else rules


@cache
def family(name: str | None) -> str | None:
    """The rule set that this one is based on, or else the name itself, which may come from a later release."""
    return load_rules(name).family if name in rule_set_names() else name


def infractions_that_end(scenario_name: str | None) -> list[str]:
    """The kinds of infraction that end a route with this scenario, under any rule set."""
    return _ended_by().get(_scenario_type(scenario_name), [])


@cache
def _ended_by() -> dict[str, list[str]]:
    return {type_: kinds for name in rule_set_names() for type_, kinds in load_rules(name).record.ended_by.items()}


@cache
def further_factors() -> dict[str, FurtherFactor]:
    """The further factors of all rule sets, because a results file does not say which rule set it used."""
    return {field: each for name in rule_set_names() for field, each in load_rules(name).penalty.further.items()}
