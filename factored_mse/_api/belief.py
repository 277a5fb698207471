"""A belief, as users see it."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from .._limits import watching
from .._model.belief import Posterior, observations_of
from .._model.conditions import states_where
from .._presenting import belief_html, belief_text, html
from .._presenting.wording import wording_of

if TYPE_CHECKING:
    from .mdp import MDP


class Belief:
    """How likely each state is, given what was done and seen. Get one from `MDP.belief`. It never changes."""

    def __init__(self, posterior: Posterior, mdp: "MDP") -> None:
        self._posterior, self._mdp, self._model = posterior, mdp, posterior.dynamics.model

    def after(self, action: str, observation: Mapping[str, object] | object) -> "Belief":
        """The exact belief after `action` was taken and `observation` was seen. An impossible one is an InputError.

        An observation maps each observation variable to its value. If there is only one variable, its value will do.

        >>> fm.load("example:tiger").belief().after("listen", {"heard": "left"}).probability("tiger = left")
        0.85
        """
        step = self._model.names.action(action), observations_of(self._model).numbered(observation)
        with watching():
            return Belief(self._posterior.after(*step), self._mdp)

    def chance_of_seeing(self, action: str, observation: Mapping[str, object] | object) -> float:
        """The probability of `observation`, which is as for `after`, if `action` is taken now."""
        step = self._model.names.action(action), observations_of(self._model).numbered(observation)
        with watching():
            return min(self._posterior.joint(*step).total(), 1.0)

    def probability(self, condition: str | Mapping[str, object]) -> float:
        """That of a `condition` such as "tiger = left", or of a mapping from variables to values."""
        names, manager = self._model.names, self._model.manager
        with watching():
            if isinstance(condition, str):
                return self._posterior.chance(states_where(names, manager, condition))
            return self._posterior.chance(manager.cube(names.assignment(condition)))

    @property
    def mdp(self) -> "MDP":
        """The model that it is of."""
        return self._mdp

    @property
    def marginals(self) -> dict[str, dict[str, float]]:
        """For each variable, the probability of each value."""
        return belief_text.marginals(self._model.names, self._posterior.marginals)

    @property
    def history(self) -> list[tuple[str, dict[str, str]]]:
        """The actions so far, each with what was seen after it."""
        actions, observed = self._model.names.actions, observations_of(self._model).names
        return [(actions[action], observed.named(seen)) for action, seen in self._posterior.history]

    def __repr__(self) -> str:
        return f"<Belief: {belief_text.in_full(self._posterior)}>"

    def _repr_html_(self) -> str:
        with watching():
            wording = wording_of(self._mdp._problem.breakdown())
            return html.for_a_notebook(belief_html.marginals(wording, self._posterior))

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (self._mdp, belief_text.first_seen(self._posterior), self.history)


def _unpickled(mdp: "MDP", seen: dict[str, str], history: list[tuple[str, dict[str, str]]]) -> Belief:
    belief = mdp.belief(seen=seen)
    for step in history:
        belief = belief.after(*step)
    return belief
