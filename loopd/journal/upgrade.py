"""Reads what older releases stored. Each function returns what the current release would have written."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from loopd.config.fingerprint import DIGEST, EACH_VARIABLE, SEEDING, Fingerprint, Part, PartKey, digest, setting
from loopd.config.profiles import load_profile
from loopd.contract.causes import STATUS_REASONS, Cause
from loopd.contract.placeholders import escaped, fill_text
from loopd.contract.secrets import MASK, Mask
from loopd.contract.words import StampKind
from loopd.formats.route_sets import read_route_set
from loopd.formats.stamps import Stamp
from loopd.journal.events import AttemptEnded, RunStarted, WaitEnded

if TYPE_CHECKING:
    from loopd.config.plan import Plan

_STAMP_TEXTS = {
    StampKind.PRACTICE: r"practice simulator: not a CARLA score$",
    StampKind.SCENARIOS: r"scenarios not run$",
    StampKind.ACCEPTED: r"void attempt accepted by the user",
    StampKind.FORK: r"SimLingo's Bench2Drive ",
    StampKind.GNSS: r"GNSS readings are corrected",
    StampKind.WARM: r"The agent was warm",
    StampKind.UNCHECKED: r"The reuse check could not be made",
    StampKind.OVERRIDE: r".*; the rules say ",
    StampKind.BLUEPRINT: r"\S* stood in for ",
}
_CUT_OFF_TEXTS = ("interrupted", "the process ended", "the attempt ended")
_ROUTE_FILE, _GNSS = PartKey(Part.ROUTE_FILE), setting("runner.correct_gnss")


def scenario_type(name: str) -> str:
    """Release 15b5e12 logged no scenario types, but official routes name a scenario after its type."""
    return re.sub(r"_\d+$", "", name)


def exported_stamps(kinds: list[str], texts: list[str]) -> tuple[Stamp, ...]:
    """Release 15b5e12 exported only the texts of stamps, without their kinds."""
    if len(kinds) != len(texts):
        kinds = [next((kind for kind, said in _STAMP_TEXTS.items() if re.match(said, text)), "") for text in texts]
    return tuple(map(Stamp.of, kinds, texts))


def was_cut_off(wait: WaitEnded) -> bool:
    """Releases 15b5e12 and 2ab914e logged no `cut_off`, so their detail is used instead."""
    return wait.how == "failed" and (wait.detail in _CUT_OFF_TEXTS if wait.cut_off is None else wait.cut_off)


def cause_code(ended: AttemptEnded) -> str:
    """Release 15b5e12 logged `ROLE_not_started`, and the command runner's `failed` with the reason as its detail."""
    if ended.cause == Cause.FAILED:
        return STATUS_REASONS.get(ended.detail, Cause.FAILED)
    return Cause.NOT_STARTED if ended.cause.endswith("_not_started") else ended.cause


def shows_a_drive(ended: AttemptEnded) -> bool:
    """Whether the car drove. Release 15b5e12 logged no event for the first tick."""
    return bool(ended.ticks or ended.driver.judged or (ended.record and ended.record.scores.score_route))


def comparable(header: RunStarted, plan: "Plan", now: Fingerprint) -> tuple[Fingerprint, Fingerprint]:
    """The run's fingerprint, and `now`, which is the plan's, in forms that can be compared.

    Release 15b5e12 stored no digest of a route's XML. Under an evaluator it stored a digest of the whole route file. It
    masked no secrets. It stored `correct_gnss` only if that was true, which is now the default.
    """
    stored = ({SEEDING: json.dumps(seeding_of(header))} if SEEDING in now else {}) | _with_route_digests(header)
    undigested = [name for name in plan.routes if (Part.ROUTE, name) in stored and (Part.ROUTE_XML, name) not in stored]
    left_out = {PartKey(Part.ROUTE_XML, name) for name in undigested}
    now = {key: value for key, value in now.items() if key not in left_out}
    if EACH_VARIABLE not in stored:
        mask, new = plan.config.mask(), plan.settings().keys() - {SEEDING}
        plan = _unescaped(_with_earlier_profiles(header, plan))
        masked = {key: value for key, value in _settings(plan, mask).items() if key in now or key.name.endswith(".env")}
        now = {key: value for key, value in now.items() if key not in new} | masked
        for key, value in _settings(plan, None).items():
            if key in stored and (stored[key] == value or _differs_only_in_secrets(stored[key], value, mask)):
                now[key] = stored[key]
    if _ROUTE_FILE in stored:
        files = dict.fromkeys(plan.routes[name].file for name in undigested)
        now[_ROUTE_FILE] = digest(b"".join(file.read_bytes() for file in files))
    if stored.get(_GNSS) == "true":
        now.setdefault(_GNSS, "true")
    elif _GNSS not in stored and not header.config.get("runner", {}).get("correct_gnss"):
        now.pop(_GNSS, None)
    return stored, now


