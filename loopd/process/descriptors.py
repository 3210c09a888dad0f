"""Having enough file descriptors for a run's slots."""

import resource

OF_THE_DAEMON = 32
OF_A_SLOT = 32


def make_room(slots: int, most_slots: int) -> str | None:
    """Raise this process's limit to what `most_slots` need, as far as it may. A problem if `slots` do not fit."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    needed, wanted = (OF_THE_DAEMON + OF_A_SLOT * number for number in (slots, most_slots))
    if hard < needed:
        return (
            f"The run needs {needed} open files, and the limit is {hard}. Raise `ulimit -n`, or lower simulator.slots."
        )
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(max(needed, wanted), hard)), hard))
    return None
