"""Migrates the pickles of saved format 2, which name classes in modules that no longer exist.

An evaluation held its policy in our own wrappers. They come back as `Wrapper`s, which hand back what the user passed.
"""

import sys
from types import ModuleType
from typing import Any

from .._formats.rddl import agent
from .._model.timing import Timing
from .._policies.calls import Batched
from .._policies.greedy import Greedy
from .._values.simulated import RunOptions
from .answers import Step


class Wrapper:
    def __getattr__(self, name: str) -> Any:
        raise AttributeError(name)


class _OfFunction(Wrapper):
    @property
    def as_first_given(self) -> Any:
        function = self._function._function
        return (
            getattr(function, "_agent", getattr(function, "_advice", function))
            if isinstance(function, Wrapper)
            else function
        )


class _OfBatched(Wrapper):
    @property
    def as_first_given(self) -> Batched:
        return Batched(self._function._function)


class _OfQ(Wrapper):
    @property
    def as_first_given(self) -> Greedy:
        return Greedy(_learned(self, batched=not vars(self).get("is_slow")), None)


class _OfValues(Wrapper):
    @property
    def as_first_given(self) -> Greedy:
        return Greedy(None, _learned(self, batched=self._is_batched))


def _learned(policy: Wrapper, *, batched: bool) -> Any:
    if policy._source is not None:
        return policy._source._array
    return Batched(policy._function._function) if batched else policy._function._function


_MOVED: dict[str, dict[str, type]] = {
    "_api.following": {"Step": Step},
    "_model.objective": {"Objective": Timing},
    "_model.asked_policy": {"FunctionPolicy": _OfFunction, "BatchedPolicy": _OfBatched},
    "_model.asking": {"Batched": Batched, "Memory": Wrapper, "UserFunction": Wrapper},
    "_model.batches": dict.fromkeys(("Batches", "_Factored", "_Listed"), Wrapper),
    "_model.greedy": {"Greedy": Greedy, "GreedyInQ": _OfQ, "GreedyInValues": _OfValues, "_Table": Wrapper},
    "_workspace.estimating": {"Options": RunOptions},
}


def register() -> None:
    for name, classes in _MOVED.items():
        module = sys.modules.setdefault(full_name := f"factored_mse.{name}", ModuleType(full_name))
        vars(module).update(classes)
    vars(agent).update(_Foreign=Wrapper, _Timeless=Wrapper)
