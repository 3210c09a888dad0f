"""A run at one moment, in parts that `start`, `status` and the console put together."""

import shlex
from collections.abc import Iterable, Sequence

from rich.console import Group, RenderableType
from rich.table import Column, Table
from rich.text import Text

from loopd.journal.values import HostReading, MemoryReading, Task, gigabytes
from loopd.results.live import OpenWait, RunNow, SlotNow
from loopd.results.live.alerts import Alert
from loopd.text import count, duration, some
from loopd.views.terminal.standings import FIGURES, HEADINGS, standing_cells
from loopd.views.terminal.words import LOOKS, bar, countdown, figure, plain, time_range, word

MOST_PATTERNS = 3
SLOT_HEADINGS = ("Slot", "Agent", "Route", "Driver", "Phase", "Done", "m/s", "Wall÷game")
NEARLY_FULL = 0.9


def table(headings: Sequence[str], rows: Iterable[Sequence[Text]], figures: Sequence[str]) -> Table:
    """`figures` names the columns that are aligned to the right."""
    columns = (Column(name, justify="right" if name in figures else "left", overflow="fold") for name in headings)
    drawn = Table(*columns, box=None, header_style="dim", pad_edge=False)
    for row in rows:
        drawn.add_row(*row)
    return drawn


def tally(run: RunNow) -> Text:
    """Such as: 3 of 8 tasks counted, ETA 40–70 s."""
    line = Text(f"{run.counted} of {count(run.planned, 'task')} counted")
    if run.set_aside:
        line.append(f", {run.set_aside} set aside", "red")
    if run.spared:
        line.append(f", {run.spared} not needed (race)")
    if run.eta:
        line.append(f", ETA {time_range(*run.eta)}")
    return line


def progress_line(run: RunNow) -> Text:
    done = bar((run.counted + run.spared) / (run.planned or 1), 12, "green")
    return Text("  ").join([plain(run.run, "bold"), word(run.status), done, tally(run)])


def outcomes_line(run: RunNow) -> Text:
    counts = [(name, run.outcomes[name]) for name in sorted(run.outcomes, key=list(LOOKS).index)]
    return Text("   ").join(Text.assemble(word(name), f" {number}") for name, number in counts)


def task_cells(task: Task) -> tuple[Text, Text]:
    return plain(task.agent), plain(task.route).append(f" seed {task.seed}" if task.seed else "", "dim")


def slot_cells(slot: SlotNow) -> list[Text]:
    phase = Text(f"stall: {slot.stall}", "bold yellow") if slot.stall else plain(slot.phase)
    if slot.state == "draining" and slot.task:
        phase.append(", draining", "dim")
    return [
        Text(str(slot.slot)),
        *(task_cells(slot.task) if slot.task else (Text(), Text())),
        word(slot.driver) if slot.driver else Text(),
        phase,
        figure(slot.completion, "{:.0f}%"),
        figure(slot.speed),
        figure(slot.wall_game, "{:.2f}"),
    ]


def waits_table(waits: Iterable[OpenWait]) -> Table:
    """The nearest deadline first."""
    ordered = sorted(waits, key=lambda wait: (wait.left is None, wait.left))
    headings = ("Slot", "Who", "Waits for", "Wait", "Waited", "", "Left")
    return table(headings, map(_wait_cells, ordered), figures=("Waited", "Left"))


def _wait_cells(wait: OpenWait) -> list[Text]:
    on = "its own work" if wait.on == wait.who else wait.on
    cells = [plain("" if wait.slot is None else wait.slot), plain(wait.who), plain(on), plain(wait.what)]
    cells.append(Text(countdown(wait.waited)))
    if wait.left is None:
        return [*cells, Text("no deadline", "dim")]
    share = wait.left / (wait.left + wait.waited or 1)
    return [*cells, bar(share, 12, "cyan" if share > 0.25 else "red"), Text(countdown(wait.left))]


