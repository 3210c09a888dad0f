"""A config's `python`: a program, or a command that ends in one, such as `conda run -n lead python`."""

import os
import shlex
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import PlainSerializer, PlainValidator, ValidationInfo

from loopd.config.expansion import expand_path
from loopd.config.table import beside_config


@dataclass(frozen=True)
class Interpreter:
    words: tuple[str, ...]

    @property
    def program(self) -> str:
        """A path, or a bare name to be found on PATH."""
        return self.words[0]

    def __str__(self) -> str:
        return shlex.join(self.words) if self.words[1:] else self.program


def _interpreter(stated: object, info: ValidationInfo) -> Interpreter:
    def located(word: str, is_path: bool) -> str:
        return str(beside_config(Path(word), info)) if is_path else expand_path(word)

    def program(word: str) -> str:
        return located(word, "/" in expand_path(word))

    if isinstance(stated, Interpreter):
        return stated
    if isinstance(stated, str | Path):
        text = str(stated)
        # A path may contain spaces too, so a string is treated as a command only if its first word is a program.
        is_command = text.split()[1:] and not os.path.exists(program(text)) and shutil.which(program(text.split()[0]))
        stated = shlex.split(text) if is_command else [text]
    if not (isinstance(stated, list) and stated and all(isinstance(word, str) for word in stated) and stated[0]):
        raise ValueError('write a path, or a command like ["conda", "run", "-n", "NAME", "python"]')
    return Interpreter((program(stated[0]), *(located(word, word.startswith(("./", "../"))) for word in stated[1:])))


def _as_stated(python: Interpreter) -> str | list[str]:
    return list(python.words) if python.words[1:] else python.program


Python = Annotated[Interpreter, PlainValidator(_interpreter), PlainSerializer(_as_stated)]

OWN_PYTHON = Interpreter((sys.executable,))
