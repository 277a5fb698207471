"""States that allow no action. They are an error only where a run can meet one with a decision left.

In a model with a goal they are no error: the run ends there.
"""

from .._diagrams import Add
from .._errors import ModelError
from .._limits import progress
from .dynamics import Dynamics
from .names import State

_CAUSES_SHOWN = 3


class DeadEnds:
    """Those in a set of states that no allowed action leaves."""

    def __init__(self, dynamics: Dynamics, states: Add) -> None:
        self._dynamics, self._states = dynamics, states
        self._within = [dynamics.manager.zero if dynamics.model.timing.ends else dynamics.dead_ends * states]
        """`_within[k]` holds the states that can reach one in at most k steps. The last serves for every greater k."""
        while not self._within[0].is_zero and len(self._within) < (dynamics.model.timing.horizon or 0):
            progress("finding the states that can run out of actions")
            if (wider := self._within[-1] | dynamics.predecessors(self._within[-1]) * states) == self._within[-1]:
                break
            self._within.append(wider)

    def safe(self, steps_left: int | None) -> Add:
        """The states that have a value, since every run from them can make all its decisions."""
        return self._states - self._doomed(steps_left)

    def refuse_from(self, start: Add, steps_left: int | None) -> None:
        """Without a horizon, `start` must lead to all the states."""
        dynamics, stuck = self._dynamics, self._within[0]
        if steps_left is not None and not stuck.is_zero:
            stuck = dynamics.first_met(start * self._doomed(steps_left), stuck, steps_left - 1)
        if not stuck.is_zero:
            raise ModelError(_complaint(dynamics, stuck))

    def refuse_at(self, state: State, steps_left: int | None) -> None:
        if not self._within[0].is_zero:
            self.refuse_from(self._dynamics.only(state), steps_left)

    def _doomed(self, steps_left: int | None) -> Add:
        if steps_left == 0:
            return self._dynamics.manager.zero
        return self._within[-1 if steps_left is None else min(steps_left, len(self._within)) - 1]


def refuse_dead_ends(dynamics: Dynamics) -> None:
    """Those that the model's own start can meet."""
    if not (stuck := dynamics.met_from_start(dynamics.dead_ends)).is_zero:
        raise ModelError(_complaint(dynamics, stuck))


def _complaint(dynamics: Dynamics, stuck: Add) -> str:
    model, facts = dynamics.model, dynamics.manager.witness(stuck)
    state, by_cause = tuple(facts.get(x, 0) for x in range(dynamics.manager.n)), dict[str, list[str]]()
    for action, name in enumerate(model.names.actions):
        if len(by_cause) <= _CAUSES_SHOWN:
            by_cause.setdefault(model.why_forbidden(action, state), []).append(name)
    causes = [
        f"for {', '.join(names[:3])}{f' and {len(names) - 3:,} more' * bool(names[3:])}, {cause}"
        for cause, names in by_cause.items()
    ]
    more = "; and so on" * (len(causes) > _CAUSES_SHOWN)
    return f"no action is allowed{model.names.where(facts)}: {'; '.join(causes[:_CAUSES_SHOWN])}{more}"
