"""From a search's alpha vectors to a controller that earns about as much, and often more.

Some of the vectors become nodes. Each node takes the action and successors that are best at
the mean of the beliefs in which it is used. Then the controller is evaluated, which closes its loops, and the nodes
choose again (Pajarinen and Peltonen, "Periodic finite state controllers", NIPS 2011, improve one in a like way).
"""

from typing import NamedTuple

import numpy as np

from .._diagrams import Floats, KernelPlans
from .._limits import current_threads, progress
from .choosing import Nodes
from .controller import Controller, Evaluated
from .pomdp import ListedPomdp

_RIVALS = 0.05
"""How much the other first actions count, beside the best."""
_ROUNDS, _STEPS = 12, 35
_SPARE = 1e-4
"""The weight of a node's earlier belief, which decides for it while it is not used."""


class Draft(NamedTuple):
    evaluated: Evaluated
    """Its values are rough."""
    beliefs: Floats
    """By block: in proportion to the belief that each node is for."""
    worth: float
    """At the start, with a little of the rival actions'."""
    work: float


def blind(pomdp: ListedPomdp, most_work: float, tolerance: float) -> Draft:
    """Plans that repeat one action wherever it is allowed: as many as that work allows, the least risky first."""
    listed, stages = pomdp.listed, np.arange(pomdp.stages, dtype=np.int32)
    order, allowed = np.argsort(-listed.rewards.min(axis=1), kind="stable"), listed.work > 0
    repeated = order[: max(int((listed.node_work[:, order].sum(axis=0).cumsum() * pomdp.levels <= most_work).sum()), 1)]
    by_class = np.where(allowed[:, repeated], repeated, order[allowed[:, order].argmax(axis=1)][:, None])
    actions = np.tile(by_class, (pomdp.levels, 1)).astype(np.int32)
    successors = np.full((*actions.shape, pomdp.kernel.most_outcomes), -1, dtype=np.int32)
    for (stage, plan), action in np.ndenumerate(actions):
        following = pomdp.next_stages(stage, int(action))
        successors[stage, plan, : len(following)] = following * len(repeated) + plan
    controller = Controller(pomdp, stages.repeat(len(repeated)), actions.ravel(), successors.reshape(actions.size, -1))
    nothing = np.zeros(controller.size)
    return drafted(controller, nothing, nothing, tolerance)


def linked(pomdp: ListedPomdp, nodes: Nodes, tolerance: float) -> Draft:
    stages, values, beliefs = nodes
    actions, successors, _, backing_up = KernelPlans(pomdp.kernel, stages, values).back_up(beliefs, current_threads())
    first = drafted(Controller(pomdp, stages, actions, successors), values, beliefs, tolerance)
    return first._replace(work=first.work + backing_up)


def improved(best: Draft, most_work: float, tolerance: float) -> Draft:
    """Nodes that change at once need not do better together. After a failure, only those that gain most do."""
    work, share = 0.0, 1.0
    for _ in range(_ROUNDS if best.work < 2 * most_work else 0):
        progress("improving the plan")
        controller, values = best.evaluated.controller, best.evaluated.values
        before, beliefs = controller.work_done, _beliefs_met(best)
        actions, successors, gain, backing_up = best.evaluated.plans.back_up(beliefs, current_threads())
        visits = np.add.reduceat(beliefs, controller.first)
        differs = (actions != controller.actions) | (successors != controller.successors).any(axis=1)
        differs &= ~controller.pomdp.is_last(controller.stages) & (visits > 0)
        gain = np.where(differs, gain, 0) * visits
        work += controller.work_done - before + backing_up
        gaining = np.argsort(-gain, kind="stable")[: np.count_nonzero(gain > 0)]
        while gain[chosen := gaining[: int(share * len(gaining))]].sum() > tolerance / 4 and work < most_work:
            changed = controller.actions.copy(), controller.successors.copy()
            changed[0][chosen], changed[1][chosen] = actions[chosen], successors[chosen]
            draft = drafted(Controller(controller.pomdp, controller.stages, *changed), values, beliefs, tolerance)
            work += draft.work
            if draft.worth > best.worth:
                best, share = draft._replace(work=best.work), min(2 * share, 1)
                break
            share /= 4
        else:
            break
    return best._replace(work=best.work + work)


def drafted(controller: Controller, guess: Floats, beliefs: Floats, tolerance: float) -> Draft:
    evaluated = Evaluated(controller, controller.rough_values(guess, tolerance))
    worth = 0.0
    for chance, place in controller.pomdp.starts:
        q = evaluated.look(place).q
        worth += chance * (q.max() + _RIVALS * q[q > -np.inf].mean())
    return Draft(evaluated, beliefs, worth, controller.work_done)


def _beliefs_met(draft: Draft) -> Floats:
    """The discounted visits to each block, from the start."""
    controller = draft.evaluated.controller
    first = np.zeros(controller.size)
    for chance, place in controller.pomdp.starts:
        q, successors = draft.evaluated.look(place)
        for action in (allowed := np.flatnonzero(q > -np.inf).tolist()):
            blocks, weights = controller.kernel.first_step(place, action, successors[action])
            np.add.at(first, blocks, weights * chance * ((action == q.argmax()) + _RIVALS / len(allowed)))
    earlier = draft.beliefs / np.add.reduceat(draft.beliefs, controller.first).clip(min=1e-300).repeat(controller.sizes)
    return np.asarray(controller.rough_visits(first, _STEPS) + _SPARE / len(controller.stages) * earlier)
