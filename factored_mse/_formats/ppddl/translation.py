"""From a task to a model."""

import math
import textwrap

from ..._compile.assembly import assemble
from ..._diagrams import Add
from ..._errors import LimitError, MemoryLimitError, ModelError, TimeLimitError, warn
from ..._limits import progress
from ..._model.model import Model, Precondition
from ..._model.names import Names
from ..._model.objective import Objective
from .effects import FALSE, TRUE, VALUES, Atoms, GroundEffect
from .grounding import Grounding
from .ordering import ordered
from .rewards import Rewards
from .syntax import Task, named
from .tables import tables

_NO_ACTION = "no action is allowed at the start, so there is nothing to decide"


def translated(task: Task, discount: float | None, horizon: int | None, ends: bool) -> Model:
    task, ends = task._replace(goal=None) if ends else task, ends or task.goal is not None
    try:
        if not ends and discount is None and horizon is None:
            raise ModelError("the problem has no :goal, so it needs a discount or a horizon")
        return _model(task, Objective.checked(1 if discount is None else discount, horizon, ends=ends))
    except (MemoryLimitError, TimeLimitError):
        raise
    except (ModelError, LimitError) as error:
        raise type(error)(f"{task.place}: {error}") from None


def _model(task: Task, objective: Objective) -> Model:
    progress("grounding the actions")
    grounding = Grounding(task)
    if not (candidates := grounding.actions):
        raise ModelError(_NO_ACTION)
    if not grounding.changing:
        raise ModelError("no action that is allowed at the start changes any atom, so there is only one state")
    variables = ordered(task, grounding.changing)
    atoms = Atoms(variables, grounding.initial)
    manager, rewards = atoms.manager, Rewards(task, atoms.manager)
    goal = None if task.goal is None else atoms.holds(task.goal, {})
    if goal is not None and goal.is_zero:
        warn(f"{task.place}: the goal can never hold: it contradicts itself, or needs a change that no action can make")
    same = [manager.same(x) for x in range(manager.n)]

    actions, cpts, costs, preconditions = [], [], [], []
    for number, (schema, binding) in enumerate(candidates):
        if not number % 100:
            progress("compiling the actions", number / len(candidates))
        parts = [atoms.holds(part, binding) for part in schema.precondition.parts]
        if (allowed := math.prod(parts, start=manager.one)).is_zero:
            continue
        effect = GroundEffect(atoms, schema.effect, binding, _forced(allowed))
        actions.append(named((schema.name, *binding.values())))
        changed = tables(manager, effect, f"the action {actions[-1]}")
        cpts.append([changed.get(x, unchanged) for x, unchanged in enumerate(same)])
        costs.append(rewards.costs(effect, changed, allowed, goal))
        texts = (textwrap.shorten(form.spelt(binding), 120, placeholder=" ...)") for form in schema.written)
        preconditions.append([Precondition(f, f"its precondition {t}") for f, t in zip(parts, texts, strict=True)])
    if not actions:
        raise ModelError(_NO_ACTION)

    return assemble(
        Names(tuple(map(named, variables)), (VALUES,) * manager.n, tuple(actions)),
        manager,
        objective,
        cpts=cpts,
        reward=(),
        costs=rewards.terms(costs),
        preconditions=preconditions,
        goal=manager.zero if goal is None and objective.ends else goal,
        start=_start(task, atoms),
        caveats=rewards.caveats,
        rows="exact",
    )


def _forced(allowed: Add) -> dict[int, int]:
    """The values that a precondition leaves no choice about."""
    pairs = ((TRUE, FALSE), (FALSE, TRUE))
    return {x: value for x in allowed.support() for value, other in pairs if allowed.restrict(x, other).is_zero}


def _start(task: Task, atoms: Atoms) -> list[Add]:
    manager = atoms.manager
    drawn = tables(manager, GroundEffect(atoms, task.init, {}, dict.fromkeys(range(manager.n), FALSE)), ":init")
    factors = [drawn.get(x, manager.indicator(manager.next(x), FALSE)) for x in range(manager.n)]
    return manager.transfer(factors, {manager.next(x): x for x in range(manager.n)})
