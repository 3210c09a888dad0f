"""Leaderboard results files: an evaluator's checkpoint, or the merged file that Bench2Drive makes of several."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

from pydantic import (
    AliasChoices,
    AliasPath,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ModelWrapValidatorHandler,
    SerializerFunctionWrapHandler,
    ValidationError,
    model_serializer,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema

from loopd.errors import InputError, read_limited
from loopd.formats.routes import Dialect
from loopd.formats.rules import infractions_that_end
from loopd.text import Mark, Word

MAX_BYTES = 256 * 2**20
MAX_TASKS = 200_000

MIN_SPEED = "min_speed_infractions"
OUTSIDE_LANES = "outside_route_lanes"
NEVER_STARTED = ("Agent couldn't be set up", "Agent's sensors were invalid")
HEADLINE = ("score_composed", "score_route", "score_penalty")  # how a file's `values` begin

_DESCRIPTIVE = ("index", "scenario_name", "weather_id", "save_name", "num_infractions", "town_name")
"""The fields of a record that no score depends on."""
_NUMBER = "loopd_number"
"""Python writes NaN and Infinity, which JSON lacks. The log is JSON, and so holds `{"loopd_number": "NaN"}`."""
_ROUTE_ID = re.compile(r"(?:RouteScenario_)?(?P<route>.*?)(?:_rep(?P<repetition>\d{1,9}))?", re.DOTALL)
_OTHER_START = re.compile(r"(?!.*_checkpoint)\s*[\[{/].{32}", re.DOTALL)  # even a cut-off results file has that key

# The bounds keep every sum and ratio finite. The audit checks whether a value is plausible.
Number = Annotated[float, Field(allow_inf_nan=False, ge=-1e12, le=1e12)]
Count = Annotated[int, Field(ge=0, le=MAX_TASKS)]


class NotResultsError(InputError):
    """The file is of some other kind, and not a damaged results file."""

    def __init__(self, path: Path) -> None:
        super().__init__(
            f'{path}: not a leaderboard results file: it has no "_checkpoint". '
            "Name an evaluator's checkpoint or a merged file."
        )


class _Official(BaseModel):
    """Keeps the fields that forks add, and writes back only the fields that it was given."""

    model_config = ConfigDict(frozen=True, extra="allow")

    @model_serializer(mode="wrap")
    def _as_given(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return {name: value for name, value in serialize(self).items() if name in self.model_fields_set}


class Scores(_Official):
    score_route: Number
    score_penalty: Number
    score_composed: Number


class Meta(_Official):
    route_length: Number = 0
    duration_game: Number
    duration_system: Number = 0
    """`duration_system` and `route_length` are 0 if a fork does not state them. No score depends on them."""

    @property
    def has_wall_time(self) -> bool:
        return "duration_system" in self.model_fields_set


class Provenance(BaseModel, frozen=True):
    """What `loopd export` adds to a record, so that its stamps travel with it through the benchmark's tools."""

    version: int = 1
    run: str
    attempt: int
    agent: str
    seed: int
    driver: str
    stamps: list[str]
    stamp_kinds: list[str] = []
    """The kind of each of `stamps`. Empty if an older loopd wrote the record."""
    rules: str | None = None
    routes: Count = 0
    """How many routes the run planned, so that a missing file is noticed. 0 if not stated, as by an older loopd."""
    junction: Number | None = None
    """The completion that takes the car past the route's first junction, if that was measured."""
    rerun: bool | None = None
    """Whether an earlier attempt of the task had driven. None if an older loopd wrote the record."""
    floor: Number | None = None
    """The score, lowered by the infractions and failures of the task's earlier attempts."""


def _messages(listed: Any) -> list[str]:
    """One message for each infraction. If the list has strings, its other items are only details, and are dropped. A
    value that is not a list gives no messages."""
    if not isinstance(listed, list):
        return []
    return [each for each in listed if isinstance(each, str)] or [json.dumps(each, default=str) for each in listed]


