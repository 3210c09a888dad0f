"""Written runs whose agents are tested under conditions."""

from dataclasses import replace

from loopd.config.conditions import ConditionLabel
from loopd.contract.lines import Control, encode_line
from loopd.journal import events as ev
from loopd.journal.trace import TRACE, read_trace
from loopd.journal.writer import encode
from tests.support.results import RunLog, note, record
from tests.support.scripted import Script

ROUTES = [str(number) for number in range(10)]


def lag(seconds, mode="queue"):
    return {"latency": seconds, "latency_mode": mode}


def labelled(conditions, agents=("net",)):
    """By full name. A condition of None gives the plain agent, which has no label."""
    labels = {agent: None for agent in agents if None in conditions}
    for agent in agents:
        each = (ConditionLabel(agent=agent, name=name, settings=its) for name, its in conditions.items() if name)
        labels |= {label.full_name: label for label in each}
    return labels


def config_of(labels):
    agents = {name: {"condition": label.model_dump()} if label else {} for name, label in labels.items()}
    return {"runner": {"kind": "evaluator"}, "agents": agents}


def swept(path, conditions, agents=("net",), routes=ROUTES, leave_out=(), notes=None):
    """The nth condition loses n × (r + 1) points on the rth route. `leave_out` has pairs of a name and a route."""
    labels = labelled(conditions, agents)
    log = RunLog(path, list(labels), routes, config=config_of(labels)).start()
    for name, label in labels.items():
        during, severity = list((notes or {}).get(name, ())), list(conditions).index(label and label.name)
        if label and label.settings:
            during.append(note("condition", f"condition {label.name}: {label.definition}", "stamp"))
        if label and (delay := label.settings.get("latency")):
            during.append(note("control_rate", answers=50, seconds=10, mean_delay=delay, longest_delay=delay))
        for place, route in enumerate(routes):
            if (name, getattr(route, "id", route)) not in leave_out:
                result = record(getattr(route, "id", route), 100 - severity * (place % 10 + 1))
                log.attempt(getattr(route, "id", route), result, agent=name, during=during)
    return log


def held(ticks, delay):
    """The same drive under a hold: the agent is asked every `delay` ticks, and steers by that tick ÷ 200."""
    applied = brake = Control(0, 0, 1)
    for tick in ticks:
        asked = (tick.tick - 1) // delay * delay + 1 - delay
        control = Control(0.5, asked / 200, 0) if asked > 0 else brake
        yield replace(
            tick, frame=tick.tick + 500, asked_at=asked + 500 if asked > 0 else 0, control=control, applied=applied
        )
        applied = control


def driven(path, agent="net", name="lag"):
    """Route 1 with traces. Attempt 1 is clean, and attempt 2 is under a hold of 0.2 s."""
    labels = labelled({"clean": {}, name: lag(0.2, "hold")}, [agent])
    script = Script(path, ("1",), list(labels), config=config_of(labels)).start()
    for full_name, label in labels.items():
        script.drive(number := script.begin("1", agent=full_name))
        if label.settings:
            header, ticks = read_trace(folder := script.folder(number))
            (folder / TRACE).write_bytes(encode(header) + b"".join(map(encode_line, held(ticks, 4))))
            script.add(ev.Note, attempt=number, topic="condition", level="stamp", text=label.definition)
        script.end(number, completion=40 if label.settings else 100)
    return script.stop()
