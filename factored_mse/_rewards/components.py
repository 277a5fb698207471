"""reward(s) - cost_a(s) as a sum of components. Each distinct leaf of a component is a scenario."""

from bisect import bisect, insort
from collections import Counter, defaultdict
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, get_args

import numpy as np

from .._diagrams import Add, Floats, Manager
from .._errors import InputError, quoted, suggestion
from .._limits import checkpoint
from .._model.model import Model, Term
from .noise import LEAF_NOISE, without_noise
from .splitting import additive_parts

Split = Literal["none", "costs", "all"]
Source = Literal["reward", "cost"]

ACTION_COST, ARRIVING, GIVING_UP = "action cost", "reaching the goal", "giving up"

_TREE, _FROM_VARIABLES = "part of a tree", "named after its variables"
"""Marks that stand in for a term's family."""

_MAY_ERR = 1e-7
"""What splitting a tree may add to the error of a value."""


@dataclass(frozen=True, eq=False)
class Component:
    name: str
    source: Source
    diagram: Add
    """Over the current state and the selector, which is the action. A cost is negated."""
    manager: Manager
    named: bool
    """Whether the name is its author's, and not made from its variables."""
    families: frozenset[str]
    """Those of the lifted terms that went into it."""
    from_tree: bool
    """Whether it was split from costs that were written as one tree."""
    topic: str | None
    label: str | None
    """The name that its author gave it, which another component may have too."""

    @cached_property
    def variables(self) -> list[int]:
        return [x for x in self.diagram.support() if x != self.manager.selector]

    @cached_property
    def leaves(self) -> Floats:
        return self.diagram.leaves()

    @cached_property
    def tests_action(self) -> bool:
        return self.manager.selector in self.diagram.support()

    @property
    def scenario_numbers(self) -> list[Add]:
        """For each action, the number of the scenario that each state is in."""
        numbers = self.diagram.map_leaves(self.leaves, np.arange(len(self.leaves), dtype=float))
        selector = self.manager.selector
        return [numbers.restrict(selector, action) for action in range(self.manager.arities[selector])]


