"""A list of rules that takes the policy's own action in every state that the policy visits."""

from collections.abc import Sequence

import numpy as np

from .._diagrams import Ints
from .._limits import checkpoint
from .._model.sets import Cube
from .boxes import inside
from .rule_lists import BoxRule, Examples

_SEEDS, _LISTED_VALUES = 24, 12


def imitation(examples: Examples, actions: Ints, most: int) -> list[BoxRule] | None:
    """Each rule takes as many of the states that are left as it can, with no mistake. None if `most` are too few."""
    (states, arities, allowed), left, rules = examples, np.ones(len(actions), dtype=bool), list[BoxRule]()
    while left.any() and len(rules) < most:
        options = []
        for seed in np.flatnonzero(left)[:: -(-left.sum() // _SEEDS)]:
            open_to = left & allowed[:, action := int(actions[seed])]
            box = _widened(states[seed], states[open_to & (actions != action)], arities)
            options.append((open_to & inside(states, box, arities), BoxRule(box, action)))
        taken, rule = max(options, key=lambda option: (option[0].sum(), -len(option[1].box)))
        rules, left = [*rules, rule], left & ~taken
    return None if left.any() else rules


def _widened(state: Ints, wrong: Ints, arities: Sequence[int]) -> Cube:
    """A box around the state that holds none of the `wrong` ones: few tests, each as lenient as it can be."""
    box: Cube = {}
    while len(within := wrong[inside(wrong, box, arities)]):
        checkpoint()
        x = int((within != state).sum(axis=0).argmax())
        box[x] = (int(state[x]),)
    for x in reversed(list(box)):
        del box[x]
        if len(barred := wrong[inside(wrong, box, arities), x]):
            others = np.setdiff1d(np.arange(arities[x]), barred)
            box[x] = tuple(others.tolist()) if arities[x] <= _LISTED_VALUES else (int(state[x]),)
    return box
