"""All states, with transitions that are never listed: an expectation contracts the tensor of values with the CPTs."""

from collections.abc import Iterator

import numpy as np

from .contraction import Contractions, Plan
from .iteration import Step
from .model import Floats, Indices, Model, State
from .tables import Table, immediate_rewards, require_listable


class Tensor:
    def __init__(self, model: Model, start: State) -> None:
        plan = Plan(model)
        require_listable(plan.largest)
        self.shape, self._contractions = plan.shape, Contractions(plan)
        self.start = int(np.ravel_multi_index([start[x] for x in plan.layout], plan.shape))
        self.last, self.rewards = immediate_rewards(model, self.shape, lambda f: Table(model, f).dense(plan.layout))

    def expectations(self, values: Floats) -> Iterator[tuple[int, Floats]]:
        return self._contractions.expectations(values.reshape(self.shape))

    def following(self, policy: Indices) -> Step:
        taken = {action: (policy == action).reshape(self.shape) for action in np.unique(policy).tolist()}

        def step(values: Floats) -> Floats:
            result = np.empty(self.shape)
            for action, future in self._contractions.expectations(values.reshape(self.shape), taken.keys()):
                np.copyto(result, future, where=taken[action])
            return result.ravel()

        return step


def listed(model: Model, start: State, all_states: bool) -> Tensor:
    """A contraction cannot leave states out, so `all_states` makes no difference."""
    require_listable(model.states)
    return Tensor(model, start)
