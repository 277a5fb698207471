"""Giving a model the goal that its user states."""

from dataclasses import replace

import numpy as np

from .._diagrams import Add
from .._errors import ModelError
from .._model.model import Model
from .assembly import revised

_UNEARNED = "Some reward or cost belongs to goal states alone, and never counts: a run ends as it arrives."
_REPLACED = "The model's own goal was replaced, and its rewards were left as they were."


def with_goal(model: Model, goal: Add) -> Model:
    """The model with this goal in place of any that it has. Raises ModelError if no state meets it."""
    if goal.is_zero:
        raise ModelError("no state meets the goal")
    had_another = model.goal is not None and not model.goal.is_zero and model.goal != goal
    caveats = [caveat for caveat in model.caveats if caveat != _UNEARNED]
    caveats += [_REPLACED] * (had_another and _REPLACED not in caveats)
    caveats += [_UNEARNED] * any(_pays_only_within(goal, term) for term in model.terms)
    return revised(model, goal=goal, caveats=caveats, metric=None if had_another else model.metric)


def awaiting_goal(model: Model) -> Model:
    """The model, ready to be given a discount of 1 before `with_goal` gives it a goal."""
    return replace(model, timing=replace(model.timing, ends=True))


def _pays_only_within(states: Add, term: Add) -> bool:
    return bool(np.setdiff1d(term.leaves(), [0, *(term * (1 - states)).leaves()]).size)
