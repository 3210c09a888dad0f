"""Logs another host's events: corrects their times to the daemon's clock, and ends what a lost host left open."""

from typing import NamedTuple

from loopd.journal.events import Event, ProcessEnded, ProcessStarted, WaitBegan, WaitEnded


class Offset(NamedTuple):
    seconds: float = 0.0
    """How far the other clock is ahead."""
    error: float = 0.0
    """The most that this can be off by: half a round trip."""

    def correct(self, event: Event) -> Event:
        """The other host's event, on our clock."""
        return event.model_copy(update={"utc": event.utc - self.seconds})

    def __str__(self) -> str:
        return f"{abs(self.seconds):.3f} s {'ahead' if self.seconds >= 0 else 'behind'} (± {self.error:.3f} s)"


class Unfinished:
    """The waits and processes that a host has begun. If the host is lost, the daemon must log their ends."""

    def __init__(self) -> None:
        self._begun: dict[str | int, WaitBegan | ProcessStarted] = {}

    def track(self, event: Event) -> None:
        match event:
            case WaitBegan(wait=key) | ProcessStarted(pid=key):
                self._begun[key] = event
            case WaitEnded(wait=key) | ProcessEnded(pid=key):
                self._begun.pop(key, None)

    def end_all(self, why: str) -> list[Event]:
        begun, self._begun = self._begun.values(), {}
        return [_end_of(event, why) for event in begun]


def _end_of(event: WaitBegan | ProcessStarted, why: str) -> Event:
    labels = event.model_dump(include={"slot", "attempt", "source"})
    if isinstance(event, WaitBegan):
        return WaitEnded(wait=event.wait, how="failed", detail=why, cut_off=True, **labels)
    return ProcessEnded(role=event.role, pid=event.pid, status=None, by_daemon=False, **labels)
