"""Generated models, as SPUDD text. All reward is written as cost, as in the competition files, so Storm can take it."""

import random
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

HORIZON = 40
_REPAIR = 0.9


class Generated(NamedTuple):
    text: str
    state: dict[str, str]
    value: float | None = None
    """The optimal value at `state`, where it is known without a solver."""


class Family(NamedTuple):
    name: str
    description: str
    unit: str
    sizes: tuple[int, ...]
    generate: Callable[[int], Generated]


def _split(variable: str, values: Iterable[str], children: Iterable[str]) -> str:
    return f"({variable} {' '.join(f'({value} {child})' for value, child in zip(values, children, strict=True))})"


def _file(variables: dict[str, Sequence[str]], gain: str, actions: dict[str, list[str]]) -> str:
    lines = [f"(variables {' '.join(f'({name} ' + ' '.join(values) + ')' for name, values in variables.items())})"]
    for action, cpts in actions.items():
        lines += [f"action {action}", *(f"  {x} {cpt}" for x, cpt in zip(variables, cpts, strict=True))]
        lines += [f"  cost {gain}", "endaction"]
    return "\n".join([*lines, "discount 1", f"horizon {HORIZON}", ""])


def assembly_line(stages: int) -> Generated:
    """Each step earns the number of working stages before the first broken one. Repairing a stage breaks the next.

    All 2^stages states can be reached, yet the value depends only on which stage is the first that is broken.
    """
    values = ("broken", "working")
    names = [f"stage{i}" for i in range(stages)]
    gain = f"({-stages})"
    for i in reversed(range(stages)):
        gain = _split(names[i], values, [f"({-i})", gain])
    actions = {}
    for i, name in enumerate(names):
        changed = {i: _split(name, values, [f"({1 - _REPAIR:.6g} {_REPAIR})", "(0 1)"]), i + 1: "(1 0)"}
        actions[f"repair{i}"] = [changed.get(j, f"(SAME{other})") for j, other in enumerate(names)]
    worth = [0.0] * (stages + 1)
    for _ in range(HORIZON):
        worth = [k + _REPAIR * worth[min(k + 1, stages)] + (1 - _REPAIR) * worth[k] for k in range(stages + 1)]
    return Generated(_file(dict.fromkeys(names, values), gain, actions), dict.fromkeys(names, "broken"), worth[0])


def random_ring(states: int) -> Generated:
    """Each variable depends at random on itself and its neighbour, and earns at random, so no two states are alike.

    The numbers of values are the prime factors of `states`. Each of four actions redraws every fourth table.
    """
    rng, arities = random.Random(states), []
    while states > 1:
        arities.append(next(p for p in range(2, states + 1) if states % p == 0))
        states //= arities[-1]
    variables: dict[str, Sequence[str]] = {f"x{i}": [f"v{v}" for v in range(k)] for i, k in enumerate(arities)}
    names = list(variables)

    def tree(tested: Sequence[str], leaf: Callable[[], str]) -> str:
        if not tested:
            return leaf()
        return _split(tested[0], variables[tested[0]], (tree(tested[1:], leaf) for _ in variables[tested[0]]))

    def cpt(i: int) -> str:
        def row() -> str:
            weights = [rng.random() + 0.05 for _ in range(arities[i])]
            return f"({' '.join(repr(weight / sum(weights)) for weight in weights)})"

        return tree([names[i - 1], names[i]], row)

    usual = [cpt(i) for i in range(len(names))]
    actions = {f"act{a}": [cpt(i) if i % 4 == a else table for i, table in enumerate(usual)] for a in range(4)}
    gain = f"[+ {' '.join(tree([name], lambda: f'({-rng.random():.6f})') for name in names)}]"
    return Generated(_file(variables, gain, actions), dict.fromkeys(names, "v0"))


FAMILIES = (
    Family("assembly_line", "friendly to diagrams", "variables", (4, 8, 12, 16, 20, 30), assembly_line),
    Family("random_ring", "hostile to diagrams", "states", (100, 300, 1_000, 3_000, 10_000), random_ring),
)
