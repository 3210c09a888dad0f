"""Most lines of a long log leave no mark on its state. Passing over them unparsed halves the time to read it."""

import re
from collections.abc import Iterable
from itertools import compress

from loopd.journal.state import RunState

# As loopd writes them. A line of any other shape is parsed.
_MINOR = re.compile(
    rb"""\{"event":"(?:
        wait_[^w]++wait":"(?P<wait>[^"]++)"(?:,"what":"(?P<what>\w++)")?
      | note"[^p]++pt":\w++,"topic":"(?P<topic>\w++)","text":"[^"]*+","level":"info"
      | process_(?:(?P<started>started)|ended)"[^s]++source":"\w++","slot":(?P<slot>\w++),[^r]++role":"\w++",
        "pid":(?P<pid>\d++)
    )[^{]*+(?:\{(?!"event")[^{]*+)*+(?<=\}\n)  # It is whole, and no other line is glued to it.
    """,
    re.VERBOSE,
)
_RESUME = b'{"event":"daemon_started"'
"""The lines just before it give the time of the last daemon's death."""


def skim(lines: list[bytes], state: RunState) -> Iterable[tuple[int, bytes]]:
    """The lines with their places, less those that `state` would forget: notes, and what begins and ends here."""
    waits, topics = ({word.encode() for word in kept} for kept in (state.kept_waits, state.kept_topics))
    wanted, begun = [True] * len(lines), dict[object, int]()
    for place, minor in enumerate(map(_MINOR.match, lines[:-1])):  # The last line gives the state its latest time.
        if minor:
            wait, what, topic, started, slot, pid = minor.groups()
            if topic:
                if topic not in topics:
                    wanted[place] = False
            elif (what and what not in waits) or (started and not state.keeps_outputs):
                begun[wait or (slot, pid)] = place
            elif (partner := begun.pop(wait or (slot, pid), None)) is not None:
                wanted[partner] = wanted[place] = False
        elif lines[place].startswith(_RESUME):
            return enumerate(lines)
    return compress(enumerate(lines), wanted)
