"""Seeded random goal problems with free loops and dead ends, and their answers from linear programs."""

import itertools
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linprog

import factored_mse as fm


@dataclass
class GoalProblem:
    mdp: fm.MDP
    states: list[dict[str, str]]
    moves: np.ndarray
    """By action, state and next state; 0 where the action is forbidden."""
    rewards: np.ndarray
    """By action and state."""
    goal: np.ndarray

    @property
    def allowed(self):
        return self.moves.sum(axis=2) > 0.5

    def reaching(self, allowed, targets):
        edges, reached = (self.moves * allowed[:, :, None]).sum(axis=0), targets
        for _ in self.states:
            reached = reached | (edges @ reached > 0)
        return reached

    def safe(self):
        """The states from which the goal can be made sure, and the choices that keep it so."""
        allowed = self.allowed
        while True:
            sure = self.reaching(allowed, self.goal)
            if ((safe := allowed & sure & (self.moves @ ~sure == 0)) == allowed).all():
                return sure, safe
            allowed = safe

    def least_solution(self, allowed, rewards, bounds):
        """Of V >= reward + P V."""
        rows = (self.moves - np.eye(len(self.states)))[allowed]
        options = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}
        return linprog(np.ones(len(self.states)), rows, -rewards[allowed], bounds=bounds, options=options).x

    def probability(self):
        values = self.least_solution(self.allowed, 0 * self.rewards, [(1, 1) if g else (0, 1) for g in self.goal])
        return values, np.where(self.allowed, self.moves @ values, np.nan)

    def cost(self):
        sure, safe = self.safe()
        bounds = [(None, None) if going else (0, 0) for going in sure & ~self.goal]
        values = self.least_solution(safe, self.rewards, bounds)
        q = np.where(safe, self.rewards + self.moves @ values, -np.inf)
        return np.where(sure, values, -np.inf), np.where(self.allowed, q, np.nan)

    def giving_up(self, cost):
        values = self.least_solution(self.allowed, self.rewards, [(0, 0) if g else (-cost, None) for g in self.goal])
        q = np.where(self.allowed, self.rewards + self.moves @ values, np.nan)
        return values, np.vstack([q, np.where(self.goal, np.nan, -cost)])

    def discounted(self, discount, horizon):
        """Costs are all that these problems have, so the last state earns nothing."""
        values = np.zeros(len(self.states))
        for _ in range(horizon or 400):
            q = np.where(self.allowed, self.rewards + discount * self.moves @ values, -np.inf)
            values = np.where(self.allowed.any(axis=0), q.max(axis=0), 0)
        return values, np.where(self.allowed, q, np.nan)

    def following(self, actions, dead_end_cost=None):
        """The probability of arriving, the total reward and the steps, until the run ends or can no longer arrive."""
        number, size = {name: a for a, name in enumerate(self.mdp.actions)}, len(self.states)
        taken = np.array([[number.get(action) == a for action in actions] for a in range(len(number))])
        gives_up = np.array([action == "give-up" for action in actions])
        taken &= self.reaching(taken, self.goal | gives_up)
        earned = (self.rewards * taken).sum(axis=0) - gives_up * (dead_end_cost or 0)
        chain = (self.moves * taken[:, :, None]).sum(axis=0)
        return np.linalg.solve(np.eye(size) - chain, np.column_stack([self.goal, earned, taken.any(axis=0)])).T


def random_goal_problem(seed, discount=1.0, horizon=None):
    random = np.random.default_rng(seed)
    sizes = random.integers(2, 5, random.integers(1, 4)).tolist()
    names, points = [f"x{x}" for x in range(len(sizes))], list(itertools.product(*map(range, sizes)))
    builder = fm.Builder(discount=discount, horizon=horizon)
    for name, size in zip(names, sizes, strict=True):
        builder.variable(name, [f"v{v}" for v in range(size)], start="v0")

    def table(draw, *, including=()):
        """A random function of a few variables: as the builder takes it, and at each state."""
        parents = sorted({*including, *random.choice(len(sizes), random.integers(1, 3)).tolist()})
        rows = {key: draw() for key in itertools.product(*(range(sizes[x]) for x in parents))}
        rule = {tuple(f"v{v}" for v in key) if key[1:] else f"v{key[0]}": row for key, row in rows.items()}
        return rule, [names[x] for x in parents], [rows[tuple(point[x] for x in parents)] for point in points]

    def distribution(size):
        weights = np.bincount(random.choice(size, random.choice([1, 1, 2, 3])), minlength=size) * random.random(size)
        return {f"v{v}": weight for v, weight in enumerate((weights / weights.sum()).tolist())}

    actions, free = random.integers(2, 5), random.choice([0, 0.3, 0.8])
    moves, rewards = np.ones((actions, len(points), len(points))), np.zeros((actions, len(points)))
    for a in range(actions):
        builder.action(action := f"a{a}")
        for x, name in enumerate(names):
            rows = [{f"v{point[x]}": 1.0} for point in points]
            if random.random() < 0.6:
                rule, given, rows = table(lambda x=x: distribution(sizes[x]), including=[x])
                builder.cpt(name, rule, given=given, action=action)
            else:
                builder.cpt(name, {f"v{v}": f"v{v}" for v in range(sizes[x])}, given=name, action=action)
            moves[a] *= [[row.get(f"v{point[x]}", 0) for point in points] for row in rows]
        for name in ("effort", "wear"):
            rule, given, costs = table(lambda: 0.0 if random.random() < free**0.5 else float(random.integers(1, 4)))
            builder.cost(rule, given=given, action=action, name=name)
            rewards[a] -= costs
        rule, given, allowed = table(lambda: bool(random.random() < 0.75))
        builder.precondition(action, rule, given=given)
        moves[a] *= np.array(allowed)[:, None]
    tested = sorted({0, int(random.integers(len(sizes)))})
    builder.goal(" & ".join(f"x{x} = v{sizes[x] - 1}" for x in tested))
    goal = np.array([all(point[x] == sizes[x] - 1 for x in tested) for point in points])
    states = [{name: f"v{v}" for name, v in zip(names, point, strict=True)} for point in points]
    return GoalProblem(builder.build(), states, moves * ~goal[:, None], rewards, goal)
