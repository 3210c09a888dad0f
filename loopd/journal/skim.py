"""Skips the lines of a log that do not change its state. Most lines are such, so this halves the time to read it."""

import re
from collections.abc import Iterable
from itertools import compress

from loopd.journal.state import RunState

# Matches these lines in the exact form in which loopd writes them. A line of any other form is parsed.
_MINOR = re.compile(
    rb"""\{"event":"(?:
        wait_[^w]++wait":"(?P<wait>[^"]++)"(?:,"what":"(?P<what>\w++)")?
      | note"[^p]++pt":\w++,"topic":"(?P<topic>\w++)","text":"[^"]*+","level":"info"
      | process_(?:(?P<started>started)|ended)"[^s]++source":"\w++","slot":(?P<slot>\w++),[^r]++role":"\w++",
        "pid":(?P<pid>\d++)
    )[^{]*+(?:\{(?!"event")[^{]*+)*+(?<=\}\n)  # The line is complete, and no other line is joined to it.
    """,
    re.VERBOSE,
)
_RESUME = b'{"event":"daemon_started"'
"""Nothing is skipped in a block with this line, as the lines before it show when the previous daemon died."""


def skim(lines: list[bytes], state: RunState) -> Iterable[tuple[int, bytes]]:
    """The lines with their indexes, except those that `state` would not keep.

    These are minor notes, and waits and processes that both begin and end within `lines`.
    """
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
