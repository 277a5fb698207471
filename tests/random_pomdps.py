"""Random POMDPs as SPUDD text and as dense arrays, with oracles that share no code with the package."""

import itertools

import numpy as np


class RandomPomdp:
    """By the seed, a variable may be hidden, follow from the actions alone, or be shown by an observation."""

    def __init__(self, seed, *, discount, horizon):
        self.random = random = np.random.default_rng(seed)
        self.discount, self.horizon = discount, horizon
        roles = ["hidden", *random.choice(["hidden", "counted", "shown"], random.integers(0, 3))]
        self.variables = {f"x{i}": int(random.integers(2, 4)) for i in range(len(roles))}
        self.roles = dict(zip(self.variables, roles, strict=True))
        self.sensors = {f"o{j}": int(random.integers(2, 4)) for j in range(1 + (seed % 5 == 0))}
        self.sensors |= {f"see{x}": self.variables[x] for x, role in self.roles.items() if role == "shown"}
        self.sizes = self.variables | self.sensors
        self.actions = [f"a{a}" for a in range(random.integers(2, 4))]
        self.states = list(itertools.product(*map(range, self.variables.values())))
        self.observations = list(itertools.product(*map(range, self.sensors.values())))

        starts = [self._table([], x, certain=role != "hidden") for x, role in self.roles.items()]
        terms = [self._amounts(), self._amounts()]
        moves = [[self._move(x) for x in self.variables] for _ in self.actions]
        sights = [[self._sight(o, seed % 3 == 0) for o in self.sensors] for _ in self.actions]
        costs = [self._amounts() for _ in self.actions]
        self.text = self._text(starts, terms, moves, sights, costs)

        def product(tables, state, later=(), seen=()):
            values = dict(zip(self.variables, state, strict=True))
            values |= {f"{x}'": v for x, v in zip(self.sizes, (*later, *seen), strict=False)}
            return np.prod([table[tuple(values[axis] for axis in axes)] for axes, table in tables])

        self.start = np.array([product(starts, s, s) for s in self.states])
        self.last = np.array([sum(product([term], s) for term in terms) for s in self.states])
        self.reward = np.array([self.last - [product([cost], s) for s in self.states] for cost in costs])
        self.joint = np.array(
            [
                [[[product(t + o, s, z, seen) for z in self.states] for s in self.states] for seen in self.observations]
                for t, o in zip(moves, sights, strict=True)
            ]
        )
        """P(s', o | s, a), by action, observation, state and next state."""

    def _some(self, names):
        return [name for name in names if self.random.random() < 0.6]

    def _table(self, parents, child, certain=False):
        shape, size = [self.sizes[parent.rstrip("'")] for parent in parents], self.sizes[child]
        weights = self.random.integers(0, 6, (*shape, size)) ** 2 * (not certain)
        weights = weights + np.eye(size)[self.random.integers(0, size, shape)]
        return [*parents, f"{child}'"], weights / weights.sum(axis=-1, keepdims=True)

    def _amounts(self):
        axes = self._some(self.variables) or ["x0"]
        return axes, self.random.integers(-4, 5, [self.sizes[x] for x in axes]).astype(float)

    def _move(self, x):
        if self.roles[x] == "counted":
            return self._table([x], x, certain=True)
        if self.roles[x] == "hidden" and self.random.random() < 0.4:
            return [x, f"{x}'"], np.eye(self.sizes[x])
        earlier = [f"{y}'" for y in self.variables if y < x and self.random.random() < 0.3]
        return self._table(self._some(self.variables) + earlier, x)

    def _sight(self, o, reads_the_state_left):
        if o.startswith("see"):
            return [f"{o[3:]}'", f"{o}'"], np.eye(self.sizes[o])
        left = self._some(self.variables) if reads_the_state_left else []
        return self._table(left + [f"{x}'" for x in self._some(self.variables)], o)

    def _text(self, starts, terms, moves, sights, costs):
        def tree(axes, table):
            if not axes:
                return f"({float(table)!r})"
            return f"({axes[0]} {' '.join(f'(v{v} {tree(axes[1:], part)})' for v, part in enumerate(table))})"

        def declared(sizes):
            return " ".join(f"({name} {' '.join(f'v{v}' for v in range(size))})" for name, size in sizes.items())

        lines = [f"(variables {declared(self.variables)})", f"(observations {declared(self.sensors)})"]
        lines.append(f"init [* {' '.join(tree([axes[0][:-1]], table) for axes, table in starts)}]")
        for action, own, seen, cost in zip(self.actions, moves, sights, costs, strict=True):
            lines += [
                f"action {action}",
                *(f"{x} {tree(*table)}" for x, table in zip(self.variables, own, strict=True)),
            ]
            lines += ["observe", *(f"{o} {tree(*table)}" for o, table in zip(self.sensors, seen, strict=True))]
            lines += ["endobserve", f"cost {tree(*cost)}", "endaction"]
        lines += [f"reward [+ {' '.join(tree(*term) for term in terms)}]", f"discount {self.discount}"]
        return "\n".join(lines + [f"horizon {self.horizon}"] * (self.horizon is not None))

    def named(self, observation):
        return {o: f"v{v}" for o, v in zip(self.sensors, self.observations[observation], strict=True)}

    def walk(self, mdp, steps):
        """A belief after some random steps, in the package and as a vector."""
        belief, vector = mdp.belief(), self.start
        for _ in range(steps):
            a = self.random.integers(len(self.actions))
            joint = vector @ self.joint[a]
            o = self.random.choice(len(joint), p=joint.sum(axis=1))
            belief, vector = belief.after(self.actions[a], self.named(o)), joint[o] / joint[o].sum()
        return belief, vector

    def expectimax(self, belief, steps, last=None):
        """Each Q, with so many steps and then the `last` values. The beliefs are rows, which need not sum to 1."""
        later = np.einsum("...s,aosz->...aoz", belief, self.joint)
        if steps == 1:
            future = later @ (self.last if last is None else last)
        else:
            future = self.expectimax(later, steps - 1, last).max(axis=-1)
        return belief @ self.reward.T + self.discount * future.sum(axis=-1)

    def q_between(self, belief, steps):
        """With no horizon: expectimax, and then the best action for ever, or else the optimum of a known state."""
        moves, known = self.joint.sum(axis=1), np.zeros(len(self.states))
        for _ in range(2_000):
            known = (self.reward + self.discount * moves @ known).max(axis=0)
        blind = np.linalg.solve(np.eye(len(known)) - self.discount * moves, self.reward[..., None])[..., 0]
        return np.max([self.expectimax(belief, steps, each) for each in blind], axis=0), self.expectimax(
            belief, steps, known
        )

    @property
    def depth(self):
        """To which expectimax is quick."""
        return int(np.log(30_000) / np.log(len(self.actions) * len(self.observations)))
