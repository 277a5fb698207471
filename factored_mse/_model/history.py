"""Histories as text, such as "listen: heard=left; listen: heard=left"."""

from .._errors import InputError, blaming, quoted
from .belief import Posterior, observations_of
from .conditions import state_from
from .dynamics import Dynamics
from .observations import Observation

START = "start"


def after_history(dynamics: Dynamics, text: str, seen: dict[int, int]) -> Posterior:
    """A first step "start: x=a" gives what was seen before any action, in a model that shows something then."""
    model, observations = dynamics.model, observations_of(dynamics.model)
    steps = list(filter(None, map(str.strip, text.split(";"))))
    head, _, rest = steps[0].partition(":") if steps else ("", "", "")
    if observations.revealed and head.strip() == START and START not in model.names.actions:
        with blaming("the history, at the start"):
            seen, steps = seen | model.names.assignment(state_from(model.names, rest, "what is seen")), steps[1:]
    belief = Posterior.at_start(dynamics, seen)
    for number, step in enumerate(steps, 1):
        with blaming(f"step {number} of the history"):
            taken = _step(dynamics, step)
        belief = belief.after(*taken)
    return belief


def _step(dynamics: Dynamics, text: str) -> tuple[int, Observation]:
    names, observations = dynamics.model.names, observations_of(dynamics.model)
    parts = text.split(":")
    cut = next((i for i in range(1, len(parts)) if ":".join(parts[:i]).strip() in names.actions), 1)
    action, seen = ":".join(parts[:cut]).strip(), ":".join(parts[cut:]).strip()
    if not seen:
        example = ",".join(
            f"{x}={value}" for x, value in observations.names.named([0] * len(observations.cpts[0])).items()
        )
        raise InputError(
            f"expected an action and what was seen, as in '{names.actions[0]}: {example}', not {quoted(text)}"
        )
    is_bare = not observations.names.variables[1:] and ("=" not in seen or seen in observations.names.values[0])
    return names.action(action), observations.numbered(
        seen if is_bare else state_from(observations.names, seen, "what is seen")
    )
