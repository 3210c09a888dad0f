"""What each condition cost an agent: its paired loss against the same agent's clean drives."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import JsonValue

from loopd.results.compare import difference, scores_of
from loopd.results.compare.ledger import SetUp, unexplained
from loopd.results.compare.pairs import pair_up
from loopd.results.intervals import Interval, grouped
from loopd.results.sources.result_set import ResultSet

_NO_CLEAN = (
    "A loss needs clean drives of the same agent. "
    "Add an empty table [conditions.clean] to the config, and run `loopd start --run RUN --extend`."
)
_NOT_FINISHED = "The loss is not known until the agent has a score both under the condition and without it."


@dataclass(frozen=True)
class Loss:
    """The loss over the paired tasks, as in `loopd compare`."""

    points: float
    """The clean driving score minus the one under the condition. It is negative for a gain."""
    interval: Interval | None
    """Null if too few routes differ."""
    pairs: int
    also_differs: list[str]
    """The items of the ledger that are not aligned, although the condition does not change them."""


@dataclass(frozen=True)
class ConditionEffect:
    """An agent under a condition, or the clean one that such agents are compared with."""

    agent: str
    """The agent's name. It is written as RUN:AGENT if several runs test an agent of that name."""
    condition: str | None
    """Null for a clean agent that has no condition."""
    definition: str
    settings: dict[str, JsonValue]
    clean: str | None
    """The name of the agent that the loss is measured against. The clean agent has its own name here."""
    loss: Loss | None
    why_no_loss: str | None
    answers_per_second: float | None
    """How often a new control reached the car, in game time. This and the delays are null without a latency."""
    mean_delay: float | None
    longest_delay: float | None
    """This and `mean_delay` are in game seconds, from the sensor readings to the arrival of their answer."""


def condition_effects(sets: Sequence[ResultSet], others: Sequence[ResultSet] = ()) -> dict[str, ConditionEffect]:
    """The effects, by the set's name. The `others` get no entry, but one of them may be a set's clean agent."""
    clean_sets = grouped((one.agent, one) for one in (*sets, *others) if not one.changes)
    clean_of = {one.name: _clean_of(one, clean_sets.get(one.agent, [])) for one in sets if one.condition}
    clean_of |= {clean.name: clean for clean in clean_of.values() if clean}
    tested = [one for one in sets if one.name in clean_of]
    set_ups = {one.name: SetUp(one) for one in (*filter(None, clean_of.values()), *tested)}
    names = _agent_names([clean_of[one.name] or one for one in tested])
    return {one.name: _effect(one, name, clean_of[one.name], set_ups) for one, name in zip(tested, names, strict=True)}


def _clean_of(results: ResultSet, candidates: Sequence[ResultSet]) -> ResultSet | None:
    """Find the clean agent in the same run, or else in the only other run that has one.

    A condition with an empty table is preferred to one with no effect, such as a latency of 0.
    """
    found = [one for one in candidates if one.origin == results.origin] or candidates
    if len({one.origin for one in found}) != 1:
        return None
    return min(found, key=lambda one: bool(one.tested_under))


def _agent_names(sets: Sequence[ResultSet]) -> list[str]:
    choices = [(one.agent, *(f"{where}:{one.agent}" for where in one.origin)) for one in sets]
    times = Counter(name for names in set(choices) for name in set(names))
    return [min(names, key=times.__getitem__) for names in choices]


def _effect(results: ResultSet, agent: str, clean: ResultSet | None, set_ups: dict[str, SetUp]) -> ConditionEffect:
    label, rate = results.condition, results.control_rate
    loss = None if clean is results else _loss(results, clean, set_ups) if clean else _NO_CLEAN
    return ConditionEffect(
        agent=agent,
        condition=label.name if label else None,
        definition=label.definition if label else "",
        settings=label.settings if label else {},
        clean=clean.name if clean else None,
        loss=loss if isinstance(loss, Loss) else None,
        why_no_loss=loss if isinstance(loss, str) else None,
        answers_per_second=rate.answers / rate.seconds if rate and rate.seconds else None,
        mean_delay=rate.mean_delay if rate else None,
        longest_delay=rate.longest_delay if rate else None,
    )


def _loss(results: ResultSet, clean: ResultSet, set_ups: dict[str, SetUp]) -> Loss | str:
    """Return the loss, or the reason why there is none."""
    if any(one.under_way or one.stopped for one in (results, clean)):
        return _NOT_FINISHED
    if (pairing := pair_up(results, clean)).refusal:
        return f"{pairing.refusal}."
    score = difference(pairing.pairs, scores_of, results.same_drives | clean.same_drives)
    differs = unexplained(set_ups[results.name], set_ups[clean.name], pairing)
    return Loss(score.difference, score.interval, len(pairing.pairs), differs)
