"""What a reader must know before trusting an answer. The JSON lists these sentences, and text and pages print them."""

from collections.abc import Sequence

from .._model.model import Model
from .._model.names import State
from .._solving.records import Accuracy
from .numbers import at_most, count, listed

FREE_DEAD_ENDS = "A dead end ends the run at no cost, so it can look as good as the goal."


def of_values(model: Model, accuracy: Accuracy) -> list[str]:
    caveats, within = list(model.caveats), f"values are only within {at_most(accuracy.error_bound)} of the true ones"
    if not accuracy.converged:
        caveats.append(
            f"Not converged: the solver stopped after {count(accuracy.iterations, 'iteration')}, and {within}."
        )
    elif accuracy.coarse:
        caveats.append(f"The precision is coarse: {within}.")
    return caveats


def dead_ends_are_free(model: Model) -> bool:
    """Whether getting stuck would spare a run some cost, with nothing to set against that."""
    if not model.objective.ends or model.objective.is_about_arriving or model.end_values[1]:
        return False
    costs = [*(-term.diagram for term in model.reward), *(term.diagram for terms in model.costs for term in terms)]
    return any(cost.leaves()[-1] > 0 for cost in set(costs))


def out_of_reach(model: Model, state: State, facts: Sequence[int], *, in_time: bool) -> str:
    """`facts` are variables whose values here never occur together."""
    named = list(model.names.named(state).items())
    tests = listed([f"{named[x][0]} = {named[x][1]}" for x in facts])
    when = " within the horizon" * in_time
    return f"The start cannot reach this state{when}: it never leads to {tests}{' together' * (len(facts) > 1)}."


def with_caveats(text: str, caveats: Sequence[str]) -> str:
    return "\n".join([text, *(f"Caveat: {caveat}" for caveat in caveats)])
