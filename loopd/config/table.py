"""What every table of the config file has in common."""

import os
import sys
from pathlib import Path
from typing import Annotated, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo, WrapSerializer

T = TypeVar("T")


class Table(BaseModel):
    """A TOML table. A field's docstring is its entry in the manual."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True)


def beside_config(path: Path, info: ValidationInfo) -> Path:
    folder = (info.context or {}).get("folder", Path.cwd())
    # Symbolic links are not resolved: a virtual environment's python is a link, and works only by that path.
    return Path(os.path.abspath(folder / os.path.expanduser(path)))


def _program(name: str, info: ValidationInfo) -> str:
    return str(beside_config(Path(name), info)) if "/" in name else name


OneOrMore = Annotated[
    list[T],
    BeforeValidator(lambda stated: stated if isinstance(stated, list) else [stated]),
    WrapSerializer(lambda values, dump: dump(values)[0] if len(values) == 1 else dump(values)),
]
"""A list, of which a single value may be written without brackets."""
ConfigPath = Annotated[Path, AfterValidator(beside_config)]
Program = Annotated[str, Field(min_length=1), AfterValidator(_program)]
"""A path, or a bare name to be found on PATH."""

OWN_PYTHON = sys.executable
