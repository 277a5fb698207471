"""From a command's options to its model, solution or evaluation."""

import itertools
import os
import shlex
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

import click
from click.core import ParameterSource

import factored_mse as fm

from .._errors import escaped

Options = dict[str, Any]

_SOLVER = "engine", "epsilon", "max_iterations", "objective", "dead_end_cost", "fully_observed", "effort"
_SAVED_WHOLE_UP_TO = 1 << 20
"""A solution that is to be saved will be asked about other states, so up to this size it is not confined to one."""


def model(options: Options) -> fm.MDP:
    mdp = fm.load(options["file"], **{key: options[key] for key in ("instance", "discount", "horizon", "goal")})
    weights = _still_to_apply(options, mdp)
    return mdp.reweighted(weights, phrases=options.get("phrases")) if weights else mdp


def state(options: Options, mdp: fm.MDP) -> dict[str, str] | None:
    return mdp.read_state(",".join(options.get("state", ()))) or None


def check_action(mdp: fm.MDP, names: list[str] | None) -> None:
    """A slip should not cost a solve. Giving up is an action that only the solve may add."""
    for name in names or ():
        if name.rstrip("!") != "give-up" and "*" not in name:
            mdp.action_named(name)


@contextmanager
def blaming(path: str) -> Iterator[None]:
    try:
        yield
    except fm.InputError as error:
        raise type(error)(f"{path}: {error}") from None


class Job:
    """A model to solve, or a saved solution that already answers the options. What they leave out stays as saved."""

    def __init__(self, options: Options) -> None:
        is_saved = (
            options["instance"] is None and os.path.isfile(options["file"]) and zipfile.is_zipfile(options["file"])
        )
        before = fm.load_solution(options["file"]) if is_saved else None
        before = before if isinstance(before, fm.Solution) else None  # of a saved plan, only the model serves
        given = {key: options[key] for key in _SOLVER if options[key] is not None}
        self._saved = before if before and _answers(before, options, given) else None
        self.mdp = self._saved.mdp if self._saved else model(options)
        self.state, self._all_states = state(options, self.mdp), options["all_states"]
        kept = {key: value for key, value in before.options.items() if key in _SOLVER} if before else {}
        is_goal_problem = self.mdp.discount == 1 and self.mdp.horizon is None
        keeps_its_aim = is_goal_problem or (self.mdp.horizon is not None and kept.get("objective") == "probability")
        if not keeps_its_aim or given.get("objective", kept.get("objective")) != kept.get("objective"):
            kept |= {"objective": None, "dead_end_cost": None}
        self._solver: dict[str, Any] = kept | ({"objective": None} if "dead_end_cost" in given else {}) | given
        history, is_known = options.get("history"), self.state or options.get("policy") or given.get("fully_observed")
        if history is not None and is_known:
            raise fm.InputError("--history does not combine with --state, --policy or --fully-observed")
        self.place = self.state if history is None else self.mdp.belief(history)
        """What the question is about: a state, a belief, or None for the start."""
        is_known = is_known or (history is None and self._solver.get("fully_observed"))
        self._asks_belief = self.mdp.has_hidden_state and not is_known

    @property
    def lacks_a_state(self) -> bool:
        return not self._asks_belief and self.mdp.start is None and len(self.state or ()) < len(self.mdp.variables)

    def command_at(self, state: dict[str, str]) -> str:
        """The command that is running, with this state."""
        context = click.get_current_context()
        words = ["factored-mse", str(context.info_name), context.params["file"]]
        for option in context.command.params:
            given = context.get_parameter_source(str(option.name)) is ParameterSource.COMMANDLINE
            if given and isinstance(option, click.Option) and option.name not in ("state", "save", "html"):
                values = context.params[str(option.name)]
                for value in values if option.multiple else [values]:
                    words += [option.opts[0]] if option.is_flag else [option.opts[0], str(value)]
        return escaped(shlex.join([*words, "--state", self.mdp.spell_state(state)]))

    def solution(self, *, at_state: bool = False, and_start: bool = False) -> fm.Solution:
        """`at_state` confines the solver to what the state can lead to, and the model's start too if `and_start`."""
        if self._saved and self._asks_belief and at_state:
            return self._saved
        saved, everywhere = self._saved, self._all_states or not (at_state or self.mdp.start)
        covers = saved and (not everywhere or saved.statistics["states"] == self.mdp.state_count)
        if saved and covers and (saved.options["all_states"] or not (self._all_states and and_start)):
            return saved
        states = [self.state or (None if self.mdp.start else {}), *[None] * and_start] if at_state else None
        states = None if self._asks_belief and not self.mdp.start else states
        return fm.solve(self.mdp, for_states=states, all_states=self._all_states, **self._solver)

    def solution_to_tell(self, *, to_be_saved: bool) -> fm.Solution:
        confined = not to_be_saved or bool(self.state and self.mdp.state_count > _SAVED_WHOLE_UP_TO)
        return self.solution(at_state=confined and bool(self.state or self.mdp.start or self._asks_belief))

    def evaluation(self, path: str, *, beside_solution: bool) -> fm.Evaluation:
        rules, objective = fm.load_rules(path), {key: self._solver.get(key) for key in ("objective", "dead_end_cost")}
        solution = self.solution(at_state=True) if beside_solution else None
        from_state = not self.mdp.start or (self.state and objective["objective"] == "cost")
        with blaming(path):
            if solution:
                return solution.evaluate(rules)
            return fm.evaluate(
                self.mdp, rules, start=self.state if from_state and not self.lacks_a_state else None, **objective
            )


