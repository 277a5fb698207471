"""Generated models, as SPUDD text. Those with a horizon write all reward as cost, so that Storm can take them."""

import inspect
import math
import random
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

HORIZON = 40
_REPAIR = 0.9
_PLANT_VARIABLES = ("shift", "demand", "delivery", "price", "wear", "raw", "parts", "goods")
_PLANTS = {
    math.prod(arities): arities
    for arities in [
        (3, 3, 2, 2, 3, 4, 3, 5),
        (3, 3, 2, 3, 4, 5, 4, 6),
        (3, 3, 2, 4, 5, 6, 5, 10),
        (3, 3, 2, 5, 5, 10, 10, 14),
        (3, 3, 2, 5, 5, 25, 20, 28),
    ]
}
"""The variables' numbers of values, by the number of states."""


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
    all_states: bool = True
    discounted: bool = False
    tried_first: tuple[str, ...] = ()


def _split(variable: str, values: Iterable[str], children: Iterable[str]) -> str:
    return f"({variable} {' '.join(f'({value} {child})' for value, child in zip(values, children, strict=True))})"


def _declaration(variables: Mapping[str, Sequence[str]]) -> str:
    return f"(variables {' '.join(f'({name} ' + ' '.join(values) + ')' for name, values in variables.items())})"


def _file(variables: dict[str, Sequence[str]], gain: str, actions: dict[str, list[str]]) -> str:
    lines = [_declaration(variables)]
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


def plant(states: int) -> Generated:
    """Raw stock is machined into parts, and those are assembled into goods, which sell at a wandering price.

    Rewards vary smoothly with several variables each, so they have many levels and few states are worth the same.
    """
    arity = dict(zip(_PLANT_VARIABLES, _PLANTS[states], strict=True))
    variables = {name: [str(level) for level in range(k)] for name, k in arity.items()}

    def tree(rule: Callable[..., Any], leaf: Callable[[Any], str], *levels: int) -> str:
        """Tests the variables that the rule's parameters name."""
        if not (untested := list(inspect.signature(rule).parameters)[len(levels) :]):
            return leaf(rule(*levels))
        name = untested[0]
        return _split(name, variables[name], (tree(rule, leaf, *levels, level) for level in range(arity[name])))

    def cpt(name: str, rule: Callable[..., dict[int, float]]) -> str:
        def row(outcomes: dict[int, float]) -> str:
            chances = [0.0] * arity[name]
            for level, chance in outcomes.items():
                chances[min(max(level, 0), arity[name] - 1)] += chance
            return f"({' '.join(f'{chance:.6g}' for chance in chances)})"

        return f"  {name} {tree(rule, row)}"

    def sold(demand: int, shift: int) -> int:
        return demand if shift == 0 else 0

    def wearing(wear: int) -> dict[int, float]:
        return {wear: 0.8, wear + 1: 0.2}

    usual: dict[str, Callable[..., dict[int, float]]] = {
        "shift": lambda shift: {(shift + 1) % arity["shift"]: 1},
        "demand": lambda shift, demand: (
            {demand: 0.7, (demand + 1) % arity["demand"]: 0.3} if shift == 0 else {demand: 1}
        ),
        "delivery": lambda: {0: 1},
        "price": lambda shift, price: {price - 1: 0.25, price: 0.5, price + 1: 0.25} if shift == 1 else {price: 1},
        "wear": lambda wear: {wear: 1},
        "raw": lambda delivery, raw: {raw + 3 * delivery: 1},
        "parts": lambda parts: {parts: 1},
        "goods": lambda shift, demand, goods: {goods - sold(demand, shift): 1},
    }
    actions: dict[str, tuple[float, dict[str, Callable[..., dict[int, float]]]]] = {
        "idle": (0, {}),
        "order": (1.1, {"delivery": lambda: {0: 0.1, 1: 0.9}}),
        "machine": (
            0.4,
            {
                "wear": wearing,
                "raw": lambda delivery, raw: {max(raw - 2, 0) + 3 * delivery: 1},
                "parts": lambda raw, parts: {parts + min(raw, 2): 1},
            },
        ),
        "assemble": (
            0.3,
            {
                "wear": wearing,
                "parts": lambda parts: {parts - 2: 1},
                "goods": lambda shift, demand, parts, goods: {max(goods - sold(demand, shift), 0) + min(parts, 2): 1},
            },
        ),
        "service": (1.7, {"wear": lambda wear: {wear - 2: 0.9, wear: 0.1}}),
        "advertise": (0.9, {"demand": lambda demand: {demand: 0.4, demand + 1: 0.6}}),
        "buy_parts": (2.3, {"parts": lambda parts: {parts + 1: 1}}),
    }
    rewards: dict[str, Callable[..., float]] = {
        "sales": lambda demand, price, goods: (3 + 0.83 * price) * (0.4 + demand) * (1 - 0.6**goods),
        "storage": lambda raw, goods: -0.02 * (raw + 1.37 * goods) ** 1.3,
        "scrap": lambda wear, raw, parts: -0.07 * (0.5 + wear) ** 1.4 * math.sqrt(1 + parts + 0.31 * min(raw, 4)),
        "energy": lambda shift, price, wear: -0.1 * (1 + 0.45 * shift) * (1 + 0.13 * price) * (1 + 0.29 * wear),
        "shortage": lambda demand, goods: -1.5 * max(demand - goods, 0),
    }
    start = dict.fromkeys(variables, "0") | {"demand": "1", "price": "1", "raw": "2", "parts": "1", "goods": "1"}
    lines = [_declaration(variables)]
    lines += [f"dd {name} {tree(rule, '({:.4f})'.format)} enddd" for name, rule in rewards.items()]
    facts = (_split(x, values, (f"({int(v == start[x])})" for v in values)) for x, values in variables.items())
    lines.append(f"init [* {' '.join(facts)}]")
    for action, (cost, own) in actions.items():
        tables = (cpt(name, rule) for name, rule in (usual | own).items())
        lines += [f"action {action}", *tables, f"  cost ({cost})", "endaction"]
    lines += [f"reward [+ {' '.join(f'({name})' for name in rewards)}]", "discount 0.95", ""]
    return Generated("\n".join(lines), start)


FAMILIES = (
    Family(
        "assembly_line",
        "friendly to diagrams",
        "variables",
        (4, 8, 12, 16, 20, 30),
        assembly_line,
        tried_first=("storm dd",),
    ),
    Family("random_ring", "hostile to diagrams", "states", (100, 300, 1_000, 3_000, 10_000), random_ring),
    Family(
        "plant",
        "many reward levels",
        "states",
        tuple(_PLANTS)[:-1],
        plant,
        all_states=False,
        discounted=True,
        tried_first=("flat sparse over all states",),
    ),
)
