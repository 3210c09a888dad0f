"""Each slot's block of ports, and the processes that the daemon has running."""

from rich.text import Text
from textual.app import ComposeResult

from loopd.analysis.live import RunNow
from loopd.journal.state import Process, Slot
from loopd.views.overview import table
from loopd.views.words import plain, time_of_day
from loopd_tui.panes.pane import FilteredPane, Subject
from loopd_tui.widgets import Filter, Panel, Rows

HEADINGS = ("Slot", "State", "Host", "RPC", "Streaming", "Secondary", "Traffic Manager", "Model")


class PortsPane(FilteredPane):
    def compose(self) -> ComposeResult:
        self._rows: Rows[int] = Rows("Ports", HEADINGS, id="port-rows")
        yield Filter("a port, a host, a pid")
        yield self._rows.add_class("main")
        yield Panel("Processes", id="processes")

    def show(self, run: RunNow) -> None:
        state = self.feed.state
        slots = {number: _port_cells(number, slot) for number, slot in sorted(state.slots.items())}
        self._rows.show({number: cells for number, cells in slots.items() if self.filter.keeps(cells)})
        self._rows.border_subtitle = "" if self.feed.live else "as last leased"
        processes = [cells for cells in map(_process_cells, state.processes.values()) if self.filter.keeps(cells)]
        panel = self.query_one("#processes", Panel)
        panel.border_title = "Processes" if self.feed.live else "Processes not known to have ended"
        panel.show(table(("Slot", "Role", "Pid", "Since", "Program"), processes) if processes else None, "None.")

    def subject(self) -> Subject:
        return Subject(slot=self._rows.chosen)


def _port_cells(number: int, slot: Slot) -> list[Text]:
    lease = (slot.lease.host, *slot.lease.ports.model_dump().values()) if slot.lease else ("–",) * 6
    return [plain(cell) for cell in (number, slot.changed.state if slot.changed else "", *lease)]


def _process_cells(process: Process) -> list[Text]:
    started = process.started
    slot = "" if started.slot is None else started.slot
    return [plain(cell) for cell in (slot, started.role, started.pid, time_of_day(started.utc), started.program)]