def scores(run: RunNow) -> Group:
    """An agent has a score once all its tasks are counted. Until then, only its estimated score is shown."""
    rows = [
        standing_cells(name, agent, racing=run.racing, running=run.status == "running")
        for name, agent in run.agents.items()
    ]
    headings = [heading for heading in HEADINGS if any(heading in row for row in rows)]
    drawn = table(headings, ([row.get(heading, Text()) for heading in headings] for row in rows), FIGURES)
    zeros = sum(agent.estimate.set_aside for agent in run.agents.values() if agent.estimate)
    said = [Text(f"The estimates use a score of 0 for {count(zeros, 'task')} set aside.", "yellow")] if zeros else []
    said += [plain(f"{name} {agent.stopped}") for name, agent in run.agents.items() if agent.stopped]
    for name, agent in run.agents.items():
        if agent.caveats:
            said.append(plain(f"{name}: {', '.join(agent.caveats)}", "yellow"))
    return Group(drawn, *said, *(plain(f"Stamped: {stamp}", "yellow") for stamp in run.stamps))


def pattern_lines(run: RunNow) -> Text:
    """The patterns that repeat among the run's stalls."""
    lines = [plain(pattern, "yellow") for pattern in run.stall_patterns[:MOST_PATTERNS]]
    if others := len(run.stall_patterns) - len(lines):
        lines.append(Text(f"And {count(others, 'more place')}. `loopd status --json` lists all.", "dim"))
    return Text("\n").join(lines)


def edited_line(run: str, edited: dict[str, list[str]]) -> Text:
    files = some(dict.fromkeys(file for files in edited.values() for file in files), 3)
    accept = f"loopd accept {shlex.quote(run)} --changes --reason TEXT"
    text = (
        f"Edited after the run pinned the code: {files}. The run keeps the earlier code. "
        f"To use the edited code, run `{accept}`."
    )
    return plain(text, "yellow")


def alert_line(alert: Alert) -> Text:
    return Text.assemble(
        (f"!! ALERT {alert.headline}:", "bold reverse red"), " ", plain(f"{alert.text} {alert.advice}")
    )


def overview(run: RunNow) -> Group:
    parts: list[RenderableType] = [Group(progress_line(run), *filter(None, [outcomes_line(run)]))]
    if run.slots:
        parts.append(table(SLOT_HEADINGS, map(slot_cells, run.slots), figures=SLOT_HEADINGS[-3:]))
    stalled = [(slot.slot, seconds) for slot in run.slots if (seconds := slot.stall_seconds)]
    if lines := [
        f"The car of slot {slot} has stood still for {duration(seconds)} of wall time." for slot, seconds in stalled
    ]:
        parts.append(Text("\n".join(lines), "yellow"))
    if run.hosts:
        parts.append(gpu_lines(run.hosts))
    if deadlines := [wait for wait in run.waits if wait.left is not None]:
        parts.append(waits_table(deadlines))
    if run.counted:
        parts.append(scores(run))
    if run.edited:
        parts.append(edited_line(run.run, run.edited))
    if run.stall_patterns:
        parts.append(pattern_lines(run))
    return Group(parts[0], *(spaced for part in parts[1:] for spaced in (Text(), part)))


def gpu_lines(hosts: Sequence[HostReading]) -> Text:
    lines = (_line(gpu, f"{host.name} " if len(hosts) > 1 else "") for host in hosts for gpu in host.gpus)
    return Text("\n").join(lines)


def _line(gpu: MemoryReading, host: str) -> Text:
    full = gpu.used / gpu.total
    return Text(" ").join(
        [
            plain(f"{host}{gpu.name}"),
            Text(" load", "dim"),
            bar(gpu.load or 0, 8, "cyan"),
            figure(None if gpu.load is None else 100 * gpu.load, "{:3.0f}%"),
            Text(" memory", "dim"),
            bar(full, 8, "red" if full > NEARLY_FULL else "cyan"),
            Text(f"{gpu.used / 1e9:.1f} of {gigabytes(gpu.total)}"),
            plain(f" {gpu.model}", "dim"),
        ]
    )
