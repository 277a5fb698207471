"""Seeded random problems, each as a model from `fm.Builder`, as an oracle, and with questions worth asking.

`problem(name)` gives one of `SMALL` or `LARGE`. The small ones have every feature at random. The large ones have
structure, so that a solver has alike states to find. Those of `TANGLED` have advice with no short explanation.
"""

import functools
import itertools
import math
import zlib
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from oracle import Cpt, Oracle, all_states

import factored_mse as fm

CLEAR = 1e-5
"""In every problem, an action either ties with the best or is worse by more than this, so that the advice is plain."""


class Term(NamedTuple):
    """A function of some variables. With `when`, a variable and a value, it is 0 elsewhere."""

    variables: tuple[int, ...]
    table: np.ndarray
    when: tuple[int, int] | None = None

    def on(self, states):
        values = np.broadcast_to(self.table[tuple(states[:, list(self.variables)].T)], len(states))
        return values if self.when is None else values * (states[:, self.when[0]] == self.when[1])


@dataclass
class Action:
    cpts: list[Cpt]
    """In an order that the oracle can use. Other variables keep their values."""
    cost: float = 0.0
    costs: list[Term] = field(default_factory=list)
    preconditions: list[Term] = field(default_factory=list)


class Question(NamedTuple):
    state: int
    steps_left: int | None


@dataclass(eq=False)
class Problem:
    """Variables are x0, x1, ..., their values v0, v1, ..., and actions a0, a1, ..."""

    arities: list[int]
    actions: list[Action]
    rewards: list[Term]
    discount: float
    horizon: int | None
    common_costs: list[Term] = field(default_factory=list)
    start: int | None = None
    declares_start: bool = False
    """Whether the start is the model's own, rather than an option of `solve`."""

    @functools.cached_property
    def states(self):
        return all_states(self.arities)

    @functools.cached_property
    def action_names(self):
        return [f"a{a}" for a in range(len(self.actions))]

    @property
    def has_preconditions(self):
        return not self.oracle.allowed.all()

    def named(self, s):
        return {f"x{x}": f"v{v}" for x, v in enumerate(self.states[s])}

    def number(self, state):
        return int(np.ravel_multi_index([int(state[f"x{x}"][1:]) for x in range(len(self.arities))], self.arities))

    def members(self, alternative):
        """By action and state: whether one alternative of a certificate's `when` holds."""
        states = np.ones(len(self.states), dtype=bool)
        for variable, values in alternative["state"].items():
            x = int(variable[1:])
            states &= np.array([f"v{v}" in values for v in range(self.arities[x])])[self.states[:, x]]
        return np.outer([a in alternative.get("actions", self.action_names) for a in self.action_names], states)

    def solve(self, engine, **options):
        if self.start is not None and not self.declares_start:
            options = {"start": self.named(self.start)} | options
        return fm.solve(self.mdp, engine=engine, **options)

    @functools.cached_property
    def oracle(self):
        def total(terms):
            return sum((term.on(self.states) for term in terms), np.zeros(len(self.states)))

        costs = np.array([action.cost + total(self.common_costs + action.costs) for action in self.actions])
        allowed = np.array([total(action.preconditions) == len(action.preconditions) for action in self.actions])
        cpts = [action.cpts for action in self.actions]
        return Oracle(self.arities, cpts, total(self.rewards), costs, allowed, self.discount, self.horizon)

    @functools.cached_property
    def mdp(self):
        def rule(table, given, outcome):
            if not given:
                return {"rule": outcome(table)}
            return {"rule": lambda *values: outcome(table[tuple(int(v[1:]) for v in values)]), "given": given}

        def amount(term):
            when = term.when and "x{} = v{}".format(*term.when)
            return rule(term.table, [f"x{x}" for x in term.variables], float) | {"when": when}

        def distribution(row):
            return {f"v{v}": float(p) for v, p in enumerate(row) if p}

        model = fm.Builder(discount=self.discount, horizon=self.horizon)
        for x, arity in enumerate(self.arities):
            start = self.named(self.start)[f"x{x}"] if self.declares_start else None
            model.variable(f"x{x}", [f"v{v}" for v in range(arity)], start=start)
        for name, action in zip(self.action_names, self.actions, strict=True):
            model.action(name, cost=action.cost)
            for x, parents, same_step, table in action.cpts:
                given = [f"x{y}" for y in parents] + [f"x{y}'" for y in same_step]
                model.cpt(f"x{x}", **rule(table, given, distribution), action=name)
            for term in action.costs:
                model.cost(**amount(term), action=name)
            for term in action.preconditions:
                condition = rule(term.table, [f"x{x}" for x in term.variables], bool)
                model.precondition(name, condition["rule"], given=condition["given"])
        for term in self.common_costs:
            model.cost(**amount(term))
        for i, term in enumerate(self.rewards):
            model.reward(f"r{i}", **amount(term))
        return model.build()

    @functools.cached_property
    def reach(self):
        """By state: whether a solution must cover it."""
        return self.oracle.live if self.start is None else self.oracle.reachable(self.start)

    @functools.cached_property
    def outside(self):
        """The states beyond the start's reach that can be asked about."""
        return np.flatnonzero(self.oracle.live & ~self.reach)

    @functools.cached_property
    def questions(self):
        """One within reach with the whole horizon left; for a small problem, also one anywhere at any step.

        Each has something to prove where that can be had. The second prefers a tie, and a state out of reach.
        """
        oracle, rng = self.oracle, np.random.default_rng(0)

        def choose(steps_left, states, *wishes):
            for wish in (np.isfinite(oracle.threshold(steps_left)), *wishes):
                states = states & wish if (states & wish).any() else states
            return Question(int(rng.choice(np.flatnonzero(states))), steps_left)

        steps_left = oracle.decisions[int(rng.integers(len(oracle.decisions)))]
        second = choose(steps_left, oracle.live, oracle.tied(steps_left).sum(axis=0) > 1, ~self.reach)
        return [choose(self.horizon, self.reach), second][: 2 if oracle.size < 3000 else 1]


