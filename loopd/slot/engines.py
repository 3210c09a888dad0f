"""Recognising a launch command whose server would belong to a container engine, and so outlive loopd's signals."""

import json
import re

_ENGINE_RUN = re.compile(
    r"""(?:^|[\s;&|("'])(?P<sudo>sudo\s+(?:-\S+\s+)*)?
    (?P<engine>(?:[^\s"']*/)?(?:docker|nvidia-docker|podman|nerdctl))
    (?P<options>(?:\s+-\S+(?:\s+(?!run\s)[^-\s]\S*)?)*)(?:\s+container)?\s+run\s""",
    re.VERBOSE,
)
_NAME = re.compile(r"""--name[=\s]+["']?([^\s"']+)""")


def missing_stop(command: list[str]) -> str | None:
    """For a command with no `simulator.stop`: why it needs one, and the line to add."""
    line = " ".join(command)
    if not (run := _ENGINE_RUN.search(line)):
        return None
    named = _NAME.search(line, run.end() - 1)
    name = named[1] if named else "carla-{port}"
    engine = next((word for word in command if word.endswith(run["engine"]) and word[0] == "/"), run["engine"])
    stop = [*(run["sudo"] or "").split(), engine, *run["options"].split(), "rm", "-f", name]
    naming = "" if named else f'Put "--name", "{name}" after "run", and add'
    return (
        "simulator.command runs a container, which loopd's signals do not reach, so each restart would leave a server "
        f"behind. {naming or 'Add'} this line to [simulator]: stop = {json.dumps(stop)}"
    )
