"""The one place that constructs a model, and so the one place that checks it."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import fields, replace
from typing import Any, Literal, NamedTuple

from .._diagrams import Add, Manager
from .._errors import LimitError, ModelError, quoted
from .._limits import MAX_ACTIONS, MAX_ARRAY_STATES, MAX_VALUES, MAX_VARIABLES, checkpoint, require_within
from .._model.factored import FactoredMoves
from .._model.listed import ListedMoves
from .._model.model import Metric, Model, Precondition, Term
from .._model.names import Names, printable
from .._model.observations import Observations, UnusableObservations
from .._model.phrases import Phrases
from .._model.timing import Timing
from . import checks

REWEIGHTED = "The model's rewards were multiplied: "


class Part(NamedTuple):
    """The part of a model that an error is about."""

    kind: Literal["cpt", "reward", "cost", "precondition", "goal", "start", "whole"]
    action: int | None = None
    variable: int | None = None


def assemble(
    names: Names,
    manager: Manager,
    timing: Timing,
    *,
    cpts: Sequence[Sequence[Add]] | FactoredMoves | ListedMoves,
    reward: Sequence[Term],
    costs: Sequence[Sequence[Term]],
    preconditions: Sequence[Sequence[Precondition]] | None = None,
    goal: Add | None = None,
    start: Sequence[Add] | None = None,
    tolerance: float | None = None,
    phrases: Mapping[str, Any] | None = None,
    caveats: Sequence[str] = (),
    weights: Mapping[str, float] | None = None,
    metric: Metric | None = None,
    unit_costs: bool = False,
    tie_breaker: Model | None = None,
    observations: Observations | UnusableObservations | None = None,
    rows: checks.Rows = "rounded",
    place: Callable[[Part], str] | None = None,
    on_rescaled: Callable[[Part, float], None] | None = None,
) -> Model:
    """Raises ModelError or LimitError, which begins with the `place` of the part at fault if that is given.

    `rows` says how near to 1 the rows of the CPTs must sum. `on_rescaled` hears of each CPT whose author rounded it,
    with the sum that was furthest from 1. The factors of `start` may share variables, and have any scale.
    Observations, and moves that are given in place of the CPTs, have been checked already.
    """

    @contextmanager
    def checking(part: Part) -> Iterator[None]:
        try:
            yield
        except (ModelError, LimitError) as error:
            raise type(error)(f"{place(part)}: {error}" if place else str(error)) from None

    require_sound_names(names, listed=isinstance(cpts, ListedMoves))
    unchecked = cpts if isinstance(cpts, Sequence) else ()
    finished: dict[tuple[int, Add], Add] = {}
    for action, tables in enumerate(unchecked):
        checkpoint()
        for x, table in zip(range(manager.n), tables, strict=True):
            if (x, table) not in finished:
                with checking(part := Part("cpt", action, x)):
                    finished[x, table], worst = checks.normalised(names, manager, x, table, rows, names.actions[action])
                if on_rescaled and abs(worst - 1) > checks.PROGRAM_ROUNDING:
                    on_rescaled(part, worst)
    checked_cpts = tuple(tuple(finished[table] for table in enumerate(tables)) for tables in unchecked)

    guards = tuple(
        tuple(Precondition(1 - holds.equals(0), description) for holds, description in own if holds != manager.one)
        for own in preconditions or [()] * len(names.actions)
    )
    functions = {term.diagram: (Part("reward"), "the reward") for term in reward}
    for action, (name, terms, own) in enumerate(zip(names.actions, costs, guards, strict=True)):
        for term in terms:
            functions.setdefault(term.diagram, (Part("cost", action), f"the cost of action {name}"))
        for holds, _ in own:
            functions.setdefault(holds, (Part("precondition", action), f"the precondition of action {name}"))
    if goal is not None:
        functions.setdefault(goal := 1 - goal.equals(0), (Part("goal"), "the goal"))
    going_on = manager.one if goal is None else 1 - goal
    for function, (part, what) in functions.items():
        with checking(part):
            checks.require_current(names, function, what)
    with checking(Part("start")):
        factors = None if start is None else checks.independent_factors(names, manager, start)

    with checking(Part("whole")):
        if tolerance is not None and not 0 < tolerance < math.inf:
            raise ModelError(f"the tolerance must be a positive number, not {quoted(tolerance)}")
        Timing.checked(timing.discount, timing.horizon, ends=goal is not None)
        Phrases.checked(names, manager, phrases or {}).require_observed(observations)
        return Model(
            names=names,
            manager=manager,
            moves=FactoredMoves(names, manager, checked_cpts) if isinstance(cpts, Sequence) else cpts,
            reward=tuple(reward),
            costs=tuple(map(tuple, costs)),
            allowed=tuple(math.prod((holds for holds, _ in own), start=manager.one) * going_on for own in guards),
            preconditions=guards,
            goal=goal,
            start=factors,
            timing=replace(timing, ends=goal is not None),
            tolerance=tolerance,
            phrases=phrases or {},
            caveats=tuple(caveats),
            weights=weights or {},
            metric=metric,
            unit_costs=unit_costs,
            tie_breaker=tie_breaker,
            observations=observations,
        )


def revised(model: Model, **changes: Any) -> Model:
    """The model with some of the arguments of `assemble` replaced."""
    own = {field.name: getattr(model, field.name) for field in fields(model) if field.name not in ("moves", "allowed")}
    return assemble(**{**own, "cpts": model.moves, **changes})


def weight_caveats(weights: Mapping[str, float]) -> list[str]:
    changes = ", ".join(f"{name} by {weight:g}" for name, weight in weights.items() if weight != 1)
    return [f"{REWEIGHTED}{changes}."] if changes else []


def require_sound_names(names: Names, *, listed: bool = False) -> None:
    """Readers of text check each name as they meet it, to give its line. This holds every source to the same."""
    widest = MAX_ARRAY_STATES if listed else MAX_VALUES
    values = ((f"values of {x}", vs, widest) for x, vs in zip(names.variables, names.values, strict=True))
    lists = [("variables", names.variables, MAX_VARIABLES), *values, ("actions", names.actions, MAX_ACTIONS)]
    for what, given, most in lists:
        require_within(len(given), most, f"the number of {what}")
        if not given:
            raise ModelError(f"the model has no {what}")
        if len(set(given)) < len(given) or not all(isinstance(n, str) and n and printable(n) for n in given):
            raise ModelError(f"the names of the {what} must be distinct, printable text")