def _is_marked(value: dict[str, Any]) -> bool:
    return value.get(_NUMBER) in ("NaN", "Infinity", "-Infinity")


class Record(_Official):
    """The result of one drive along one route."""

    index: int | None = None
    route_id: Word
    scenario_name: str | None = None
    weather_id: str | int | None = None
    save_name: str | None = None
    status: Annotated[str, Mark.PUBLIC]
    num_infractions: int | None = None
    infractions: dict[str, list[str]]
    scores: Scores
    meta: Meta
    town_name: str | None = None
    loopd: Provenance | None = None
    loopd_misfits: SkipJsonSchema[dict[str, Any]] = {}
    """The fields that a fork wrote in a shape that loopd does not know. They are kept, and written back, unchanged."""

    @model_validator(mode="wrap")
    @classmethod
    def _take_what_fits(cls, given: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        try:
            return validate(given)
        except ValidationError as error:
            names = {str(each["loc"][0]) for each in error.errors() if each["loc"]}
            read: dict[str, Any] = dict.fromkeys(sorted(names.intersection(_DESCRIPTIVE)))
            if "infractions" in names and isinstance(given.get("infractions"), dict):
                read["infractions"] = {kind: _messages(listed) for kind, listed in given["infractions"].items()}
            if "meta" in names and isinstance(meta := given.get("meta"), dict) and None in meta.values():
                read["meta"] = {name: value for name, value in meta.items() if value is not None}
            if not read:
                raise
            return validate(given | read | {"loopd_misfits": {name: given[name] for name in read}})

    @model_serializer(mode="wrap")
    def _as_given(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        fields = {name: value for name, value in serialize(self).items() if name in self.model_fields_set}
        misfits = fields.pop("loopd_misfits", {}).items()
        # An export gives a record a new index and save name, which take precedence over the original values.
        return fields | {name: value for name, value in misfits if name not in _DESCRIPTIVE or fields.get(name) is None}

    def as_written(self) -> Any:
        """The record as it goes into a results file, with NaN and Infinity restored."""
        text = json.dumps(self.model_dump(mode="json"))
        return json.loads(text, object_hook=lambda one: float(one[_NUMBER]) if _is_marked(one) else one)

    def for_route(self, route: str) -> "Record":
        """A copy with the route's name in its route set, which differs from its id if several files use that id."""
        start, end = self._id_parts.span("route")
        return self.model_copy(update={"route_id": self.route_id[:start] + route + self.route_id[end:]})

    @property
    def route(self) -> str:
        """The id in the route file."""
        return self._id_parts["route"]

    @property
    def repetition(self) -> int | None:
        """None under Leaderboard 1.0, where the repetitions of a route share an id."""
        repetition = self._id_parts["repetition"]
        return None if repetition is None else int(repetition)

    @property
    def dialect(self) -> Dialect:
        """Which Leaderboard version's layout the record has."""
        return "1.0" if MIN_SPEED not in self.infractions and self.repetition is None else "2.x"

    @property
    def completed(self) -> bool:
        return self.status in ("Completed", "Perfect")

    @property
    def failure(self) -> str | None:
        """The reason that a status gives, such as "Agent got blocked"."""
        return self.status.partition(" - ")[2] or None

    @property
    def ended_by(self) -> str | None:
        """The kind of infraction for which the scenario ended the route, if any. The status then gives no reason."""
        kinds = infractions_that_end(self.scenario_name) if self.status == "Failed" else []
        return next((kind for kind in kinds if self.infractions.get(kind)), None)

    @property
    def cut_short(self) -> bool:
        """Whether something other than the agent's driving ended the route, so that the score says little."""
        if self.ended_by:
            return False
        return self.status in ("Failed", "Started") or self.failure in (*NEVER_STARTED, "Simulation crashed")

    @property
    def ratio(self) -> float | None:
        """Wall ÷ game, or None if the route did not run for a whole step."""
        meta = self.meta
        return meta.duration_system / meta.duration_game if meta.duration_game >= 1e-3 and meta.has_wall_time else None

    @property
    def _id_parts(self) -> re.Match[str]:
        parts = _ROUTE_ID.fullmatch(self.route_id)
        assert parts  # every part of the pattern is optional
        return parts


def _in_checkpoint(*path: str) -> AliasPath:
    return AliasPath("_checkpoint", *path)


def _headline(values: Any) -> Any:
    return values[: len(HEADLINE)] if isinstance(values, list) else values


class _Records(BaseModel, frozen=True):
    records: list[Record] = Field(validation_alias=_in_checkpoint("records"))


_File = TypeVar("_File", bound=_Records)


class ResultsFile(_Records, frozen=True):
    """A file's records, and what the file itself states about them."""

    progress: Annotated[list[Count], Field(max_length=2)] = Field([], validation_alias=_in_checkpoint("progress"))
    entry_status: str | None = None
    stated_means: Scores | None = Field(
        None,
        validation_alias=AliasChoices(
            _in_checkpoint("global_record", "scores_mean"), _in_checkpoint("global_record", "scores")
        ),
    )
    stated_rates: Any = Field(None, validation_alias=_in_checkpoint("global_record", "infractions"))
    values: Annotated[list[float], BeforeValidator(_headline)] = []
    loopd: dict[str, Any] = {}
    loopd_plan: dict[str, Any] = {}
    loopd_under_way: bool = False
    """`loopd export` adds this field and the two above."""

    # A merged file has these in place of the above.
    stated_driving_score: Number | None = Field(None, validation_alias="driving score")
    stated_success_rate: Number | None = Field(None, validation_alias="success rate")  # a fraction
    stated_count: Count | None = Field(None, validation_alias="eval num")

    @property
    def merged(self) -> bool:
        return self.stated_count is not None

    @property
    def planned(self) -> int | None:
        """The total in `progress`, which is [done, total] once the evaluator has read its routes."""
        return self.progress[1] if len(self.progress) == 2 else None


def read_results(path: Path) -> ResultsFile:
    return _read(path, ResultsFile)


def read_records(path: Path) -> list[Record]:
    """Read only the records, and ignore the rest of the file. NaN and Infinity are encoded so that the log can hold
    them."""
    return _read(path, _Records, lambda word: {_NUMBER: word}).records


def _read(path: Path, model: type[_File], not_finite: Callable[[str], Any] = float) -> _File:
    try:
        document = read_json(path, "results file", not_finite)
    except InputError as error:
        if isinstance(error.__cause__, json.JSONDecodeError) and _OTHER_START.match(error.__cause__.doc):
            raise NotResultsError(path) from error  # such as JSON Lines, or JSON with comments
        raise
    if not isinstance(document, dict) or "_checkpoint" not in document:
        raise NotResultsError(path)
    try:
        return model.model_validate(document)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise InputError(f"{path}: {place}: {first['msg']}. Use the file as the evaluator wrote it.") from error


def read_json(path: Path, what: str, not_finite: Callable[[str], Any] = float) -> Any:
    """A JSON file that an evaluator or agent rewrites in place, and so may have left empty or incomplete."""
    data = read_limited(path, what, MAX_BYTES)
    if not data.strip():
        raise InputError(
            f"{path}: the {what} is empty. The program that wrote it may have been stopped. Run its routes again."
        )
    try:
        return json.loads(data, parse_constant=not_finite)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path}: the {what} is incomplete or not JSON. {error}. Restore it, or run its routes again."
        ) from error
    except RecursionError as error:
        raise InputError(f"{path}: nested too deeply to be a {what}. Is it the right file?") from error
    except ValueError as error:
        raise InputError(f"{path}: the {what} is not JSON text: {error}. Save it as UTF-8.") from error
