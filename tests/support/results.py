"""Records, results files and run logs to test the reports on."""

import json
from itertools import count

from loopd.formats.rules import load_rules
from loopd.formats.scores import make_record
from loopd.journal import events as ev
from loopd.journal.reader import read_run
from loopd.journal.values import DriverVerdict, PlannedRoute, Task

HIT = {"collisions_vehicle": ["Agent collided against object with type=vehicle.audi.tt and id=7"]}
BLOCKED = {"vehicle_blocked": ["Agent got blocked at (x=1.0, y=2.0, z=0.0)"]}


def record(route, completion=100, infractions=None, *, failure=None, rules="bench2drive", game=70.0, ratio=10.0):
    """A record that an evaluator could have written: one that ends early was blocked, unless `failure` says else."""
    blocked = completion < 100 and failure is None
    return make_record(
        load_rules(rules),
        route_id=str(route),
        completion=completion,
        infractions={**(infractions or {}), **(BLOCKED if blocked else {})},
        failure="Agent got blocked" if blocked else failure,
        route_length=100.0,
        duration_game=game,
        duration_system=game * ratio,
    )


def write_checkpoint(path, records, planned=None, **top):
    """An evaluator's results file. Records may be dictionaries, to hold what `Record` would not."""
    dumped = [each if isinstance(each, dict) else each.model_dump() for each in records]
    checkpoint = {"global_record": {}, "progress": [len(records), planned or len(records)], "records": dumped}
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"_checkpoint": checkpoint, "entry_status": "Finished", **top}))
    return path


def write_routes(path, types):
    """A route file with a 100 m route for each id in `types`, holding a scenario of that type."""
    points = '<waypoints><position x="0" y="0" z="0"/><position x="100" y="0" z="0"/></waypoints>'
    routes = [
        f'<route id="{route}" town="Town01">{points}<scenarios><scenario name="{kind}_1" type="{kind}"/></scenarios>'
        "</route>"
        for route, kind in types.items()
    ]
    path.write_text(f"<routes>{''.join(routes)}</routes>")
    return path


class RunLog:
    """Writes a run's log event by event, on a clock of its own."""

    def __init__(self, path, agents=("a",), routes=("1", "2"), seeds=(0,), rules="bench2drive", config=None, types=()):
        self.path, self.now, self.agent = path, 1_800_000_000.0, agents[0]
        self._ids, self._tasks = count(1), []
        path.write_text("")
        self.add(
            ev.RunStarted,
            loopd="0",
            name=path.stem,
            config=config or {"simulator": {"kind": "managed"}, "runner": {"kind": "evaluator"}},
            rules=rules,
            agents=list(agents),
            routes=[
                PlannedRoute(id=route, town="Town01", length=100, scenarios=list(types))
                if isinstance(route, str)
                else route
                for route in routes
            ],
            seeds=list(seeds),
            fingerprint={},
        )

    def add(self, kind, **fields):
        with self.path.open("a") as file:
            print(kind(utc=self.now, mono=self.now, **fields).model_dump_json(), file=file)

    def start(self):
        named = dict.fromkeys(("loopd", "host", "socket", "mark", "config_path"), "")
        self.add(ev.DaemonStarted, pid=0, born=0, config={}, environment={}, order_seed=0, **named)
        return self

    def finish(self, reason="finished"):
        """What has no result is set aside first."""
        for task in read_run(self.path)[0].open_tasks():
            self.add(ev.TaskSetAside, task=task, reason="it kept failing")
        self.add(ev.DaemonStopped, reason=reason)
        return self

    def attempt(self, route, result=None, *, agent=None, seed=0, outcome="scored", driver="verified", during=()):
        """A whole attempt: 5 s of loading, then its drive. `during` holds (event type, fields) pairs."""
        task, number = Task(agent or self.agent, route, seed), next(self._ids)
        self._tasks.append(task)
        here = {"attempt": number, "slot": 0}
        self.add(ev.AttemptStarted, task=task, number=self._tasks.count(task), folder=str(number), **here)
        self.add(ev.WaitBegan, wait=f"w{number}", what="load", on="model", budget=300, **here)
        self.now += 5
        self.add(ev.WaitEnded, wait=f"w{number}", how="done", **here)
        for kind, fields in during:
            self.add(kind, **fields, **here)
        self.now += result.meta.duration_system if result else 0
        ticks = round(20 * result.meta.duration_game) if result else 0
        verdict = DriverVerdict(verdict=driver, reason="as the test says")
        self.add(ev.AttemptEnded, outcome=outcome, cause="test", ticks=ticks, driver=verdict, record=result, **here)
        return number


def note(topic, text="", level="info", **data):
    return ev.Note, {"topic": topic, "text": text, "level": level, "data": data}