def some(rng, items, least, most):
    return tuple(int(x) for x in rng.permutation(list(items))[: rng.integers(least, most + 1)])


def random_term(rng, arities, most=2):
    """Few distinct leaves, so that a scenario has several alternatives and a component few scenarios."""
    variables = some(rng, range(len(arities)), 1, most)
    leaves = [0, *rng.choice([1, -1, 2, 5, -10, 0.1, 0.7], 2, replace=False)]
    others = [x for x in range(len(arities)) if x not in variables]
    when = (x := int(rng.choice(others)), int(rng.integers(arities[x]))) if others and rng.random() < 0.2 else None
    return Term(variables, rng.choice(leaves, [arities[x] for x in variables]), when)


def random_cpt(rng, arities, x, parents, same_step=(), dense=False):
    shape = [arities[y] for y in (*parents, *same_step)]
    weights = rng.choice([1.0, 2, 5] if dense else [0.0, 0, 0, 1, 3], [*shape, arities[x]])
    weights += np.eye(arities[x])[rng.integers(arities[x], size=shape)]
    return Cpt(x, tuple(parents), tuple(same_step), weights / weights.sum(axis=-1, keepdims=True))


def random_core(rng, arities, discount, horizon, dense=False):
    """Same-step parents, variables that never change, twin actions, and costs in every form."""
    variables = range(len(arities))
    changing = [x for x in variables if dense or rng.random() > 0.12]

    def cpt(x, earlier):
        return random_cpt(rng, arities, x, some(rng, variables, 0, 2), some(rng, earlier, 0, 1), dense)

    defaults, shared, actions = {x: cpt(x, []) for x in changing}, random_term(rng, arities), []
    style = rng.choice(["none", "constant", "terms", "terms", "shifted", "tree"])
    for _ in range(rng.integers(2, 5)):
        order = [int(x) for x in rng.permutation(changing) if dense or rng.random() > 0.2]
        action = Action([defaults[x] if rng.random() < 0.4 else cpt(x, order[:i]) for i, x in enumerate(order)])
        if style in ("constant", "terms"):
            action.cost = float(rng.choice([0, 0.5, 1, -0.25]))
        if style == "terms":
            action.costs = [random_term(rng, arities) for _ in range(rng.integers(0, 3))]
        if style == "shifted":  # one term for all, up to a constant
            action.costs = [Term(shared.variables, shared.table + rng.choice([0, 0.5, 2]))]
        if style == "tree":  # a sum, written as one table
            table = shared.table[..., None] + rng.choice([0, 0.5, 1], arities[x := len(arities) - 1])
            own = x not in shared.variables
            action.costs = [Term((*shared.variables, x), table) if own else Term(shared.variables, table[..., 0])]
        actions.append(action)
    if rng.random() < 0.35:
        twin = actions[rng.integers(len(actions))]
        actions.insert(rng.integers(len(actions) + 1), Action(list(twin.cpts), twin.cost, list(twin.costs)))
    rewards = [random_term(rng, arities, 3) for _ in range(rng.integers(1, 4))]
    common = [random_term(rng, arities) for _ in range(rng.integers(0, 3) * (style == "terms"))]
    return Problem(list(arities), actions, rewards, discount, horizon, common)


