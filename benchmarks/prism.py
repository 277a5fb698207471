"""A model in the PRISM language, for Storm: a module for each variable, synchronised on the actions."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from factored_mse._diagrams import Add, Manager
from factored_mse._model.model import Model
from factored_mse._model.names import State

_MAX_EXPRESSION = 1 << 20


class UnsupportedError(Exception):
    """The model is outside what this export covers."""


class Export(NamedTuple):
    program: str
    question: str
    sign: int
    offset: float
    """V = sign * (the answer to the question - offset)."""


def to_prism(model: Model, start: State, *, all_states: bool, engine: str) -> Export:
    """The state `start` has the label "start".

    Storm's hybrid and dd engines lack `Cdiscount`, so for them a discount is a chance that the run stops. They go wrong
    on negative rewards, so those are raised. The dd engine may minimise costs instead, which the hybrid one gets wrong.
    """
    symbolic = engine != "sparse"
    manager, arities = model.manager, model.names.arities
    discount, horizon = model.timing.discount, model.timing.horizon
    rewards = [term.diagram for term in model.reward if not term.diagram.is_zero]
    if rewards and horizon is not None:
        raise UnsupportedError("a cumulative reward leaves out the horizon's last state")
    if any(p >= manager.n for action in model.dependencies.parents for parents in action for p in parents):
        raise UnsupportedError("PRISM has no same-step parents")

    @cache
    def update(x: int, cpt: Add) -> str:
        chances = {v: p for v in range(arities[x]) if not (p := cpt.restrict(manager.next(x), v)).is_zero}
        if np.isin(cpt.leaves(), (0, 1)).all():
            return f"(x{x}'={_expression(model, manager.sum(v * p for v, p in chances.items()), '{:.0f}'.format)})"
        return " + ".join(f"{_expression(model, p)} : (x{x}'={v})" for v, p in chances.items())

    def initially(value: object) -> str:
        return "" if all_states else f" init {value}"

    actions = range(len(model.cpts))
    lines = ["mdp", "module actions"]
    lines += [f"  [a{a}] {_expression(model, model.allowed[a])} > 0 -> true;" for a in actions]
    lines.append("endmodule")
    for x, arity in enumerate(arities):
        same = manager.same(x)  # a module with no command for an action keeps its value, at no cost to Storm
        lines += [f"module m{x}", f"  x{x} : [0..{arity - 1}]{initially(start[x])};"]
        changing = [a for a in actions if model.cpts[a][x] != same] or [0]  # the symbolic builder needs one command
        lines += [f"  [a{a}] true -> {update(x, model.cpts[a][x])};" for a in changing]
        lines.append("endmodule")
    total = "C" + f"<={horizon}" * (horizon is not None) + f"discount={discount!r}" * (discount < 1)
    live = "true"
    if symbolic and discount < 1:
        live, total = "live", "F !live" if horizon is None else f"C<={horizon}"
        lines += ["module stopping", f"  live : bool{initially('true')};"]
        lines += [f"  [a{a}] live -> {discount:.17f} : true + 1 - {discount:.17f} : (live'=false);" for a in actions]
        lines += ["  [] !live -> true;", "endmodule"]
    lines += [f"init {live} endinit"] if all_states else []
    lines.append(f'label "start" = {" & ".join([live, *(f"x{x}={value}" for x, value in enumerate(start))])};')

    own = [[-term.diagram for term in terms] for terms in model.costs]
    for gain in list(own[0]):
        if all(gain in gains for gains in own):  # what every action pays is evaluated once a state
            rewards.append(gain)
            for gains in own:
                gains.remove(gain)
    sign, shift = 1, 0.0
    if symbolic:
        sign = min([1, -1] if engine == "dd" else [1], key=lambda sign: _not_negative(manager, rewards, own, sign)[2])
        rewards, own, shift = _not_negative(manager, rewards, own, sign)
    lines.append('rewards "gain"')
    lines += [f"  {live} : {_expression(model, gain)};" for gain in rewards]
    lines += [f"  [a{a}] true : {_expression(model, gain)};" for a in actions for gain in own[a]]
    question = f'R{{"gain"}}{"max" if sign > 0 else "min"}=? [{total}]'
    return Export("\n".join([*lines, "endrewards", ""]), question, sign, shift * model.timing.mass(horizon))


def _not_negative(
    manager: Manager, shared: list[Add], own: list[list[Add]], sign: int
) -> tuple[list[Add], list[list[Add]], float]:
    """The terms times `sign`, raised so that every step gains the same amount; and that amount."""

    def raised(terms: list[Add]) -> tuple[list[Add], float]:
        lifts = [max(0.0, -float((sign * term).leaves().min())) for term in terms]
        return [sign * term + lift for term, lift in zip(terms, lifts, strict=True)], sum(lifts)

    (shared, shared_lift), by_action = raised(shared), [raised(terms) for terms in own]
    most = max(lift for _, lift in by_action)
    own = [terms + [manager.constant(most - lift)] * (lift < most) for terms, lift in by_action]
    return shared, own, shared_lift + most


def _expression(model: Model, function: Add, number: Callable[[float], str] = "{:.17f}".format) -> str:
    variables, children, leaves, (root,) = (array.tolist() for array in model.manager.list_nodes([function]))
    texts = {-1 - i: f"({number(leaf)})" for i, leaf in enumerate(leaves)}
    references = iter(children)
    for node, x in enumerate(variables):
        *branches, text = (texts[next(references)] for _ in range(model.names.arities[x]))
        for value, branch in reversed(list(enumerate(branches))):
            text = f"(x{x}={value} ? {branch} : {text})"
        if len(text) > _MAX_EXPRESSION:
            raise UnsupportedError("too large as a tree")
        texts[node] = text
    return texts[root]
