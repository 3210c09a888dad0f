"""Each slot's block of ports, and the processes that the daemon has running."""

from pathlib import Path

from rich.text import Text
from textual.app import ComposeResult

from loopd.journal.events import ProcessStarted
from loopd.journal.state import SlotState
from loopd.results.live import RunNow
from loopd.views.terminal.words import plain, time_of_day
from loopd_tui.panes.pane import FilteredPane, Subject
from loopd_tui.rows import Rows
from loopd_tui.widgets import Filter

HEADINGS = ("Slot", "State", "Host", "RPC", "Streaming", "Secondary", "Traffic Manager", "Model")
PROCESS_HEADINGS = ("Slot", "Role", "Pid", "Since", "Program", "Output")


class PortsPane(FilteredPane):
    def compose(self) -> ComposeResult:
        self._rows: Rows[int] = Rows("Ports", HEADINGS, id="port-rows", classes="main")
        self._processes: Rows[tuple[int, int]] = Rows("Processes", PROCESS_HEADINGS, id="processes")
        yield Filter("a port, a host, a pid")
        yield self._rows
        yield self._processes

    def show(self, run: RunNow) -> None:
        state = self.feed.state
        slots = {number: _port_cells(number, slot) for number, slot in sorted(state.slots.items())}
        self._rows.show(self.filter.kept(slots))
        self._rows.border_subtitle = "" if self.feed.live else "the ports last used"
        started = sorted((process.started for process in state.processes.values()), key=lambda one: one.slot or 0)
        processes = {(one.slot or 0, one.pid): _process_cells(one) for one in started}
        self._processes.show(self.filter.kept(processes))
        self._processes.display = bool(processes)
        self._processes.border_subtitle = "each on its slot's host" if self.feed.live else "may still be running"

    def subject(self) -> Subject:
        return Subject(slot=self._rows.chosen)


def _port_cells(number: int, slot: SlotState) -> list[Text]:
    lease = (slot.lease.host, *slot.lease.ports.model_dump().values()) if slot.lease else ("–",) * 6
    return [plain(cell) for cell in (number, slot.changed.state if slot.changed else "", *lease)]


def _process_cells(started: ProcessStarted) -> list[Text]:
    slot = "" if started.slot is None else started.slot
    cells = (slot, started.role, started.pid, time_of_day(started.utc), Path(started.program).name, started.output)
    return [plain(cell) for cell in cells]
