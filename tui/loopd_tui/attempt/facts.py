"""An attempt in words and figures."""

from collections.abc import Sequence
from statistics import fmean

from rich.table import Column, Table
from rich.text import Text

from loopd.contract.lines import Tick
from loopd.contract.speech import Words
from loopd.journal.state import Attempt
from loopd.results.failures import kind_name
from loopd.results.failures.incidents import Incident, slowness
from loopd.results.failures.stalls import stalls_at
from loopd.results.latency import delay_in_words
from loopd.results.live import RunNow, wall_game
from loopd.results.speech import last_lines
from loopd.text import sentence
from loopd.views.terminal.event_lines import stall_cost
from loopd.views.terminal.failures import circumstances
from loopd.views.terminal.words import bar, figure, plain, word

MOST_OF_A_KIND = 2
MOST_INFRACTIONS = 12


def facts(attempt: Attempt, run: RunNow, ticks: list[Tick]) -> Text:
    if attempt.outcome:
        standing = [word(attempt.outcome), *_result(attempt)]
    else:
        phase = next((slot.phase for slot in run.slots if slot.attempt == attempt.id), "running")
        standing = [plain(f"▸ {phase}", "cyan"), *(_motion(ticks) if ticks else ())]
    likely = plain(f"(likely {attempt.driver.likely_driver})") if attempt.driver.likely_driver else None
    verdict = Text(" ").join(filter(None, [Text("Driver"), word(attempt.driver.verdict), likely]))
    driver = Text.assemble(verdict, ": ", plain(attempt.driver.reason, "dim"))
    delay = [Text.assemble("Latency: ", (late, "dim"))] if (late := delay_in_words(ticks)) else []
    return Text("\n").join([Text("   ").join(standing), driver, *delay])


def _result(attempt: Attempt) -> list[Text]:
    if attempt.record is None:
        return [plain(attempt.cause)]
    scores = attempt.record.scores
    counts = attempt.may_count or attempt.accepted
    score = Text(f"score {scores.score_composed:.1f}", "bold") if counts else Text("no score", "dim")
    told_below = attempt.ended and attempt.ended.cause == attempt.driver.verdict
    return [score, Text(f"{scores.score_route:.0f}% done"), *([] if told_below else [plain(attempt.cause)])]


def _motion(ticks: list[Tick]) -> list[Text]:
    last = ticks[-1]
    done = Text.assemble(bar((last.completion or 0) / 100, 10), " ", figure(last.completion, "{:.0f}%"))
    pace = Text.assemble("wall÷game ", figure(wall_game(ticks), "{:.2f}"))
    return [done, Text(f"{last.speed:.1f} m/s"), pace, Text(f"tick {last.tick}")]


def troubles(attempt: Attempt, infractions: list[Incident], now: float) -> Table | None:
    """The attempt's latest stalls and warnings in words, why it was accepted, and its infractions."""
    rows = []
    for stall in stalls_at(attempt, now)[-MOST_OF_A_KIND:]:
        told = Text.assemble(plain(f"{stall_cost(stall)}: {sentence(stall.evidence)}"), " ", plain(stall.advice, "dim"))
        rows.append((Text(f"stall: {stall.kind}", "bold yellow"), told))
    warnings = [note for note in attempt.notes if note.level == "warning"]
    if attempt.accepted:
        rows.append((Text("accepted", "yellow"), plain(attempt.accepted.reason)))
    rows += [(Text("warning", "yellow"), plain(note.text)) for note in warnings[-MOST_OF_A_KIND:]]
    for number, incident in list(enumerate(infractions, start=1))[-MOST_INFRACTIONS:]:
        line = f"{kind_name(incident.kind)}: {circumstances(incident)}"
        rows.append((Text(f"infraction {number}", "red"), plain(line)))
    if slow := slowness(attempt):
        rows.append((Text("slowness", "dim"), plain(slow, "dim")))
    grid = Table.grid(Column(no_wrap=True), Column(), padding=(0, 2))
    for row in rows:
        grid.add_row(*row)
    return grid if rows else None


def words(said: Sequence[Words], most: int) -> Table:
    """The agent's last lines. Those of the latest tick are bright."""
    grid = Table.grid(Column(justify="right", style="dim"), Column(ratio=1), padding=(0, 2), expand=True)
    lines = last_lines(said, most)
    for tick, line in lines:
        grid.add_row(str(tick or "loading"), plain(line, "" if tick == lines[-1][0] else "dim"))
    return grid


def tick_time(ticks: list[Tick]) -> Table | None:
    """Where the mean tick's time goes. Under a latency, the model computes while the simulator steps."""
    if not ticks:
        return None
    model = "model" if ticks[-1].asked_at is None else "model wait"
    parts = {
        "simulator": fmean(tick.simulator_seconds for tick in ticks),
        "transport": fmean(tick.transport_seconds for tick in ticks),
        model: fmean(tick.model_seconds for tick in ticks),
    }
    if len(ticks) > 1:
        parts["the rest"] = max((ticks[-1].mono - ticks[0].mono) / (len(ticks) - 1) - sum(parts.values()), 0)
    whole = sum(parts.values())
    grid = Table.grid(Column(), Column(), Column(justify="right"), Column(justify="right"), padding=(0, 1))
    for name, seconds in parts.items():
        share = seconds / whole if whole else 0
        grid.add_row(name, bar(share, 10), f"{1000 * seconds:.1f} ms", Text(f"{share:.0%}", "dim"))
    grid.add_row("a tick", "", f"{1000 * whole:.1f} ms", "", style="bold")
    return grid
