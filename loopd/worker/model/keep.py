"""Makes the results of an agent's expensive loading calls survive from one route to the next.

A route's nth call of a name gets what the nth call returned on the route before, unless the arguments differ.
So the members of an ensemble, built by equal calls, stay distinct.
"""

from __future__ import annotations

import functools
import importlib
import inspect
import os
from collections import Counter
from types import ModuleType
from typing import Any, Callable, Sequence

from loopd.worker import report
from loopd.worker.model.messages import ContractError

MAX_CALLS = 64
"""Per name and route. A call made more often does not load a model, and its results would fill the memory."""


class KeptCalls:
    def __init__(self, names: Sequence[str]) -> None:
        self._names = list(dict.fromkeys(names))
        self._module: ModuleType | None = None
        self._kept: dict[tuple[str, int], tuple[Any, Any]] = {}
        self._calls: Counter[str] = Counter()
        self._loaded: list[str] = []
        self._reused: list[str] = []
        self._keeping = True
        self._never_called = list(self._names)

    def begin_route(self, module: ModuleType) -> None:
        self._calls.clear()
        if module is not self._module:
            for name in self._names:
                self._intercept(module, name)
            self._module = module

    def log(self) -> None:
        """Note the calls since the last note, if there were any."""
        if self._loaded or self._reused:
            text = f"Loaded: {', '.join(self._loaded) or 'nothing'}. Reused: {', '.join(self._reused) or 'nothing'}."
            report.note("keep", text, loaded=len(self._loaded), reused=len(self._reused))
            self._loaded, self._reused = [], []

    def warn_of_unused(self) -> None:
        """Warn once for each name. Call this at a route's end, because some agents load only while they drive."""
        while self._never_called:
            name = self._never_called.pop(0)
            text = f"keep names {name}, which the agent never called, so nothing of it is kept"
            report.note("keep", f"{text}. Name the call as the agent's file spells it.", "warning", unused=name)

    def _intercept(self, module: ModuleType, name: str) -> None:
        owner, attribute = _find(module, name)
        target = getattr(owner, attribute)
        if isinstance(target, type):
            owner, attribute, wrap = target, "__init__", functools.partial(self._constructor, name, target)
        else:
            wrap = functools.partial(self._function, name)
        raw = inspect.getattr_static(owner, attribute) if isinstance(owner, type) else target
        if getattr(getattr(raw, "__func__", raw), "kept_by", None) is self:
            return
        bound = isinstance(raw, (classmethod, staticmethod))
        wrapper: Any = wrap(raw.__func__ if bound else raw)
        wrapper.kept_by = self
        setattr(owner, attribute, type(raw)(wrapper) if bound else wrapper)
        if not isinstance(owner, type):
            vars(module).update({alias: wrapper for alias, value in vars(module).items() if value is target})

    def _function(self, name: str, load: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(load)
        def kept(*args: Any, **kwargs: Any) -> Any:
            return self._result(name, (args, kwargs), lambda: load(*args, **kwargs))

        return kept

    def _constructor(self, name: str, kept_class: type, construct: Callable[..., None]) -> Callable[..., None]:
        """The class must stay a class, for `isinstance` and `super`. So a new instance adopts the kept one's state."""

        @functools.wraps(construct)
        def kept(instance: Any, *args: Any, **kwargs: Any) -> None:
            def load() -> Any:
                construct(instance, *args, **kwargs)
                return instance

            first = self._result(name, (args, kwargs), load) if type(instance) is kept_class else load()
            object.__setattr__(instance, "__dict__", vars(first))

        return kept

    def _result(self, name: str, arguments: Any, load: Callable[[], Any]) -> Any:
        if name in self._never_called:
            self._never_called.remove(name)
        if not self._keeping:
            return load()
        self._calls[name] += 1
        if self._calls[name] > MAX_CALLS:
            raise ContractError(f"keep names {name}, which a route calls over {MAX_CALLS} times. Keep only what loads")
        place, comparable = (name, self._calls[name]), _comparable(arguments)
        if place in self._kept and self._kept[place][0] == comparable:
            self._reused.append(name)
            return self._kept[place][1]
        self._kept.pop(place, None)  # first, so that the old weights and the new need not both fit
        self._keeping = False  # nested calls are part of this result, and are not kept separately
        try:
            result = load()
        finally:
            self._keeping = True
        if result is None:
            raise ContractError(f"keep names {name}, which returns nothing. Name a call that returns what it loads")
        self._kept[place] = comparable, result
        self._loaded.append(name)
        return result


def _find(module: ModuleType, name: str) -> tuple[Any, str]:
    """What holds the call, and under which attribute. The name is as the agent's file spells it, or importable."""
    *parents, attribute = name.split(".")
    owner: Any = module
    try:
        for depth, parent in enumerate(parents, start=1):
            found = getattr(owner, parent, None)
            owner = importlib.import_module(".".join(parents[:depth])) if found is None else found
    except ImportError as error:
        raise ContractError(f"keep names {name}, which cannot be found: {error}. Correct the name") from error
    if not callable(getattr(owner, attribute, None)):
        raise ContractError(f"keep names {name}, which is not a function or a class that {module.__file__} can reach")
    return owner, attribute


def _comparable(value: Any) -> Any:
    """What must be equal in two calls' arguments: plain values, and the types of other objects."""
    if isinstance(value, (str, bytes, int, float, os.PathLike, type(None), type)):
        return repr(value)
    if isinstance(value, (list, tuple)):
        return [_comparable(item) for item in value]
    if isinstance(value, dict):
        return {repr(key): _comparable(item) for key, item in value.items()}
    return type(value).__qualname__
