"""Random PPDDL programs as nested lists, and their meaning, found without the reader by listing outcomes."""

import itertools
from collections import Counter
from fractions import Fraction

OBJECTS = {"small": ["a", "b"], "thing": ["a", "b", "c"]}
PREDICATES = {"p": 0, "q": 0, "r": 0, "s": 1, "t": 1, "link": 2}
NOTHING = (frozenset(), frozenset(), 0)


def text(form):
    return f"({' '.join(map(text, form))})" if isinstance(form, list) else str(form)


def typed(variables):
    return [word for name, kind in variables for word in (name, "-", kind)]


def bindings(declared, outer):
    for objects in itertools.product(*(OBJECTS[kind] for kind in declared[2::3])):
        yield outer | dict(zip(declared[::3], objects, strict=True))


def name(form, binding):
    head, *objects = (binding.get(word, word) for word in form)
    return f"{head}({','.join(objects)})" if objects else head


def holds(form, state, binding):
    head, *rest = form
    if head in ("and", "or"):
        return (all if head == "and" else any)(holds(part, state, binding) for part in rest)
    if head in ("forall", "exists"):
        return (all if head == "forall" else any)(holds(rest[1], state, b) for b in bindings(rest[0], binding))
    if head == "not":
        return not holds(rest[0], state, binding)
    if head == "imply":
        return not holds(rest[0], state, binding) or holds(rest[1], state, binding)
    if head == "=":
        return binding.get(rest[0], rest[0]) == binding.get(rest[1], rest[1])
    return name(form, binding) in state


def outcomes(form, state, binding):
    """The probability of each (added, deleted, reward)."""
    head, *rest = form
    found = Counter()
    if head in ("and", "forall"):
        parts = [(p, binding) for p in rest] if head == "and" else [(rest[1], b) for b in bindings(rest[0], binding)]
        found[NOTHING] = Fraction(1)
        for part, own in parts:
            pairs, found = itertools.product(found.items(), outcomes(part, state, own).items()), Counter()
            for (one, p), (other, q) in pairs:
                found[one[0] | other[0], one[1] | other[1], one[2] + other[2]] += p * q
    elif head == "probabilistic":
        found[NOTHING] = 1 - sum(rest[::2])
        for p, part in zip(rest[::2], rest[1::2], strict=True):
            found.update({outcome: p * q for outcome, q in outcomes(part, state, binding).items()})
    elif head == "when":
        return outcomes(rest[1] if holds(rest[0], state, binding) else ["and"], state, binding)
    elif head in ("increase", "decrease"):
        found[frozenset(), frozenset(), rest[1] if head == "increase" else -rest[1]] = 1
    elif head == "not":
        found[frozenset(), frozenset([name(rest[0], binding)]), 0] = 1
    else:
        found[frozenset([name(form, binding)]), frozenset(), 0] = 1
    return +found


class Program:
    def __init__(self, random):
        self.random = random
        self.actions = {}
        for action in "go", "do", "try":
            parameters = [(f"?{v}", random.choice(list(OBJECTS))) for v in "xy"[: random.randrange(3)]]
            scope = [v for v, _ in parameters]
            precondition = ["and", *(self._condition(scope, random.randrange(3)) for _ in range(random.randrange(3)))]
            effect = ["and", ["decrease", ["reward"], 1], self._effect(scope, 4), self._effect(scope, 2)]
            self.actions[action] = typed(parameters), precondition, effect
        self.actions["flip"] = [], ["and"], ["probabilistic", Fraction(1, 3), ["p"], Fraction(2, 3), ["not", ["p"]]]
        self.init = [self._atom([], list(PREDICATES)) for _ in range(8)]
        for _ in range(random.randrange(3)):
            self.init.append(self._chance(lambda: ["and", self._atom([]), self._atom([], list(PREDICATES))]))
        self.goal, self.goal_reward = ["and", self._atom([]), self._condition([], 2)], 7

    def text(self):
        declared = [[p, *typed((f"?v{i}", "thing") for i in range(arity))] for p, arity in PREDICATES.items()]
        domain = [[":types", "small", "-", "thing"], [":constants", "a", "b", "-", "small", "c", "-", "thing"]]
        domain.append([":predicates", *declared])
        for action, (parameters, precondition, effect) in self.actions.items():
            domain.append(
                [":action", action, ":parameters", parameters, ":precondition", precondition, ":effect", effect]
            )
        problem = [[":domain", "d"], [":init", *self.init], [":goal", self.goal], [":goal-reward", self.goal_reward]]
        return text(["define", ["domain", "d"], *domain]) + text(["define", ["problem", "p"], *problem])

    def start(self):
        found = Counter()
        for (added, _, _), p in outcomes(["and", *self.init], frozenset(), {}).items():
            found[added] += p
        return found

    def moves(self, state):
        """For each allowed action, the distribution of the next state and the expected reward."""
        found = {}
        for action, (parameters, precondition, effect) in () if holds(self.goal, state, {}) else self.actions.items():
            for binding in bindings(parameters, {}):
                if holds(precondition, state, binding):
                    after, reward = Counter(), 0
                    for (added, deleted, gain), p in outcomes(effect, state, binding).items():
                        after[successor := state - deleted | added] += p
                        reward += p * (gain + self.goal_reward * holds(self.goal, successor, {}))
                    found[name([action, *binding], binding)] = after, reward
        return found

    def _atom(self, scope, predicates=("p", "q", "r", "s", "t")):
        predicate = self.random.choice(predicates)
        return [predicate, *self.random.choices([*scope * 4, *OBJECTS["thing"]], k=PREDICATES[predicate])]

    def _quantified(self, word, scope, body):
        variable = self.random.choice(["?x", "?z", "?w"])
        return [word, typed([(variable, self.random.choice(list(OBJECTS)))]), body([*scope, variable])]

    def _condition(self, scope, depth):
        kind = self.random.choice(["and", "or", "imply", "not", "forall", "exists", "=", "atom"]) if depth else "atom"
        if kind == "atom":
            return self._atom(scope, list(PREDICATES))
        if kind == "=":
            return ["=", *self.random.choices([*scope, "a"], k=2)]
        if kind in ("forall", "exists"):
            return self._quantified(kind, scope, lambda wider: self._condition(wider, depth - 1))
        return [kind, *(self._condition(scope, depth - 1) for _ in range(1 if kind == "not" else 2))]

    def _chance(self, outcome):
        weights = [self.random.randrange(4) for _ in range(self.random.randint(1, 3))]
        whole = sum(weights) + self.random.choice([0, 0, 1, 3]) or 1
        return ["probabilistic", *(part for weight in weights for part in (Fraction(weight, whole), outcome()))]

    def _effect(self, scope, depth):
        inner = ["and", "and", "chance", "chance", "when", "forall"]
        kind = self.random.choice(inner if depth else ["add", "add", "delete", "delete", "increase", "decrease"])
        if kind in ("add", "delete"):
            return self._atom(scope) if kind == "add" else ["not", self._atom(scope)]
        if kind in ("increase", "decrease"):
            return [kind, ["reward"], self.random.randint(1, 5)]
        if kind == "forall":
            return self._quantified(kind, scope, lambda wider: self._effect(wider, depth - 1))
        if kind == "chance":
            return self._chance(lambda: self._effect(scope, depth - 1))
        first = self._condition(scope, self.random.randrange(3)) if kind == "when" else self._effect(scope, depth - 1)
        return [kind, first, self._effect(scope, depth - 1)]