def forbid(rng, drawn, variables):
    """Preconditions over two of the variables, which leave an action in every state."""
    tested = some(rng, variables, 2, 2)
    shape = [drawn.arities[x] for x in tested]
    spared = rng.integers(len(drawn.actions), size=shape)
    for a, action in enumerate(drawn.actions):
        action.preconditions.append(Term(tested, (rng.random(shape) < 0.6) | (spared == a)))


def start_somewhere(rng, drawn, declared):
    drawn.start, drawn.declares_start = int(rng.choice(np.flatnonzero(drawn.oracle.live))), declared


def small(rng, seed):
    """The seed fixes the objective, the preconditions and the start, so that each mixture of them occurs."""
    finite, guarded, start = seed % 2, seed // 2 % 2, (None, "declared", "given")[seed // 4 % 3]
    arities, size = [], rng.choice([8, 40, 90, 90, 120, 150])
    while math.prod(arities) < size or len(arities) < 3:
        arities.append(int(rng.choice([1, 2, 2, 2, 3, 3, 3, 4, 5])))
    discount = float(rng.choice([0.5, 0.9, 1, 1] if finite else [0.5, 0.8, 0.9, 0.95]))
    drawn = random_core(rng, arities, discount, int(rng.integers(1, 9)) if finite else None)
    if guarded:
        forbid(rng, drawn, range(len(arities)))
    if guarded and start and rng.random() < 0.4:  # dead ends that the start cannot reach
        drawn.arities.append(2)
        for action in drawn.actions:
            action.preconditions.append(Term((len(arities),), np.array([True, False])))
    if start:
        start_somewhere(rng, drawn, start == "declared")
    return drawn


def with_bystanders(rng, discount, horizon, core, bystanders, dense=False):
    """A random core, and variables that watch it but bear on nothing."""
    drawn = random_core(rng, core, discount, horizon, dense)
    drawn.arities += bystanders
    for x in range(len(core), len(drawn.arities)):
        cpt = random_cpt(rng, drawn.arities, x, (int(rng.integers(len(core))), x), dense=dense)
        for action in drawn.actions:
            if dense or rng.random() < 0.5:
                action.cpts.insert(0, cpt)
    return drawn


def relay(rng, discount, horizon, arities):
    """Each stage can advance only while all before it are done, so little but the first undone one matters.

    The reward tests only the last stage, and each backup finds one more that matters.
    """
    last, actions = len(arities) - 1, [Action([]), Action([], 0.05), Action([], 0.1)]
    for x in reversed(range(len(arities))):
        parents = (x - 1, x)[x == 0 :]
        table = np.broadcast_to(np.eye(arities[x]), [*(arities[y] for y in parents), arities[x]]).copy()
        chance = rng.choice([0.5, 0.75, 0.9])
        ready = table[-1] if x else table
        ready[:] = (1 - chance) * ready + chance * np.eye(arities[x])[-1]
        actions[1 + x % 2].cpts.append(Cpt(x, parents, (), table))
    rewards = [Term((last,), 10.0 * np.eye(arities[last])[-1]), Term((0,), -np.eye(arities[0])[0])]
    return Problem(list(arities), actions, rewards, discount, horizon)


def with_faint_differences(rng, discount, horizon, stages, others):
    """A relay in which states with unlike rows have equal values, and others have values only just apart.

    One more variable changes the last stage's chance very slightly. The rest bear only on an action never worth taking.
    """
    drawn, last = relay(rng, discount, horizon, stages), len(stages) - 1
    drawn.arities += others
    cpts = drawn.actions[1 + last % 2].cpts
    slips = 1e-5 * np.arange(others[0])[:, None, None, None]
    cpts[0] = Cpt(last, (last + 1, *cpts[0].parents), (), (1 - slips) * cpts[0].table + slips * np.eye(stages[last]))
    drawn.actions.append(Action([random_cpt(rng, drawn.arities, last, (last + 2, last + 3), dense=True)], 100.0))
    return drawn