def seeding_of(header: RunStarted) -> str:
    """Releases 15b5e12 and 2ab914e gave every evaluator the task's own seed."""
    return str(json.loads(header.fingerprint.get(SEEDING, '"plain"')))


def texts_to_write(header: RunStarted, plan: "Plan", configs: Mapping[str, str]) -> Iterator[str]:
    """The lines of TOML that keep an older run's `config` and `flags` as they were.

    Releases 15b5e12 and 2ab914e filled in no placeholders, and gave an agent only the config that the user wrote.
    `configs` are the configs that the agents would get now.
    """
    if EACH_VARIABLE in header.fingerprint:
        return
    mask = plan.config.mask()

    def is_read_anew(had: str, now: str) -> bool:
        plain = fill_text(now, {})
        return escaped(plain) != now or (plain != now and mask(now) == had)

    for name, table in header.config.get("agents", {}).items():
        if is_read_anew(had := table.get("config", ""), configs.get(name, "")):
            yield f"config = {json.dumps(escaped(had), ensure_ascii=False)} under [agents.{name}]"
    flags = header.config.get("runner", {}).get("flags", [])
    if any(map(is_read_anew, flags, plan.config.runner.flags)):
        yield f"flags = {json.dumps([*map(escaped, flags)], ensure_ascii=False)} under [runner]"


def _unescaped(plan: "Plan") -> "Plan":
    config = plan.config
    agents = {name: one.model_copy(update={"config": fill_text(one.config, {})}) for name, one in config.agents.items()}
    runner = config.runner.model_copy(update={"flags": [fill_text(flag, {}) for flag in config.runner.flags]})
    return replace(plan, config=config.model_copy(update={"agents": agents, "runner": runner}))


def _with_earlier_profiles(header: RunStarted, plan: "Plan") -> "Plan":
    """The plan without the variables that were added to an agent preset later, as the user cannot remove those."""
    agents = dict(plan.config.agents)
    for name, agent in agents.items():
        if agent.profile and (then := header.config.get("agents", {}).get(name)):
            gained = load_profile(agent.profile).agent.get("env", {}).items()
            env = {key: value for key, value in agent.env.items() if key in then["env"] or (key, value) not in gained}
            agents[name] = agent.model_copy(update={"env": env})
    return replace(plan, config=plan.config.model_copy(update={"agents": agents}))


def _settings(plan: "Plan", mask: Mask | None) -> Fingerprint:
    """The settings as release 2ab914e stored them or, with no mask, as release 15b5e12 did."""
    parts = {}
    for table, stated in plan.tables().items():
        values = mask.within(stated) if mask else stated
        env = {name: value for name, value in values.pop("env", {}).items() if value != MASK}
        for key, value in (values | ({"env": env} if env else {})).items():
            text = json.dumps(value, sort_keys=True)
            parts[setting(f"{table}.{key}")] = digest(text) if isinstance(value, dict) else text
    return parts


def _with_route_digests(header: RunStarted) -> Fingerprint:
    """Replace the route file's digest with one for each route, if the file is unchanged. Routes may then be moved."""
    stored = header.fingerprint
    if _ROUTE_FILE not in stored:
        return stored
    file = Path(header.config["routes"]["file"])
    if not file.is_file() or digest(file.read_bytes()) != stored[_ROUTE_FILE]:
        return stored
    routes = (route for route in read_route_set([file]).routes if (Part.ROUTE, route.id) in stored)
    rest = {key: value for key, value in stored.items() if key != _ROUTE_FILE}
    return rest | {PartKey(Part.ROUTE_XML, route.id): route.digest for route in routes}


def _differs_only_in_secrets(stored: str, now: str, mask: Mask) -> bool:
    """A secret that was masked when it was stored may not be recognised now, for example if its variable is unset."""
    if stored.startswith(DIGEST):
        return False
    then = json.dumps(mask.within(json.loads(stored)))
    return bool(re.fullmatch(r"""[^\s"&,;]+""".join(map(re.escape, then.split(MASK))), now))


def variable_digest(value: str | None) -> str:
    """Release 2ab914e logged this digest, as the input `$NAME`, for each shell variable that an agent read."""
    return "unset" if value is None else digest(os.fsencode(Mask()(value))).removeprefix(DIGEST)


def comes_with_loopd(file: str) -> bool:
    """Whether the file is a bundled agent. These are upgraded with loopd, which does not count as a changed model."""
    return os.path.dirname(file).endswith("/loopd/agents")
