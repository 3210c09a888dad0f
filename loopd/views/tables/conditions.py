"""The table of agents by conditions."""

from collections.abc import Sequence
from dataclasses import replace

from loopd.results.compare import FEWEST_DIFFERING
from loopd.results.report.conditions import ConditionEffect, condition_effects
from loopd.results.sources.result_set import ResultSet
from loopd.results.standing import Scored
from loopd.views.tables import Obvious, Row, Table


def conditions_table(effects: dict[str, ConditionEffect], scores: dict[str, Row], planned: dict[str, int]) -> Table:
    """`scores` has the cells that show each agent's score, or its estimated score."""
    agents = list(dict.fromkeys(effect.agent for effect in effects.values()))
    rows: list[Row] = [
        {
            "Name": Obvious(name),
            "Agent": effect.agent,
            "Condition": effect.condition or "none",
            **scores[name],
            **effect_cells(effect, planned[name]),
        }
        for name, effect in sorted(effects.items(), key=lambda each: agents.index(each[1].agent))
    ]
    return Table("Conditions", rows, _caption(list(effects.values())), splits=True, legend=("Condition", "Definition"))


def summary_of(sets: Sequence[ResultSet]) -> Table:
    """The table that is printed at the end of a run. Its only remarks are the race's decisions and the caveats."""
    scores: dict[str, Row] = {}
    remarks: dict[str, list[str]] = {}
    effects = condition_effects(sets)
    for results in (one for one in sets if one.name in effects):
        standing = results.standing
        has_score = isinstance(standing, Scored)
        counted = f"{standing.counted} of {standing.planned}"
        scores[results.name] = {
            "Counted": Obvious(counted) if standing.counted == standing.planned else counted,
            "Score": standing.driving_score if has_score else None,
            "Estimate": standing.estimate.in_short if standing.estimate and not has_score else None,
        }
        remarks[results.name] = [*filter(None, [standing.stopped]), *standing.caveats]
    table = conditions_table(effects, scores, {results.name: results.planned for results in sets})
    return replace(table, remarks=remarks)


def effect_cells(effect: ConditionEffect, planned: int) -> Row:
    loss = effect.loss
    mean, longest = (None if each is None else round(1000 * each) for each in (effect.mean_delay, effect.longest_delay))
    return {
        "Loss": loss.points if loss else None,
        "Loss interval": loss.interval if loss else None,
        "Also differs": (loss and "; ".join(loss.also_differs)) or None,
        "Pairs": None if not loss else Obvious(planned) if loss.pairs == planned else loss.pairs,
        "Rate, Hz": effect.answers_per_second,
        "Delay, ms": mean,
        "Longest, ms": Obvious(longest) if longest == mean else longest,
        "Definition": effect.definition or "no change",
    }


def _caption(effects: list[ConditionEffect]) -> str:
    losses = [effect.loss for effect in effects if effect.loss]
    said = {
        "The loss is the clean driving score minus the score under the condition, over paired tasks.": losses,
        f"Its 95% interval needs {FEWEST_DIFFERING} routes that differ.": losses,
        "Other differences from the clean drives may also cause the loss: see `loopd compare`.": any(
            loss.also_differs for loss in losses
        ),
        "The rate and mean delay say how often and how late the agent's controls reached the car, in game time.": any(
            effect.answers_per_second for effect in effects
        ),
    }
    reasons = dict.fromkeys(effect.why_no_loss for effect in effects if effect.why_no_loss)
    return " ".join([*(text for text, applies in said.items() if applies), *reasons])