class Components:
    """The components of a model. Scenarios are also numbered straight through, component by component."""

    def __init__(self, model: Model, split: Split) -> None:
        if split not in get_args(Split):
            raise InputError(f"there is no split {quoted(split)}{suggestion(split, get_args(Split))}")
        self.model = model
        self.manager = Manager(model.names.arities, order=model.manager.order, selector_arity=len(model.names.actions))
        self.parts: list[Component] = []
        self.step_split_error = 0.0
        """The most by which the components' sum differs from reward - cost, in one step."""
        self._taken: Counter[str] = Counter()
        moved = dict(zip(model.terms, self.manager.transfer(model.terms), strict=True))
        sizes = np.abs(np.concatenate([np.empty(0), *(term.leaves() for term in model.terms)]))
        smallest = float(sizes.min(initial=np.inf, where=sizes > 0)) if sizes.any() else 0.0
        self._may_err = max(_MAY_ERR / model.timing.whole_mass, 4 * LEAF_NOISE * smallest)
        """What tidying may change in one step. The rounding of a huge leaf is more, and would hide the others."""
        reward, *costs = (
            [t._replace(diagram=moved[t.diagram]) for t in terms] for terms in (model.reward, *model.costs)
        )
        if (
            split == "all"
            and not any(term.topic for term in reward)
            and sum(not term.diagram.is_constant for term in reward) == 1
        ):
            reward = [part for term in reward for part in self._split(term)]
        for term in reward:
            self._add("reward", term)
        self._add_by_name([[term for term in terms if term.topic or term.apart] for terms in costs])
        if any(others := [[term for term in terms if not (term.topic or term.apart)] for terms in costs]):
            self._add_costs(others, split != "none")
        self._number_the_scenarios()

    def with_parts(self, parts: list[Component]) -> "Components":
        """The same sum, made of these."""
        other = copy(self)
        other.parts = parts
        other._number_the_scenarios()
        return other

    def _number_the_scenarios(self) -> None:
        counts = [len(part.leaves) for part in self.parts]
        self.first = np.cumsum([0, *counts])
        """The number of each component's first scenario, and then the number of scenarios."""
        self.leaves = np.concatenate([np.empty(0), *(part.leaves for part in self.parts)])
        self.owner = np.repeat(np.arange(len(counts)), counts)
        self.floors = self.leaves[self.first[:-1]]

    def masses(self, steps_left: int | None) -> Floats:
        """What each component's frequencies sum to. With a horizon, the reward also counts the last state."""
        timing = self.model.timing
        mass = {"cost": timing.mass(steps_left), "reward": timing.reward_mass(steps_left)}
        return np.array([mass[part.source] for part in self.parts])

    @property
    def fixed_mass(self) -> bool:
        """Whether every first action gives each component the same mass. Where runs end, it does not."""
        return not self.model.timing.ends

    @property
    def earning_actions(self) -> tuple[int, ...]:
        """Those that take a step of the model's own, and so earn its state's reward."""
        return tuple(a for a in range(len(self.model.costs)) if a != self.model.timing.giving_up)

    @property
    def is_arrival(self) -> bool:
        """Whether all that is earned is 1 for arriving."""
        return self.model.by_probability

    def ending(self, scenario: int) -> str | None:
        """ARRIVING or GIVING_UP, if the scenario is that. It happens at most once, so its frequency is a chance."""
        if self.model.by_probability:
            return ARRIVING if self.leaves[scenario] else None
        is_giving_up = self.model.timing.giving_up is not None and self.parts[self.owner[scenario]].topic == GIVING_UP
        return GIVING_UP if is_giving_up and self.leaves[scenario] else None

    def summed(self, by_scenario: Floats) -> Floats:
        return np.bincount(self.owner, by_scenario, len(self.parts)).astype(float)

    def locate(self, scenario: int) -> tuple[int, int]:
        """A scenario's component, and its number within that."""
        component = int(self.owner[scenario])
        return component, scenario - int(self.first[component])

    def _add(self, source: Source, term: Term, cancelling: float = 0.0, parts: Sequence[Term] = ()) -> None:
        signed = term.diagram if source == "reward" else -term.diagram
        tidied = (without_noise(signed, scale) for scale in (cancelling / 8 or None, None))
        diagram, moved = next((pair for pair in tidied if pair[1] <= self._may_err), (signed, 0.0))
        self.step_split_error += moved
        if diagram.is_zero:
            return
        tested = diagram.support()
        variables = ", ".join(self.model.names.variables[x] for x in tested if x != self.manager.selector)
        name = term.name or (f"{ACTION_COST} by {variables}" if self.manager.selector in tested else variables)
        name = name or f"constant {source}"
        self._taken[name] += 1
        name += f" ({self._taken[name]})" if self._taken[name] > 1 else ""
        families = frozenset(part.family for part in parts or [term] if part.family)
        named = term.name is not None and not (term.topic and _FROM_VARIABLES in families)
        from_tree = _TREE in families
        families -= {_TREE, _FROM_VARIABLES}
        label = term.name if named and term.name != ACTION_COST else None
        self.parts.append(Component(name, source, diagram, self.manager, named, families, from_tree, term.topic, label))

    def reweighted_terms(self, weights: Floats, topics: Sequence[str]) -> tuple[list[Term], list[list[Term]]]:
        """The reward and costs, in the model's manager, whose components are ours times these weights."""
        manager, selector = self.model.manager, self.manager.selector
        reward: list[Term] = []
        costs: list[list[Term]] = [[] for _ in self.model.costs]
        for part, weight, topic in zip(self.parts, weights.tolist(), topics, strict=True):
            labels = part.name, None if part.named else _FROM_VARIABLES, topic
            if part.source == "reward":
                reward.append(Term(manager.transfer([part.diagram * weight])[0], *labels))
                continue
            by_action = [part.diagram.restrict(selector, action) * -weight for action in range(len(costs))]
            for terms, cost in zip(costs, manager.transfer(by_action), strict=True):
                terms.append(Term(cost, *labels))
        return reward, costs

    def _add_by_name(self, costs: list[list[Term]]) -> None:
        manager, first = self.manager, dict[str | None, Term]()
        paid: dict[str | None, list[Add]] = defaultdict(lambda: [manager.zero] * len(costs))
        for action, terms in enumerate(costs):
            checkpoint()
            for term in terms:
                first.setdefault(term.name, term)
                if not term.diagram.is_zero:
                    paid[term.name][action] += term.diagram
        for name, term in first.items():
            self._add("cost", term._replace(diagram=manager.branch(manager.selector, paid[name])))

    def _split(self, term: Term) -> list[Term]:
        parts, split_error = additive_parts(self.manager, term.diagram, self._may_err)
        self.step_split_error += split_error
        return [term] if parts == [term.diagram] else [Term(part, family=_TREE) for part in parts]

    def _add_costs(self, costs: list[list[Term]], split_trees: bool) -> None:
        manager = self.manager
        constants = np.array([sum(t.diagram.at([]) for t in terms if t.diagram.is_constant) for terms in costs], float)
        own = [[term for term in terms if not term.diagram.is_constant] for terms in costs]
        one_tree = [len(terms) == 1 for terms in own]
        sizes = [sorted(float(np.abs(t.diagram.leaves()).max()) for t in terms) for terms in costs]
        cancelling = max([0.0, *(each[-2] for each in sizes if each[1:])])  # the size of what can cancel in a sum
        forms = [times for _, times in Counter(t.diagram for terms in own for t in terms).most_common(2)]
        # Where each action has one tree and no form is the commonest, splitting chooses the form.
        if not (split_trees and all(one_tree) and forms[:1] == forms[1:]):
            for term in self._take_common(own, constants):
                cancelling = max(cancelling, float(np.abs(term.diagram.leaves()).max()))
                for part in self._split(term) if split_trees and all(one_tree) else [term]:
                    self._add("cost", part)

        trees = [
            terms.pop() if terms and alone else Term(manager.zero) for terms, alone in zip(own, one_tree, strict=True)
        ]
        by_variables: dict[tuple[int, ...], list[Term]] = defaultdict(list)
        for action, terms in enumerate(own):
            checkpoint()
            for term in terms:
                paid = manager.indicator(manager.selector, action) * term.diagram
                by_variables[tuple(term.diagram.support())].append(term._replace(diagram=paid))
        whole = Term(
            manager.branch(manager.selector, [tree.diagram for tree in trees]),
            _shared_name(trees),
            _shared_family(trees),
        )
        for part in self._split(whole) if split_trees else [whole]:
            by_variables[tuple(x for x in part.diagram.support() if x != manager.selector)].append(part)
        flat = manager.table([manager.selector], constants) + manager.sum(t.diagram for t in by_variables.pop((), []))
        for terms in by_variables.values():
            total = Term(manager.sum(term.diagram for term in terms), _shared_name(terms))
            self._add("cost", total, cancelling if terms[1:] else 0.0, terms)
        self._add("cost", Term(flat, ACTION_COST), cancelling)

    def _take_common(self, own: list[list[Term]], constants: Floats) -> list[Term]:
        """Remove the terms that every action pays up to a constant, and add those constants to `constants`."""
        leaves = {term.diagram: term.diagram.leaves() for terms in own for term in terms}
        shapes = _shapes(leaves, self._may_err)
        by_shape: list[dict[Add, list[Term]]] = [defaultdict(list) for _ in own]
        for found, terms in zip(by_shape, own, strict=True):
            for term in terms:
                found[shapes[term.diagram]].append(term)
        common = []
        for shape in [shapes[term.diagram] for term in own[0]]:
            checkpoint()
            if not all(found[shape] for found in by_shape):
                continue
            form = Counter(term.diagram for found in by_shape for term in found[shape]).most_common(1)[0][0]
            paid = [next((t for t in found[shape] if t.diagram == form), found[shape][0]) for found in by_shape]
            offsets = np.array([leaves[term.diagram] - leaves[form] for term in paid])
            constants += offsets[:, 0]
            self.step_split_error += float(np.ptp(offsets, axis=1).max())
            for found, terms, term in zip(by_shape, own, paid, strict=True):
                found[shape].remove(term)
                terms.remove(term)
            name = next((t.name for t in paid if t.diagram == form and t.name), None)
            common.append(Term(form, name, _shared_family(paid)))
        return common


