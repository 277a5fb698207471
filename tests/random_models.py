"""Seeded random models as SPUDD text, with their dense arrays and exact answers worked out without the package."""

import itertools

import numpy as np


class RandomModel:
    """Many-valued variables, same-step parents, costs in every form, ties, negative rewards, both kinds of horizon."""

    def __init__(self, seed, **objective):
        rng = self.rng = np.random.default_rng(seed)
        self.arities = rng.choice([1, 2, 2, 2, 3, 3, 4], rng.integers(1, 5)).tolist()
        self.n = len(self.arities)
        self.states = np.array(list(itertools.product(*map(range, self.arities))))
        self.horizon = objective.get("horizon", None if rng.random() < 0.5 else int(rng.integers(1, 9)))
        self.discount = objective.get("discount", rng.choice([0.5, 0.9, 0.97] + [1, 1] * (self.horizon is not None)))
        lines = [
            "(variables",
            *(f"(x{x} {' '.join(f'v{v}' for v in range(k))})" for x, k in enumerate(self.arities)),
            ")",
        ]

        common = [self.term() for _ in range(rng.integers(0, 3))]
        defaults = [self.cpt(x, []) for x in range(self.n)]
        self.actions, transitions, costs = [f"a{a}" for a in range(rng.integers(1, 5))], [], []
        for name in self.actions:
            if not transitions or rng.random() > 0.15:  # or else a twin of the last action, which ties with it
                order = rng.permutation(self.n).tolist()
                cpts = {x: defaults[x] if rng.random() < 0.4 else self.cpt(x, order[:i]) for i, x in enumerate(order)}
                terms = common + [self.term() for _ in range(rng.integers(0, 3))]
            lines += [f"action {name}", *(f"x{x} {text}" for x, (text, _) in cpts.items())]
            lines += [f"cost [+ {' '.join(text for text, _ in terms)}]"] * bool(terms) + ["endaction"]
            transitions.append(np.prod([table for _, table in cpts.values()], axis=0))
            costs.append(sum((table for _, table in terms), np.zeros(len(self.states))))
        terms = [self.term() for _ in range(rng.integers(1, 4))]
        lines += [f"reward [+ {' '.join(text for text, _ in terms)}]", f"discount {self.discount}"]
        self.text = "\n".join(lines + [f"horizon {self.horizon}"] * (self.horizon is not None))
        self.transitions, self.reward = np.array(transitions), sum(table for _, table in terms)
        self.net = self.reward - np.array(costs)

    def tree(self, tests, leaf):
        """Text and a table by state and next state. A test is a variable and whether it is primed."""
        if not tests or self.rng.random() < 0.15:
            return leaf()
        (x, primed), *rest = tests
        values = self.states[None, :, x] if primed else self.states[:, None, x]
        branches = {v: self.tree(rest, leaf) for v in self.rng.permutation(self.arities[x])}
        text = " ".join(f"(v{v} {text})" for v, (text, _) in branches.items())
        return f"(x{x}{chr(39) * primed} {text})", sum((values == v) * table for v, (_, table) in branches.items())

    def some(self, items, most):
        return [items[i] for i in self.rng.permutation(len(items))[: self.rng.integers(0, most + 1)]]

    def term(self):
        def leaf():
            value = self.rng.choice([0, 0, 1, -1, 2, 5, -10, 0.1, 0.7])
            return f"({value})", np.full((len(self.states), 1), value)

        text, table = self.tree(self.some([(x, False) for x in range(self.n)], 3), leaf)
        return text, table[:, 0]

    def cpt(self, x, earlier):
        def leaf():
            weights = self.rng.choice([0, 0, 1, 1, 3], self.arities[x]).astype(float)
            weights[self.rng.integers(len(weights))] += 1
            row = weights / weights.sum()
            return f"({' '.join(map(repr, row.tolist()))})", np.tile(row[self.states[:, x]], (len(self.states), 1))

        if self.rng.random() < 0.25:
            return f"(SAMEx{x})", (self.states[:, None, x] == self.states[None, :, x]).astype(float)
        return self.tree(self.some([(y, False) for y in range(self.n)] + [(y, True) for y in earlier], 3), leaf)

    def named(self, s):
        return {f"x{x}": f"v{v}" for x, v in enumerate(self.states[s])}

    def q_tables(self):
        """Q by action and state: for 1 to H steps left, or the one at the fixed point (by policy iteration)."""
        every, values = np.arange(len(self.states)), self.reward
        if self.horizon is not None:
            tables = []
            for _ in range(self.horizon):
                tables.append(self.net + self.discount * self.transitions @ values)
                values = tables[-1].max(axis=0)
            return tables
        policy = np.zeros(len(every), dtype=int)
        while True:
            chain = np.eye(len(every)) - self.discount * self.transitions[policy, every]
            q = self.net + self.discount * self.transitions @ np.linalg.solve(chain, self.net[policy, every])
            better = q.max(axis=0) > q[policy, every] + 1e-12 * (1 + np.abs(q).max())
            if not better.any():
                return [q]
            policy = np.where(better, q.argmax(axis=0), policy)

    def members(self, scenario):
        """By state and action: whether a certificate's scenario holds."""
        members = np.zeros((len(self.states), len(self.actions)), dtype=bool)
        for alternative in scenario["when"]:
            states = [
                all(self.named(s)[x] in vs for x, vs in alternative["state"].items()) for s in range(len(members))
            ]
            members |= np.outer(states, [a in alternative.get("actions", self.actions) for a in self.actions])
        return members


def bound(certificate, stated, tight=False):
    """A certificate's bound when these (component, scenario) pairs are stated."""
    total = 0.0
    for c, component in enumerate(certificate["components"]):
        scenarios = component["scenarios"]
        unstated = [s["reward"] for i, s in enumerate(scenarios) if (c, i) not in stated]
        floor = min(unstated, default=0) if tight else scenarios[0]["reward"]
        for i, scenario in enumerate(scenarios):
            total += (scenario["reward"] if (c, i) in stated else floor) * scenario["frequency"][certificate["action"]]
    return total


def places(certificate):
    return [(c, i) for c, component in enumerate(certificate["components"]) for i in range(len(component["scenarios"]))]


def stated(entries):
    return {(entry["component"], entry["scenario"]) for entry in entries}
