"""Tells whether two calls were given the same arguments, by a digest of all that the arguments hold."""

from __future__ import annotations

import hashlib
import pickle
from contextlib import contextmanager
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any, Callable, Iterator


class _Digester(pickle.Pickler):
    def __init__(self, label: Callable[[Any], int | None]) -> None:
        self.digest = hashlib.sha256()
        self._label = label
        super().__init__(SimpleNamespace(write=self.digest.update), protocol=4)

    def persistent_id(self, value: Any) -> Any:
        if type(value) is str:  # Pickle encodes two equal strings differently from one string that is used twice.
            return value.encode(errors="backslashreplace")
        if isinstance(value, (ModuleType, CodeType)) or (isinstance(value, type) and "<locals>" in value.__qualname__):
            return id(value)
        if isinstance(value, FunctionType) and "<" in value.__qualname__:
            return [value.__code__, value.__defaults__, [cell.cell_contents for cell in value.__closure__ or ()]]
        return self._label(value)


def contents(value: Any, label: Callable[[Any], int | None]) -> object:
    """Return a digest that is equal only for values with the same contents.

    If `label` returns a number for an object, that number is digested in place of the object's contents.
    """
    digester = _Digester(label)
    try:
        digester.dump(value)
    except Exception:
        return object()  # The value cannot be pickled, so it equals nothing and the call is made again.
    return digester.digest.digest()


@contextmanager
def recording_attributes(instance: Any) -> Iterator[set[str]]:
    """Collect the names of the instance's attributes that are read inside the block. The instance may be None."""
    names: set[str] = set()
    if instance is None:
        yield names
        return
    kind: Any = type(instance)
    own, look_up = vars(kind).get("__getattribute__"), kind.__getattribute__

    def recorded(self: Any, name: str) -> Any:
        if self is instance:
            names.add(name)
        return look_up(self, name)

    kind.__getattribute__ = recorded
    try:
        yield names
    finally:
        del kind.__getattribute__
        if own:
            kind.__getattribute__ = own