def network(rng, discount, horizon, arities, dense=False):
    """Each variable earns its own reward and follows its neighbour, so no two states are alike."""
    downwards = list(reversed(range(len(arities))))

    def cpt(x):
        return random_cpt(rng, arities, x, (x - 1, x)[x == 0 :], dense=dense)

    defaults = {x: cpt(x) for x in downwards}
    actions = [Action([cpt(x) if x == a else defaults[x] for x in downwards], 0.1 * a) for a in range(3)]
    rewards = [Term((x,), rng.normal(size=arity).round(3)) for x, arity in enumerate(arities)]
    return Problem(list(arities), actions, rewards, discount, horizon)


def tangled(rng, seed):
    """Each variable earns its own reward and each action moves them all its own way, so that everything matters.

    A last variable never changes, and the rewards of the first two are alike.
    """
    finite, guarded, start = seed % 2, seed // 2 % 2, (None, "declared", "given")[seed // 4 % 3]
    arities = [2, 2, 2, 2, 2, 3, 2]
    changing = range(len(arities) - 1)

    def cpt(x):
        return random_cpt(
            rng, arities, x, (x, *some(rng, {*range(len(arities))} - {x}, 0, 1)), some(rng, range(x), 0, 1)
        )

    actions = [Action([cpt(x) for x in changing], 0.05 * a) for a in range(4)]
    rewards = [Term((x,), np.array([0, 1.0]) if x < 2 else rng.normal(size=arities[x]).round(2)) for x in changing]
    drawn = Problem(arities, actions, rewards, 1.0 if finite else 0.7, 4 if finite else None)
    if guarded:
        forbid(rng, drawn, changing)
    if start:
        start_somewhere(rng, drawn, start == "declared")
    return drawn


def large(family, *arguments, guarded=False, start=None, **options):
    def draw(rng):
        drawn = family(rng, *arguments, **options)
        if guarded:
            forbid(rng, drawn, range(3))
        if start:
            drawn.start, drawn.declares_start = 0, start == "declared"
        return drawn

    return draw


SMALL = {f"small-{seed}": functools.partial(small, seed=seed) for seed in range(48)}
TANGLED = {f"tangled-{seed}": functools.partial(tangled, seed=seed) for seed in range(12)}
LARGE = {
    "bystanders": large(with_bystanders, 0.8, None, [3, 2, 4], [4, 4, 3, 3, 2]),
    "bystanders-guarded": large(with_bystanders, 0.7, None, [3, 3, 2], [5, 4, 4, 3, 2], guarded=True),
    "bystanders-horizon": large(with_bystanders, 1.0, 5, [2, 3, 3, 2], [5, 5, 4, 4, 4]),
    "bystanders-started": large(with_bystanders, 0.9, 6, [3, 4, 2], [5, 5, 4, 4, 2], guarded=True, start="given"),
    "bystanders-dense": large(with_bystanders, 0.6, None, [2, 3, 2], [4, 4, 4, 4], dense=True),
    "bystanders-dense-horizon": large(with_bystanders, 1.0, 4, [3, 2, 2], [5, 5, 4, 3], dense=True, guarded=True),
    "relay": large(relay, 0.9, None, [2] * 12),
    "relay-guarded": large(relay, 0.7, None, [3, 4, 3, 4, 3, 4, 5], guarded=True),
    "relay-horizon": large(relay, 1.0, 9, [3] * 9, start="declared"),
    "faint": large(with_faint_differences, 0.7, None, [3, 3, 2, 3], [3, 3, 3, 5, 4]),
    "faint-horizon": large(with_faint_differences, 0.95, 5, [4, 3, 4, 3], [2, 3, 4, 4, 3]),
    "network": large(network, 0.7, None, [5, 5, 5, 4, 3, 2], guarded=True),
    "network-dense": large(network, 1.0, 4, [4, 4, 4, 4, 4, 3], dense=True),
}


@functools.cache
def problem(name):
    """The first draw that has something to prove within reach, and no near tie anywhere."""
    for attempt in itertools.count():
        assert attempt < 20, f"{name} keeps being drawn with a near tie or with nothing to prove"
        drawn = (SMALL | TANGLED | LARGE)[name](np.random.default_rng([zlib.crc32(name.encode()), attempt]))
        oracle = drawn.oracle
        clear = all((oracle.values(t) - oracle.threshold(t) > CLEAR)[oracle.live].all() for t in oracle.decisions)
        if clear and np.isfinite(oracle.threshold()[drawn.reach]).any():
            return drawn
