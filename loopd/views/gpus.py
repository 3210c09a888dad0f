"""Each GPU's load and memory."""

from collections.abc import Sequence

from rich.text import Text

from loopd.journal.hosts import HostReading, MemoryReading, gigabytes
from loopd.views.words import bar, figure, plain

NEARLY_FULL = 0.9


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
