"""Which rule set gives the penalties that the records state. A results file does not say which it used."""

import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from loopd.formats.results import Record
from loopd.formats.routes import Dialect
from loopd.formats.rules import Rules, load_rules, rule_set_names
from loopd.formats.scores import PENALTY, recomputed_factors, stated_factors

_TOLERANCE = 2e-4  # messages round their percentages, which moves a penalty by up to 1e-4
_FORK_EVIDENCE = 2  # how many records a changed factor must explain; a single record could have any cause


@dataclass(frozen=True)
class Fit:
    rules: Rules
    """The best fit, with a fork's factors in place."""
    names: list[str]
    """The official rule sets that fit the same records; the likeliest is first."""
    changed: dict[str, float] = field(default_factory=dict)
    """A fork's factors, by kind of infraction."""

    def __str__(self) -> str:
        changes = " and ".join(f"a {kind} factor of {factor}" for kind, factor in self.changed.items())
        return f"{self.rules.name} with {changes}" if changes else " or ".join(self.names)


def expected_factors(rules: Rules, record: Record) -> dict[str, float]:
    """Empty if a message lacks the percentage that these rules need."""
    try:
        return recomputed_factors(rules, record)
    except ValueError:
        return {}


def wrong_factors(rules: Rules, record: Record) -> list[str]:
    """The fields that differ from what the rules give, or that only the record or only the rules have."""
    stated, expected = stated_factors(record), expected_factors(rules, record)
    return [
        name
        for name in stated | expected
        if name not in stated or name not in expected or abs(stated[name] - expected[name]) > _TOLERANCE
    ]


def usual_layout(records: Sequence[Record]) -> Dialect:
    return statistics.mode(record.dialect for record in records) if records else "2.x"


def fits(rules: Rules, record: Record) -> bool:
    """Whether the record follows the rules. A custom executor may write Leaderboard 1.0's layout under any rules."""
    return record.dialect in ("1.0", rules.record.dialect) and not wrong_factors(rules, record)


def official_rules() -> list[Rules]:
    return [load_rules(name) for name in rule_set_names()]


def fit_rules(records: Sequence[Record], declared: str | None = None, is_fork: bool = False) -> Fit:
    """Find the rules that explain the most records. If a run has `declared` its rules, only the factors are fitted.

    If the results are stamped as a fork's, as Longest6's are, one record is enough to show a changed factor.
    """
    candidates = [rules for rules in official_rules() if rules.name == declared] or _by_likelihood(records)
    fitting = {rules.name: [fits(rules, record) for record in records] for rules in candidates}
    explained = {name: sum(fit) for name, fit in fitting.items()}
    best = [rules for rules in candidates if explained[rules.name] == max(explained.values())]
    # Rule sets that each explain equally many, but different, records show a mixture. They are not alternatives.
    alike = [rules for rules in best if fitting[rules.name] == fitting[best[0].name]]
    fit = Fit(best[0], [rules.name for rules in alike if _layout(rules) == _layout(best[0])])
    if explained[fit.rules.name] == len(records):
        return fit
    evidence = 1 if is_fork else _FORK_EVIDENCE
    forks = [fork for rules in candidates if (fork := _as_fork(rules, records, evidence)).changed]
    return max(
        [*forks, fit] if is_fork else [fit, *forks],
        key=lambda each: _explained(each.rules, records) - len(each.changed),
    )


def _layout(rules: Rules) -> tuple[str, ...]:
    return rules.record.dialect, *rules.penalty.further


def _by_likelihood(records: Sequence[Record]) -> list[Rules]:
    """The official rule sets, the likeliest first. Only Bench2Drive's evaluator writes a `save_name`."""
    dialect, from_bench2drive = usual_layout(records), any(record.save_name for record in records)
    fields = {name for record in records for name in stated_factors(record)} - {PENALTY}
    return sorted(
        official_rules(),
        key=lambda rules: (
            rules.penalty.further.keys() != fields,
            rules.record.dialect != dialect,
            (rules.name == "bench2drive") != from_bench2drive,
        ),
    )


def _explained(rules: Rules, records: Sequence[Record]) -> int:
    return sum(fits(rules, record) for record in records)


def _as_fork(rules: Rules, records: Sequence[Record], evidence: int) -> Fit:
    """Change each factor to the one that the unexplained records imply, where that explains more of them."""
    changed: dict[str, float] = {}
    for kind in rules.penalty.each:
        having = [record for record in records if record.infractions.get(kind)]
        implied = Counter(_implied(rules, kind, record) for record in having if not fits(rules, record))
        factor = next((factor for factor, _ in implied.most_common() if factor is not None), None)
        if factor is None:
            continue
        fork = rules.with_costs({kind: factor})
        if _explained(fork, having) - _explained(rules, having) >= evidence:
            rules, changed[kind] = fork, factor
    return Fit(rules, [rules.name], changed)


def _implied(rules: Rules, kind: str, record: Record) -> float | None:
    """The factor or weight for this kind of infraction that would give the stated penalty."""
    is_product = rules.penalty.formula == "product"
    name = next((name for name, further in rules.penalty.further.items() if kind in further.kinds), PENALTY)
    without = expected_factors(rules.with_costs({kind: 1 if is_product else 0}), record).get(name)
    stated, times = stated_factors(record).get(name, 0), len(record.infractions[kind])
    if without is None or min(without, stated) <= 0:
        return None
    return round(float((stated / without) ** (1 / times)) if is_product else (1 / stated - 1 / without) / times, 2)
