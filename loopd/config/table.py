"""What every table of the config file has in common."""

import os
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_args

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationInfo, WrapSerializer

from loopd.config.expansion import expand_command, expand_path

T = TypeVar("T")


class ConfigTable(BaseModel):
    """A TOML table. A field's docstring is its entry in the manual."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def beside_config(path: Path, info: ValidationInfo) -> Path:
    folder = (info.context or {}).get("folder", Path.cwd())
    # Symbolic links are not resolved: a virtual environment's python is a link, and works only by that path.
    return Path(os.path.abspath(folder / expand_path(str(path))))


OneOrMore = Annotated[
    list[T],
    BeforeValidator(lambda stated: stated if isinstance(stated, list) else [stated]),
    WrapSerializer(lambda values, dump: dump(values)[0] if len(values) == 1 else dump(values)),
]
"""A list. A single value may be written without brackets."""
ConfigPath = Annotated[Path, AfterValidator(beside_config)]
CommandLine = Annotated[list[str], AfterValidator(expand_command)]


def tables_in(annotation: Any) -> list[type[ConfigTable]]:
    if isinstance(annotation, type) and issubclass(annotation, ConfigTable):
        return [annotation]
    return [table for argument in get_args(annotation) for table in tables_in(argument)]
