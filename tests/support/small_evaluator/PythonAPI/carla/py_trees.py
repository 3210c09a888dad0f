"""Stands in for the one part of that library which the small evaluator uses."""

from types import SimpleNamespace


class _Blackboard:
    shared = {}

    def get(self, name):
        return self.shared.get(name)

    def set(self, name, value, overwrite=True):
        self.shared[name] = value


blackboard = SimpleNamespace(Blackboard=_Blackboard)
