"""A model's tables in a good variable order, and the states that they can lead to."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from copy import copy
from functools import cached_property, reduce
from itertools import compress, count
from operator import ne, or_

import numpy as np
from numpy.typing import NDArray

from .._diagrams import Add, Forest, Manager, Products, Search
from .._errors import OutOfWorkError
from .._limits import current_budget, progress
from .distinct import DistinctActions
from .listed import ListedMoves, Matrix, reachable_from
from .model import Model
from .names import State
from .ordering import variable_order
from .start import start_states

MANY_STATES = 1 << 20
_FEW_SWEEPS = _FEW_STATES = _MOST_OF_IT = 16
_FEW_ACTIONS, _SMALL_SET = 64, 1_000
_MANY_PRODUCTS = 20_000
_WORTH_A_SEARCH, _LIST_LIKE, _A_TURN = 50_000, 2, 100


class Dynamics:
    """Every set of states here is a 0/1 diagram of `manager`, which is not the model's."""

    def __init__(self, model: Model, order: Sequence[int] | None = None) -> None:
        self.model = model
        self.manager = Manager(model.names.arities, order=variable_order(model) if order is None else order)
        self.allowed = self.manager.transfer(model.allowed)
        self.deciding = self.manager.one
        """Outside these states no action is allowed, so costs there need not be told apart."""
        self._last_reached: tuple[Add, Add] | None = None

    @cached_property
    def distinct(self) -> DistinctActions:
        return DistinctActions.of(self.model)

    @cached_property
    def distinct_cpts(self) -> list[list[Add]]:
        """By distinct action and variable."""
        return [[self._cpts[cpt] for cpt in self.model.cpts[action]] for action in self.distinct.actions]

    @cached_property
    def changes(self) -> list[dict[int, Add]]:
        """For each distinct action, the CPTs of the variables that may not keep their values."""
        same = list(map(self.manager.same, range(self.manager.n)))
        return [{x: cpts[x] for x in compress(count(), map(ne, cpts, same))} for cpts in self.distinct_cpts]

    def changing(self, action: int) -> list[tuple[int, Add]]:
        """The same for any action, with same-step parents before their children."""
        changes = self.changes[self._lanes[action]]
        return [(x, changes[x]) for x in filter(changes.__contains__, reversed(self._children_first[action]))]

    def search(self, start: Add, taken_in: Sequence[Add]) -> Search:
        """A search over single states, in which each distinct action is taken in its set."""
        lanes = self._by_lane(taken_in)
        return Search(start, [(lanes[lane], [], self.changing(a)) for lane, a in enumerate(self.distinct.actions)])

    @cached_property
    def terms(self) -> dict[Add, Add]:
        """Our copy of each of the model's reward and cost terms."""
        return dict(zip(self.model.terms, self.manager.transfer(self.model.terms), strict=True))

    @cached_property
    def transitions(self) -> Products:
        """For each distinct action, the product of its CPTs."""
        return self._products(self._cpts)

    @cached_property
    def start(self) -> Add:
        """The states that the model can start in: all of them, if it has no start."""
        return self.manager.transfer([start_states(self.model)])[0]

    @cached_property
    def goal(self) -> Add:
        return self.manager.zero if self.model.goal is None else self.manager.transfer([self.model.goal])[0]

    @cached_property
    def dead_ends(self) -> Add:
        """The states that allow no action, the goal's among them."""
        return 1 - reduce(or_, dict.fromkeys(self.allowed))

    def rewarded_as(self, model: Model) -> "Dynamics":
        """For a model that differs only in its rewards, and tells no more actions apart. Sets of states serve both."""
        other = copy(self)
        other.model = model
        vars(other).pop("terms", None)
        return other

    def ending_at(self, goal: Add) -> "Dynamics":
        """With a wider goal. The model does not know of it."""
        other, going_on = copy(self), 1 - goal
        other.goal, other.dead_ends, other._last_reached = goal, self.dead_ends | goal, None
        other.allowed = [allowed * going_on for allowed in self.allowed]
        return other

    def allowing(self, taken_in: Sequence[Add]) -> "Dynamics":
        """With only these choices. Runs still end where they did, and again the model does not know."""
        other, lanes = copy(self), self._by_lane(taken_in)
        other.dead_ends, other._last_reached = self.dead_ends, None
        other.allowed = [lanes[lane] for lane in self._lanes]
        return other

    def deciding_only(self, states: Add) -> "Dynamics":
        other = self.allowing([allowed * states for allowed in self.allowed])
        other.deciding = states
        return other

    def only(self, state: State) -> Add:
        return self.manager.cube(dict(enumerate(state)))

    def start_distribution(self) -> Add:
        weights = math.prod(self.manager.transfer(self.model.start or ()), start=self.manager.one)
        return weights / weights.total()

    def start_mean(self, f: Add) -> float:
        """The expectation of a function under the start distribution, whose product is never built."""
        for factor in self.manager.transfer(self.model.start or ()):
            f *= factor
            for x in factor.support():
                f, factor = f.sum_over(x), factor.sum_over(x)
            f /= factor
        return f.mean()

    def count(self, states: Add) -> float:
        """The number of states: exact up to 2^53, past a float's range, and for the whole model."""
        if states == self.manager.one:
            return self.model.names.states
        total = states.total()
        return round(total) if total < 2**53 else total if total < math.inf else self.manager.count(states)

    def reachable(self, start: Add, taken_in: Sequence[Add] | None = None) -> Add:
        """The states that `start` can lead to, when each action is taken in its set, or else wherever allowed."""
        if taken_in is None and (last := self._last_reached) and start in last:
            return last[1]
        reached = deque(self.reaching(start, taken_in), maxlen=1)[0]
        self._last_reached = (start, reached) if taken_in is None else self._last_reached
        return reached

    def reaching(self, start: Add, taken_in: Sequence[Add] | None = None) -> Iterator[Add]:
        """Ever larger sets, from `start` itself to all that it can lead to."""
        yield start
        if start == self.manager.one:
            return
        reached, before, sweeps = start, None, 0
        expanded, lanes = [self.manager.zero] * len(self.allowed), self._by_lane(taken_in or self.allowed)
        last, frontier = list(expanded), start
        # Along a corridor, a sweep of all the actions may gain only one state. So follow just those that are taken.
        if len(lanes) > _FEW_ACTIONS and self.model.has_preconditions:
            taken, numbers = Forest(self.manager, [list(lanes.values())]), np.array(list(lanes))
            while 0 < frontier.total() <= _FEW_STATES:
                actions = numbers[taken.at(frontier.states()).any(axis=0)].tolist()
                images = (self._image_of_few(action, frontier * lanes[action]) for action in actions)
                frontier = (found := reduce(or_, images, reached)) - reached
                yield (reached := found)
            before = reached if frontier.is_zero else None
        search, lanes = None, {lane: sources * self._moving[lane] for lane, sources in lanes.items()}
        while reached != before:
            # Where the diagram is nearly as large as a list, a search takes turns with the sweeps, and mostly wins.
            if (size := reached.size()) * len(lanes) > _WORTH_A_SEARCH and _LIST_LIKE * size > reached.total():
                search = search or self.search(reached, taken_in or self.allowed)
                if search.close(min(_A_TURN * size, current_budget().limit / 1000 - search.size)):
                    yield search.diagram()[0]
                    return
            if sweeps <= _FEW_SWEEPS or sweeps % _FEW_SWEEPS == 0:
                progress(f"finding the reachable states ({reached.total():,.6g} so far)")
            before, sweeps = reached, sweeps + 1
            # Each action starts from what the last one found. Layers by distance make far larger diagrams.
            for action, sources in lanes.items():
                # But on a long, thin path, going over the old states again would take quadratic time.
                states = reached
                if sweeps > _FEW_SWEEPS:
                    states, expanded[action] = min(reached - expanded[action], reached, key=Add.size), reached
                if (states := states * sources) != last[action]:
                    reached, last[action] = reached | self._possible.successors(action, states), states
                yield reached

    def _image_of_few(self, lane: int, states: Add) -> Add:
        """`image`, in a time that grows with the variables that the action changes and not with all of them."""
        manager, changes = self.manager, self.changes[lane]
        steps = math.prod((1 - cpt.equals(0) for cpt in changes.values()), start=states)
        for x in {v - manager.n for v in steps.support() if v >= manager.n} - changes.keys():
            steps = (steps * manager.same(x)).max_over(manager.next(x))
        return manager.transfer([reduce(Add.max_over, changes, steps)], {manager.next(x): x for x in changes})[0]

    def expectation(self, action: int, f: Add) -> Add:
        """E[f(s') | s, a]"""
        manager, cpts = self.manager, self.distinct_cpts[self.distinct.number[action]]
        (f,) = manager.transfer([f], {x: manager.next(x) for x in range(manager.n)})
        for x in self._children_first[action]:
            if manager.next(x) in f.support():
                f = f.sum_product(cpts[x], manager.next(x))
        return f

    def advance(self, action: int, weights: Add) -> Add:
        """The sum over s of weights(s) * P(s' | s, a). Each variable is summed out after the last CPT that tests it.

        The weights may test the next state too.
        """
        manager, cpts = self.manager, self.distinct_cpts[self.distinct.number[action]]
        order, parents = self._children_first[action][::-1], self.model.dependencies.parents[action]
        last_child = {parent: x for x in order for parent in parents[x]}
        for x in (None, *order):
            weights = weights if x is None else weights * cpts[x]
            weights = reduce(Add.sum_over, (p for p in range(manager.n) if last_child.get(p) == x), weights)
        return manager.transfer([weights], {manager.next(x): x for x in range(manager.n)})[0]

    @cached_property
    def _children_first(self) -> list[list[int]]:
        return self.model.dependencies.summing_orders(self.manager.order[::-1])

    def layers(self, start: Add, steps: int) -> list[Add]:
        """The states within 0, 1, ... `steps` of the start; or none, unless those leave out most of what it leads to.

        With so many steps left, a solve can keep to the last of these sets, and makes no choice in its outer layer.
        """
        if self.model.names.states <= MANY_STATES or start == self.manager.one:
            return []
        reaching = self.reaching(start)
        if not self._passes(reaching, MANY_STATES, start, _FEW_SWEEPS * (steps + 4) * len(self.allowed)):
            return []
        layers = [start]
        for step in range(steps):
            progress(f"finding the states within {step + 1:,} steps")
            if layers[-1].total() > 4 * MANY_STATES or (step and layers[-1] == layers[-2]):
                return []
            if step == steps - 1 and not self._passes(reaching, _MOST_OF_IT * layers[-1].total(), start):
                return []
            layers.append(layers[-1] | self.successors(layers[-1]))
        return layers

    def _passes(self, reaching: Iterator[Add], states: float, start: Add, images: float = math.inf) -> bool:
        """Whether a search from `start` goes on past so many states or images. If it ends, its result is kept."""
        reached = None
        for done, reached in enumerate(reaching):
            if done >= images or reached.total() > states:
                return True
        self._last_reached = self._last_reached if reached is None else (start, reached)
        return False

    def may_get_stuck(self) -> bool:
        """Whether the start can lead to a dead end outside the goal. Among very many states, it is taken to."""
        if not all(self.model.preconditions):
            return False
        for done, reached in enumerate(self.reaching(self.start)):
            if done > 100 * len(self.allowed) + 10_000 or reached.size() > MANY_STATES // 16:
                return True
        return not (reached * (self.dead_ends - self.goal)).is_zero

    def successors(self, states: Add) -> Add:
        """The states that an allowed action can lead to in one step."""
        lanes, moving = self._by_lane(self.allowed), self._moving
        staying = reduce(or_, (where * (1 - moving[lane]) for lane, where in lanes.items()))
        images = (self._possible.successors(lane, states * (where * moving[lane])) for lane, where in lanes.items())
        return reduce(or_, images) | states * staying

    @cached_property
    def _moving(self) -> list[Add]:
        """For each distinct action, states outside which it changes nothing. Of many actions, most are idle in most."""
        manager = self.manager

        def moving(changes: dict[int, Add]) -> Add:
            found = manager.zero
            for x, cpt in changes.items():
                changed = (1 - cpt.equals(0)) * (1 - manager.same(x))
                found |= reduce(Add.max_over, (v for v in changed.support() if v >= manager.n), changed)
                if found == manager.one or found.size() > _SMALL_SET:
                    return manager.one
            return found

        is_worth_it = len(self.distinct.actions) > _FEW_ACTIONS and not self.model.has_preconditions
        return list(map(moving, self.changes)) if is_worth_it else [manager.one] * len(self.allowed)

    def image(self, action: int, states: Add) -> Add:
        """The states that one action can lead to from some."""
        return self._possible.successors(self._lanes[action], states)

    def predecessors(self, states: Add, most_nodes: float = math.inf) -> Add:
        """The states from which an allowed action can lead into the set. Raises OutOfWorkError past so many nodes."""
        manager, found = self.manager, self.manager.zero
        (targets,) = manager.transfer([states], {x: manager.next(x) for x in range(manager.n)})
        for action in self.distinct.actions:
            cpts, sources = self.model.cpts[action], targets * self.allowed[action]
            for x in self._children_first[action]:
                sources = sources.sum_product(self._supports[cpts[x]], manager.next(x)).minimum(1)
                if most_nodes < math.inf and (most_nodes := most_nodes - sources.size()) < 0:
                    raise OutOfWorkError
            found |= sources
        return found

    def leading_to(self, targets: Add, states: Add) -> Add | None:
        """Those of the `states` from which allowed actions can lead to a target; or None, if that is much work."""
        found, rounds = targets * states, min(_MANY_PRODUCTS // (len(self.distinct.actions) * self.manager.n), 100)
        with suppress(OutOfWorkError):
            for _ in range(rounds):
                if (wider := found | self.predecessors(found, 5 * _MANY_PRODUCTS) * states) == found:
                    return found
                found = wider
        return None

    def first_met(self, start: Add, targets: Add, steps: int) -> Add:
        """The targets nearest to `start`, if it can reach any in so many steps."""
        reached, before = start, None
        for _ in range(steps):
            if reached == before or not (reached * targets).is_zero:
                break
            reached, before = reached | self.successors(reached), reached
        return reached * targets if steps >= 0 else self.manager.zero

    def met_from_start(self, targets: Add) -> Add:
        """Some targets in which a run from the model's start can have to decide, if there are any."""
        met = (found * targets for found in self.reaching(self.start) if not (found * targets).is_zero)
        some, horizon = targets if targets.is_zero else next(met, self.manager.zero), self.model.timing.horizon
        return some if some.is_zero or horizon is None else self.first_met(self.start, targets, horizon - 1)

    @cached_property
    def _supports(self) -> dict[Add, Add]:
        return {cpt: 1 - table.equals(0) for cpt, table in self._cpts.items()}

    @cached_property
    def _possible(self) -> Products:
        return self._products(self._supports)

    @cached_property
    def _cpts(self) -> dict[Add, Add]:
        distinct = list(dict.fromkeys(cpt for action in self.distinct.actions for cpt in self.model.cpts[action]))
        return dict(zip(distinct, self.manager.transfer(distinct), strict=True))

    @cached_property
    def _lanes(self) -> list[int]:
        return list(self.distinct.number.tolist())

    def _products(self, tables: dict[Add, Add]) -> Products:
        cpts, orders = self.model.cpts, self.model.dependencies.summing_orders(self.manager.order)
        return Products(
            self.manager.kernel, [[(x, tables[cpts[a][x]]) for x in orders[a]] for a in self.distinct.actions]
        )

    def _by_lane(self, taken_in: Sequence[Add]) -> dict[int, Add]:
        """For each distinct action, the states where some copy of it is taken."""
        lanes: dict[int, Add] = {}
        for lane, states in dict.fromkeys(zip(self._lanes, taken_in, strict=True)):
            lanes[lane] = lanes[lane] | states if lane in lanes else states
        return lanes


def possible_steps(manager: Manager, tables: Sequence[tuple[int, Add]]) -> Products:
    """The steps that these variables' CPTs can take, before there is a model. Children come before their parents."""
    return Products(manager.kernel, [[(x, 1 - table.equals(0)) for x, table in tables]])


class _ListedDynamics(Dynamics):
    """Walks the matrices of a model that has them, and so needs no CPTs."""

    def __init__(self, model: Model, matrices: Sequence[Matrix]) -> None:
        super().__init__(model, range(model.manager.n))
        self._matrices = matrices

    def reaching(self, start: Add, taken_in: Sequence[Add] | None = None) -> Iterator[Add]:
        yield start
        if start != self.manager.one and len(seeds := np.flatnonzero(self._members(start))):
            progress("finding the reachable states")
            yield self._set(reachable_from(self._graph(taken_in or self.allowed), seeds))

    def successors(self, states: Add) -> Add:
        return self._set(self._members(states) @ self._graph(self.allowed) > 0)

    def image(self, action: int, states: Add) -> Add:
        arities = self.model.names.arities
        targets = np.unique(self._matrices[action][np.ravel_multi_index(tuple(states.states().T), arities)].indices)
        if len(targets) > _FEW_STATES:
            return self._set(np.bincount(targets, minlength=self.model.names.states) > 0)
        return self.manager.sum(map(self.only, np.transpose(np.unravel_index(targets, arities)).tolist()))

    def advance(self, action: int, weights: Add) -> Add:
        if max(weights.support(), default=0) >= self.manager.n:
            return super().advance(action, weights)
        return self.manager.table(range(self.manager.n), self._members(weights) @ self._matrices[action])

    @cached_property
    def _lanes(self) -> list[int]:
        return list(range(len(self._matrices)))

    def predecessors(self, states: Add, most_nodes: float = math.inf) -> Add:
        return self._set(self._graph(self.allowed) @ self._members(states) > 0)

    def _graph(self, taken_in: Sequence[Add]) -> Matrix:
        from scipy.sparse import diags_array

        edges = (diags_array(self._members(f)) @ matrix for f, matrix in zip(taken_in, self._matrices, strict=True))
        return sum(edges, next(edges))

    def _members(self, states: Add) -> NDArray[np.float64]:
        return self.manager.to_table(states, range(self.manager.n)).ravel()

    def _set(self, members: NDArray[np.bool_]) -> Add:
        return self.manager.table(range(self.manager.n), members)


def dynamics_of(model: Model, order: Sequence[int] | None = None) -> Dynamics:
    if isinstance(model.moves, ListedMoves) and (order is None or list(order) == sorted(order)):
        return _ListedDynamics(model, model.moves.matrices)
    return Dynamics(model, order)