def _shapes(leaves: dict[Add, Floats], may_err: float) -> dict[Add, Add]:
    """For each term, the first one that differs from it by a constant, up to rounding."""
    alike: dict[Add, list[tuple[float, int, Add]]] = defaultdict(list)  # by mean height, so that few are compared
    slack = 4 * LEAF_NOISE * max((np.abs(each).max() for each in leaves.values()), default=0.0)
    shapes: dict[Add, Add] = {}
    for term, ours in leaves.items():
        firsts, height = alike[term.map_leaves(ours, np.arange(len(ours), dtype=float))], float(np.mean(ours - ours[0]))
        near = firsts[bisect(firsts, (height - slack,)) : bisect(firsts, (height + slack, np.inf))]
        known = [other for _, _, other in sorted(near, key=lambda entry: entry[1])]
        for other in known:
            if np.ptp(ours - leaves[other]) <= min(LEAF_NOISE * np.abs([ours, leaves[other]]).max(), may_err):
                shapes[term] = other
                break
        else:
            shapes[term] = term
            insort(firsts, (height, len(shapes), term))
    return shapes


def _shared_name(terms: Sequence[Term]) -> str | None:
    names = {term.name for term in terms if not term.diagram.is_zero}
    return names.pop() if len(names) == 1 else None


def _shared_family(terms: Sequence[Term]) -> str | None:
    return min((term.family for term in terms if term.family), default=None)
