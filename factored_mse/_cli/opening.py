"""From a command's options to its model, its state and its solution."""

import os
import re
from typing import Any

from .._api import saved
from .._api.loading import load, load_solution
from .._api.mdp import MDP
from .._api.options import settings
from .._api.solution import Solution, solution_of
from .._errors import InputError, quoted
from .._solving.value_iteration import DEFAULT_EPSILON

Options = dict[str, Any]


def model(options: Options) -> MDP:
    return load(options["file"], instance=options["instance"], discount=options["discount"], horizon=options["horizon"])


def refuse_overwriting(options: Options, out: str | None) -> None:
    """Output never replaces an input, whose comments or values would be lost."""
    for source in filter(None, map(options.get, ("file", "instance", "phrases", "policy"))):
        if out is not None and os.path.exists(out) and os.path.exists(source) and os.path.samefile(source, out):
            raise InputError(f"{out}: this is also an input, which would be lost; choose another name")


class Job:
    """A model to solve, or a saved solution that already answers the options."""

    def __init__(self, options: Options) -> None:
        self._options, self.state = options, _state(options.get("state", ()))
        self._saved = self._saved_solution() if saved.is_saved(options["file"]) and not options["instance"] else None
        self.mdp = self._saved.mdp if self._saved else model(options)

    def solution(self, *, from_state: bool) -> Solution:
        """`from_state` confines the solver to what the state can lead to; otherwise it takes its own default."""
        options = self._options
        state = self.mdp._problem.state(self.state).values if from_state else None
        if self._saved is None:
            epsilon = DEFAULT_EPSILON if options["epsilon"] is None else options["epsilon"]
            return solution_of(self.mdp, state, options["all_states"], settings(epsilon, options["max_iterations"]))
        if options["all_states"] or not (from_state or self.mdp.start):
            self._saved._workspace.including(self._saved._workspace.solved.dynamics.manager.one)
        return self._saved

    def _saved_solution(self) -> Solution | None:
        options, solution = self._options, load_solution(self._options["file"])
        own = {
            "discount": solution.mdp.discount,
            "horizon": solution.mdp.horizon,
            "max_iterations": solution._workspace.settings.max_iterations,
        }
        precise_enough = options["epsilon"] is None or options["epsilon"] >= solution.error_bound
        return solution if precise_enough and all(options[key] in (None, value) for key, value in own.items()) else None


def _state(given: tuple[str, ...]) -> dict[str, str]:
    """Commas part the assignments, except within the brackets of a name such as at(x1,y2)."""
    state: dict[str, str] = {}
    for item in re.findall(r"(?:\([^()]*\)|[^,])+", ",".join(given)):
        variable, equals, value = (part.strip() for part in item.partition("="))
        if not (variable and equals and value):
            raise InputError(f"--state: expected VARIABLE=VALUE, found {quoted(item.strip())}")
        if state.setdefault(variable, value) != value:
            raise InputError(f"--state gives {variable} two values")
    return state
