"""Storm on a flat POMDP: a lower bound by unfolding the beliefs, and an upper bound from a grid of them.

Storm's observation is a function of the state, so its state is a pair of ours and what was seen on arrival. Its bounds
are on the reward until a goal, so each step ends the run with a chance of one less the discount.
"""

import math
import time
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import stormpy  # type: ignore[import-untyped]
import stormpy.pomdp  # type: ignore[import-untyped]

from .flat_pomdp import FlatPomdp, Tell
from .hidden_state_checks import GAP

_FIRST_BELIEFS, _GROWTH = 1000, 3
_PRECISION = 1e-9
"""Relative. At Storm's default, its values can be out by a quarter of the gap that is asked for."""
_OWN_STATES = 2
"""The start and the goal, each with an observation of its own."""


def solve(pomdp: FlatPomdp, seconds: float, tell: Tell, path: Path) -> None:
    """It unfolds ever more beliefs for up to half the time, then refines the grid. The model is written to `path`."""
    with path.open("w") as file:
        file.writelines(f"{line}\n" for line in _drn(pomdp))
    parsing = stormpy.io.DirectEncodingParserOptions()
    parsing.build_choice_labeling = True
    model, question = stormpy.build_model_from_drn(path, options=parsing), stormpy.parse_property('Rmax=? [F "goal"]')
    environment = stormpy.Environment()
    environment.solver().min_max().precision = stormpy.Rational(_PRECISION)
    options = {"environment": environment, "build_choice_labeling": False}
    began, lower, upper, beliefs, resolution = time.monotonic(), 0.0, math.inf, _FIRST_BELIEFS, 1
    tell(began, -math.inf, upper)
    while True:
        before = time.monotonic()
        result = stormpy.pomdp.verify_with_belief_unfolding(model, question, max_exploration_size=beliefs, **options)
        lower, beliefs, now = max(lower, result.value), _GROWTH * beliefs, time.monotonic()
        if result.completed_exploration:
            upper = lower
        tell(began, lower, upper)
        if result.completed_exploration or now + _GROWTH * (now - before) > began + seconds / 2:
            break
    while upper - lower > GAP * pomdp.scale and time.monotonic() < began + seconds:
        result = stormpy.pomdp.verify_with_belief_discretization(model, question, resolution, **options)
        upper, resolution = min(upper, result.value), math.ceil(1.5 * resolution)
        tell(began, lower, upper)


def _drn(pomdp: FlatPomdp) -> list[str]:
    """The lines of the model in Storm's explicit format. Before the first action, -1 is seen."""
    pairs = [(state, -1) for state, _ in pomdp.start]
    numbers = {pair: number for number, pair in enumerate(pairs, _OWN_STATES)}

    def number(pair: tuple[int, int]) -> int:
        if pair not in numbers:
            numbers[pair] = _OWN_STATES + len(pairs)
            pairs.append(pair)
        return numbers[pair]

    @cache
    def choices(state: int) -> str:
        return "\n".join(line for action in range(pomdp.actions) for line in choice(state, action))

    def choice(state: int, action: int) -> Iterator[str]:
        yield f"\taction {action} [{pomdp.reward(state, action)}]\n\t\t1 : {1 - pomdp.discount}"
        arrivals = (
            (number((arrival, seen)), pomdp.discount * chance * seeing)
            for arrival, chance in pomdp.successors(state, action)
            for seen, seeing in pomdp.observations(arrival, action)
        )
        yield from (f"\t\t{target} : {chance}" for target, chance in sorted(arrivals))

    lines = ["state 0 {0} [0] init\n\taction 0 [0]"]
    lines += [f"\t\t{numbers[state, -1]} : {chance}" for state, chance in pomdp.start]
    lines.append("state 1 {1} [0] goal\n\taction 0 [0]\n\t\t1 : 1")
    for state, seen in pairs:  # which grows as states are found
        lines += [f"state {numbers[state, seen]} {{{_OWN_STATES + 1 + seen}}} [0]", choices(state)]
    sizes = f"@nr_states\n{_OWN_STATES + len(pairs)}\n@nr_choices\n{_OWN_STATES + len(pairs) * pomdp.actions}"
    return ["@type: POMDP\n@parameters\n\n@reward_models\nreward", sizes, "@model", *lines]
