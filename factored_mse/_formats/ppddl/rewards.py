"""The expected reward of each action, as cost terms with names that the domain's author would know."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

from ..._diagrams import Add, Manager
from ..._errors import ModelError
from ..._limits import checkpoint
from ..._model.model import Metric as ModelMetric
from ..._model.model import Term
from ..._model.timing import Timing
from .effects import GroundEffect
from .formulas import GOAL_ACHIEVED, REWARD, TOTAL_COST, TOTAL_TIME
from .syntax import Chance, Effect, Increase, Literal, Metric, PlanningTask, Undefined, When, conjoined, inner

ACTION_COST, GOAL_REWARD = "action cost", "goal reward"

_FACTS_NAMED = 2

Label = tuple[str, tuple[str, ...]]
"""A topic, and the objects of one of its groundings."""


class _Topics(NamedTuple):
    """Of one written effect. An amount from a table may be a gain for some objects, and a loss for others."""

    gain: str
    loss: str


class Rewards:
    def __init__(self, task: PlanningTask, manager: Manager, timing: Timing) -> None:
        self._manager, self._value = manager, task.value
        changed = task.updated & {REWARD, TOTAL_COST}
        if len(changed) > 1 and not task.metric:
            raise ModelError(f"actions change both ({REWARD}) and ({TOTAL_COST}), so a :metric must say which counts")
        if task.metric and task.metric.fluent != GOAL_ACHIEVED:
            self._metric = task.metric
        else:
            self._metric = Metric(TOTAL_COST, -1) if changed == {TOTAL_COST} else Metric(REWARD, 1)
        arriving = task.metric is not None and task.metric.fluent == GOAL_ACHIEVED
        # With a discount and no horizon there is no objective probability, and arriving soon stands in for it.
        timed = self._metric.fluent == TOTAL_TIME or (arriving and timing.discount < 1 and timing.horizon is None)
        self.unit_costs = timed or not changed
        counts = self._metric.fluent == REWARD and not self.unit_costs and task.goal is not None
        self._goal_reward = task.goal_reward if counts else None
        self.metric: ModelMetric | None = None
        if arriving:
            self.metric = "probability"
        elif self._goal_reward is not None and task.metric == Metric(REWARD, 1):
            self.metric = "reward"
        self._topics = {
            increase: topics
            for schema in task.schemas
            for increase, topics in self._named(schema.effect, schema.name, None)
        }
        ignored = [f"({fluent})" for fluent in sorted(task.updated) if timed or fluent != self._metric.fluent]
        ignored += [":goal-reward"] * bool(task.goal_reward and not counts)
        ignoring = f"{' and '.join(ignored)} {'were' if ignored[1:] else 'was'} ignored"
        self.caveats: list[str] = []
        if timed and task.metric and ignored:
            self.caveats.append(f"The metric is ({task.metric.fluent}), so each action costs 1, and {ignoring}.")
        elif self.unit_costs and self._metric.fluent != TOTAL_TIME:
            unit = f"No action changes ({REWARD}) or ({TOTAL_COST}), so each action costs 1"
            self.caveats.append(f"{unit}, and {ignoring}." if ignored else f"{unit}.")
        elif ignored == [":goal-reward"] and task.goal is None:
            self.caveats.append(f"No :goal of the problem's own is in use, so {ignoring}.")
        elif ignored:
            self.caveats.append(f"Only ({self._metric.fluent}) counts, so {ignoring}.")

    def costs(
        self, effect: GroundEffect, cpts: Mapping[int, Add], allowed: Add, goal: Add | None
    ) -> tuple[dict[Label, Add], list[tuple[Add, Undefined]]]:
        """The costs, and each amount that has no value, with the states where it is needed.

        `cpts` are the effect's tables.
        """
        manager, sign = self._manager, self._metric.sign
        if self.unit_costs:
            return {(ACTION_COST, ()): manager.one}, []
        amounts, undefined = defaultdict[tuple[Label, Add], Fraction](Fraction), []
        for written, binding, objects, where, probability in effect.payments:
            if written.fluent != self._metric.fluent:
                continue
            if isinstance(value := self._value(written.amount, binding), Undefined):
                undefined.append((where, value))
            else:
                gain, topics = sign * written.sign * value, self._topics[written]
                amounts[(topics.gain if gain > 0 else topics.loss, objects), where] -= gain * probability
        costs = defaultdict[Label, Add](lambda: manager.zero)
        for (label, where), amount in amounts.items():
            costs[label] += where * float(amount)
        if self._goal_reward and goal is not None:
            arrives = _expected(manager, goal, cpts, effect.known)
            if not (arrives * allowed * (1 - goal)).is_zero:
                costs[GOAL_REWARD, ()] = arrives * float(-sign * self._goal_reward)
        return costs, undefined

    def terms(self, costs: Sequence[Mapping[Label, Add]]) -> list[list[Term]]:
        """Every action gets the same terms, each in its topic, so that they become the components as they are."""
        labels = dict.fromkeys(label for own in costs for label, cost in own.items() if not cost.is_zero)
        unpaid = {
            (topic, objects): Term(
                self._manager.zero, f"{topic} ({','.join(objects)})" if objects else topic, topic, topic
            )
            for topic, objects in labels
        }
        rows = []
        for own in costs:
            checkpoint()
            rows.append([term._replace(diagram=own[at]) if at in own else term for at, term in unpaid.items()])
        return rows

    def _named(self, effect: Effect, action: str, occasion: str | None) -> Iterator[tuple[Increase, _Topics]]:
        """After what else happens in the same outcome, or else the nearest condition, or else the action."""
        if isinstance(effect, Increase):
            if occasion is None:
                yield effect, _Topics(f"reward for {action}", ACTION_COST)
            else:
                loss = "penalty" if effect.fluent == REWARD else "cost"
                yield effect, _Topics(f"reward {occasion}", f"{loss} {occasion}")
        for part in inner(effect):
            own = occasion
            if isinstance(effect, When | Chance):
                tested = list(conjoined(effect.condition)) if isinstance(effect, When) else []
                own = _facts("when", list(conjoined(part)), "becomes") or _facts("while", tested, "is") or occasion
                own = own or f"for {action}"
            yield from self._named(part, action, own)


def _facts(opening: str, literals: Sequence[Literal], verb: str) -> str:
    """Where a predicate is both added and deleted, as in a move, it only "changes"."""
    values = defaultdict[str, set[bool]](set)
    for atom, value in literals:
        if atom[0] != "=":
            values[atom[0]].add(value)
    facts = [f"{name} {verb} {str(*each).lower()}" for name, each in values.items() if len(each) == 1]
    facts += [f"{name} changes" for name, each in values.items() if len(each) > 1 and verb == "becomes"]
    return f"{opening} {' and '.join(facts[:_FACTS_NAMED])}" if facts else ""


def _expected(manager: Manager, f: Add, cpts: Mapping[int, Add], known: Mapping[int, int]) -> Add:
    """E[f(s') | s], where some variables of s are known."""
    (f,) = manager.transfer([f], {x: manager.next(x) for x in cpts})
    for x in reversed(list(cpts)):
        if manager.next(x) in f.support():
            f = f.sum_product(cpts[x], manager.next(x))
    for x, value in known.items():
        f = f.restrict(x, value)
    return f
