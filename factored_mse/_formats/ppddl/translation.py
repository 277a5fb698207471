"""From a task to a model."""

import math
import textwrap
from collections.abc import Sequence
from typing import NamedTuple

from ..._compile.assembly import assemble
from ..._diagrams import Add
from ..._errors import LimitError, MemoryLimitError, ModelError, TimeLimitError, warn
from ..._limits import progress
from ..._model.dynamics import dynamics_of
from ..._model.model import Model, Precondition
from ..._model.names import Names
from ..._model.timing import Timing
from .effects import FALSE, TRUE, VALUES, Atoms, GroundEffect
from .grounding import Grounding
from .ordering import ordered
from .rewards import Rewards
from .syntax import PlanningTask, Undefined, named
from .tables import tables

_NO_ACTION = "no action is allowed at the start, so there is nothing to decide"


class _Gap(NamedTuple):
    """The states in which an action would be allowed, but its cost has no value."""

    action: str
    where: Add
    amount: Undefined


def translated(task: PlanningTask, discount: float | None, horizon: int | None, ends: bool) -> Model:
    task, ends = task._replace(goal=None) if ends else task, ends or task.goal is not None
    try:
        if not ends and discount is None and horizon is None:
            raise ModelError("the problem has no :goal, so it needs a discount or a horizon")
        model, gaps = _model(task, Timing.checked(1 if discount is None else discount, horizon, ends=ends))
    except (MemoryLimitError, TimeLimitError):
        raise
    except (ModelError, LimitError) as error:
        raise type(error)(f"{task.place}: {error}") from None
    if gaps:
        _require_unreachable(model, gaps)
    return model


def _model(task: PlanningTask, timing: Timing) -> tuple[Model, list[_Gap]]:
    progress("grounding the actions")
    grounding = Grounding(task)
    if not (candidates := grounding.actions):
        raise ModelError(_NO_ACTION)
    if not grounding.changing:
        raise ModelError("no action that is allowed at the start changes any atom, so there is only one state")
    variables = ordered(task, grounding.changing)
    atoms = Atoms(variables, grounding.initial)
    manager, rewards = atoms.manager, Rewards(task, atoms.manager, timing)
    goal = None if task.goal is None else atoms.holds(task.goal, {})
    if goal is not None and goal.is_zero:
        warn(f"{task.place}: the goal can never hold: it contradicts itself, or needs a change that no action can make")
    same = [manager.same(x) for x in range(manager.n)]

    actions, cpts, costs, preconditions, gaps = [], [], [], [], []
    for number, (action, schema, binding) in enumerate(candidates):
        if not number % 100:
            progress("compiling the actions", number / len(candidates))
        parts = [atoms.holds(part, binding) for part in schema.precondition.parts]
        if (allowed := math.prod(parts, start=manager.one)).is_zero:
            continue
        effect = GroundEffect(atoms, schema.effect, binding, _forced(allowed))
        actions.append(action)
        changed = tables(manager, effect, f"the action {action}")
        cpts.append([changed.get(x, unchanged) for x, unchanged in enumerate(same)])
        own, undefined = rewards.costs(effect, changed, allowed, goal)
        costs.append(own)
        texts = (textwrap.shorten(form.spelt(binding), 120, placeholder=" ...)") for form in schema.written)
        preconditions.append([Precondition(f, f"its precondition {t}") for f, t in zip(parts, texts, strict=True)])
        for where, amount in undefined:
            gaps.append(_Gap(action, where * allowed, amount))
            preconditions[-1].append(Precondition(1 - where, "the requirement that :init give its cost a value"))
    if not actions:
        raise ModelError(_NO_ACTION)

    model = assemble(
        Names(tuple(map(named, variables)), (VALUES,) * manager.n, tuple(actions)),
        manager,
        timing,
        cpts=cpts,
        reward=(),
        costs=rewards.terms(costs),
        preconditions=preconditions,
        goal=manager.zero if goal is None and timing.ends else goal,
        start=_start(task, atoms),
        caveats=rewards.caveats,
        metric=rewards.metric,
        unit_costs=rewards.unit_costs,
        rows="exact",
    )
    return model, gaps


def _require_unreachable(model: Model, gaps: Sequence[_Gap]) -> None:
    """Grounding keeps some actions that no run can take, and a table need not have entries for those."""
    dynamics = dynamics_of(model)
    each = dynamics.manager.transfer([gap.where for gap in gaps])
    anywhere = dynamics.manager.sum(each) * (1 - dynamics.goal)
    for reached in () if anywhere.is_zero else dynamics.reaching(dynamics.start):
        if not (met := reached * anywhere).is_zero:
            action, _, amount = next(gap for gap, where in zip(gaps, each, strict=True) if not (met * where).is_zero)
            raise ModelError(f"{amount.form.place}: the action {action} can be taken, and needs {amount.description}")


def _forced(allowed: Add) -> dict[int, int]:
    """The values that a precondition leaves no choice about."""
    pairs = ((TRUE, FALSE), (FALSE, TRUE))
    return {x: value for x in allowed.support() for value, other in pairs if allowed.restrict(x, other).is_zero}


def _start(task: PlanningTask, atoms: Atoms) -> list[Add]:
    manager = atoms.manager
    drawn = tables(manager, GroundEffect(atoms, task.init, {}, dict.fromkeys(range(manager.n), FALSE)), ":init")
    factors = [drawn.get(x, manager.indicator(manager.next(x), FALSE)) for x in range(manager.n)]
    return manager.transfer(factors, {manager.next(x): x for x in range(manager.n)})
