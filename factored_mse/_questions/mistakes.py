"""Short conditions for the states in which a policy makes one kind of mistake."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._diagrams import Floats, Ints
from .._limits import checkpoint
from .._model.names import State
from .._model.sets import Cube
from .boxes import MOST_TESTS, best_box, inside

_SEARCHED_STATES, _MOST_BOXES, _DETAILED_GROUPS = 3_000, 3, 8
_WORTH_A_BOX = 0.1


class Mistakes(NamedTuple):
    """All the choices of one action where another is better."""

    took: int
    better: int
    loss: float
    visits: float
    by_state: tuple[Ints, Floats]
    """The rows of some listed states, and the loss in each."""
    example: State
    """The choice that accounts for the most, with its steps left."""
    steps_left: int | None


class Loss(NamedTuple):
    mistakes: Mistakes
    when: list[Cube]
    """Alternatives."""
    share: float
    """Of the loss, that in the states that meet the condition."""


def described(groups: list[Mistakes], states: Ints, visits: Floats, arities: Sequence[int]) -> list[Loss]:
    """`states` are those that the policy visits, so often."""
    groups = sorted(groups, key=lambda group: (-group.loss, group.took, group.better))
    commonest = np.argsort(-visits, kind="stable")[:_SEARCHED_STATES].astype(np.int32)
    return [
        _described(group, states, visits, commonest, arities, _MOST_BOXES if place < _DETAILED_GROUPS else 1)
        for place, group in enumerate(groups)
    ]


def _described(
    group: Mistakes, states: Ints, visits: Floats, commonest: Ints, arities: Sequence[int], most: int
) -> Loss:
    """Boxes that hold much of the loss, and few of the policy's other visits."""
    checkpoint()
    rows, losses = group.by_state
    worst, others = np.argsort(-losses, kind="stable")[:_SEARCHED_STATES], np.setdiff1d(commonest, rows)
    searched = np.vstack([states[rows[worst]], states[others]])
    gains = np.concatenate([losses[worst] / group.loss, -(visits[others] / group.visits).clip(0.1 / len(commonest), 1)])
    boxes: list[Cube] = []
    while len(boxes) < most and (gains > 0).any():
        box, gain = best_box(searched, gains, arities)
        if gain < (_WORTH_A_BOX if boxes else 1e-9):
            break
        boxes.append(box)
        gains[inside(searched, box, arities)] = 0
    if {} in boxes:  # the mistake is made wherever the policy goes
        seen = [tuple(np.unique(column).tolist()) for column in states[rows].T]
        x = min(range(len(arities)), key=lambda x: len(seen[x]) / arities[x])
        boxes = [{x: seen[x]}]
    if not any(inside(np.array([group.example]), box, arities)[0] for box in boxes):
        boxes = [*boxes[: most - 1], _around(group.example, states[others])]
    covered = np.any([inside(states[rows], box, arities) for box in boxes], axis=0)
    return Loss(group, boxes, min(float(losses[covered].sum()) / group.loss, 1.0))


def _around(state: State, others: Ints) -> Cube:
    """A few of its facts, each of which rules out the most of the other states that are left."""
    box: Cube = {}
    while not box or (len(others) and len(box) < MOST_TESTS):
        x = int((others != state).sum(axis=0).argmax())
        box[x], others = (state[x],), others[others[:, x] == state[x]]
    return box