def _answers(saved: fm.Solution, options: Options, given: Options) -> bool:
    has = saved.options | {"engine": saved.engine}
    if has["objective"] is None and saved.objective == "probability":
        has["objective"] = saved.objective
    asked = dict(given)
    precise_enough = asked.pop("epsilon", saved.error_bound) >= saved.error_bound
    same = all(has.get(key, value) == value or (key, value) == ("engine", "auto") for key, value in asked.items())
    return precise_enough and same and is_as_saved(options, saved.mdp)


def is_as_saved(options: Options, mdp: fm.MDP) -> bool:
    """Whether the options leave a saved model as it is."""
    same_timing = all(options[key] in (None, getattr(mdp, key)) for key in ("discount", "horizon"))
    return same_timing and options["goal"] is None and not _still_to_apply(options, mdp)


def _still_to_apply(options: Options, mdp: fm.MDP) -> dict[str, float]:
    """A weight replaces the one that a saved model has, as a discount does."""
    weights: dict[str, float] = {}
    for item in options["weight"]:
        topic, _, number = (part.strip() for part in item.rpartition("="))
        try:
            weight = float(number if topic else "")
        except ValueError:
            raise fm.InputError(f"--weight: expected TOPIC=NUMBER, found {item[:80]!r}") from None
        if weights.setdefault(topic, weight) is not weight:
            raise fm.InputError(f"--weight gives {topic[:80]!r} twice")
        if weight and mdp.weights.get(topic) == 0:
            raise fm.InputError(
                f"{options['file']} was saved with {topic} at weight 0; for another, use the original model"
            )
    return {
        topic: weight / (mdp.weights.get(topic) or 1)
        for topic, weight in weights.items()
        if weight != mdp.weights.get(topic)
    }


def check_outputs(options: Options, *outputs: str | None, plot: str | None = None) -> None:
    """Before any work. Output never replaces an input, whose comments or values would be lost."""
    inputs = filter(None, map(options.get, ("file", "instance", "phrases", "policy")))
    for given, out in itertools.product(inputs, filter(None, [*outputs, plot])):
        if os.path.exists(out) and os.path.exists(given) and os.path.samefile(given, out):
            raise fm.InputError(f"{out}: this is also an input, which would be lost; choose another name")
    if plot is not None and not plot.lower().endswith((".png", ".svg", ".pdf")):
        raise fm.InputError(f"{plot}: the name of a plot must end in .png, .svg or .pdf")
    if plot is not None and not find_spec("matplotlib"):
        raise fm.InputError("a plot needs matplotlib, which is missing; install factored-mse[plot]")
