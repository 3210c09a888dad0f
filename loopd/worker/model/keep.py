"""Keeps the results of an agent's expensive loading calls from one route to the next.

The nth call of a name on a route returns the result of the nth call on the previous route, unless the arguments differ.
So the members of an ensemble stay distinct, even though equal calls build them.
"""

from __future__ import annotations

import functools
import importlib
import inspect
import itertools
from collections import Counter
from types import ModuleType
from typing import Any, Callable, NamedTuple, Sequence

from loopd.worker import report
from loopd.worker.model.contents import contents, recording_attributes
from loopd.worker.model.messages import WronglyKept

MAX_CALLS = 64
"""The limit per name and route. A more frequent call does not load a model, and its results would fill the memory."""

_PLAIN = (str, bytes, int, float, type(None))


class _Kept(NamedTuple):
    result: Any
    serial: int
    arguments: object
    attributes: dict[str, object]
    """For a method of the agent: the contents of each attribute that the call read."""


class KeptCalls:
    def __init__(self, names: Sequence[str]) -> None:
        self._names = list(dict.fromkeys(names))
        self._module: ModuleType | None = None
        self._kept: dict[tuple[str, int], _Kept] = {}
        self._serials = itertools.count()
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
            text = f"keep names {name}, which the agent never called, so nothing is kept for it"
            report.note("keep", f"{text}. Write the name exactly as in the agent's file.", "warning", unused=name)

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
        """Wrap only the constructor, so that `isinstance` and `super` work. A new instance shares the kept state."""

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
            raise WronglyKept(
                f"keep names {name}, which a route calls over {MAX_CALLS} times. Name only calls that load the model"
            )
        # The agent's instance differs on every route, so compare only those of its attributes that the call read.
        agent = next((each for each in arguments[0] if _is_an_agent(each)), None)
        given = contents(arguments, lambda value: -1 if value is agent is not None else self._label(value))
        held = {key: contents(value, self._label) for key, value in getattr(agent, "__dict__", {}).items()}
        place = name, self._calls[name]
        if self._matches(place, given, held):
            self._reused.append(name)
            return self._kept[place].result
        self._kept.pop(place, None)  # drop the old weights first, so that old and new need not both fit
        self._keeping = False  # nested calls are part of this result, and are not kept separately
        try:
            with recording_attributes(agent) as read:
                result = load()
        finally:
            self._keeping = True
        if result is None:
            raise WronglyKept(f"keep names {name}, which returns nothing. Name a call that returns what it loads")
        attributes = {key: held.get(key) for key in (held if "__dict__" in read else read)}
        self._kept[place] = _Kept(result, next(self._serials), given, attributes)
        self._loaded.append(name)
        return result

    def _matches(self, place: tuple[str, int], given: object, held: dict[str, object]) -> bool:
        kept = self._kept.get(place)
        return bool(kept and kept.arguments == given and all(held.get(k) == v for k, v in kept.attributes.items()))

    def _label(self, value: Any) -> int | None:
        """Return the serial number of a kept result, or None. One kept result may be an argument of another call.

        An instance of a kept class is recognised by the state that it shares with the kept instance.
        """
        state = getattr(value, "__dict__", value)
        found = (kept for kept in self._kept.values() if getattr(kept.result, "__dict__", kept.result) is state)
        return None if isinstance(value, _PLAIN) else next((kept.serial for kept in found), None)


def _is_an_agent(value: Any) -> bool:
    return hasattr(type(value), "run_step") and hasattr(type(value), "set_global_plan")


def _find(module: ModuleType, name: str) -> tuple[Any, str]:
    """Return the object that holds the named callable, and the attribute's name.

    The name is either written as in the agent's file, or is an importable dotted path.
    """
    *parents, attribute = name.split(".")
    owner: Any = module
    try:
        for depth, parent in enumerate(parents, start=1):
            found = getattr(owner, parent, None)
            owner = importlib.import_module(".".join(parents[:depth])) if found is None else found
    except ImportError as error:
        raise WronglyKept(f"keep names {name}, which cannot be found: {error}. Correct the name") from error
    if not callable(getattr(owner, attribute, None)):
        raise WronglyKept(f"keep names {name}, which is not a function or a class available in {module.__file__}")
    return owner, attribute
