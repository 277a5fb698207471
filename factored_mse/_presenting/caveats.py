"""Caveats as sentences. The JSON lists them, and text and pages print them."""

from collections.abc import Iterable

from .._values.caveats import AssumedSight, Caveat, Imprecise, OutOfReach
from .numbers import at_most, count, listed


def sentences(caveats: Iterable[Caveat]) -> list[str]:
    return list(map(_sentence, caveats))


def lines(caveats: Iterable[Caveat]) -> list[str]:
    return [f"Caveat: {_sentence(caveat)}" for caveat in caveats]


def _sentence(caveat: Caveat) -> str:
    match caveat:
        case Imprecise(accuracy):
            within = f"values are only within {at_most(accuracy.error_bound)} of the true ones"
            if accuracy.converged:
                return f"The precision is coarse: {within}."
            return f"Not converged: the solver stopped after {count(accuracy.iterations, 'iteration')}, and {within}."
        case OutOfReach(facts, in_time):
            tests = listed([f"{variable} = {value}" for variable, value in facts.items()]) + " together" * (
                len(facts) > 1
            )
            return f"The start cannot reach this state{' within the horizon' * in_time}: it never leads to {tests}."
        case AssumedSight(facts):
            seen = ",".join(f"{variable}={value}" for variable, value in facts.items())
            return (
                f"Before the first action, {listed(list(facts))} can be seen. This answer takes the likeliest sight; "
                f"for another, begin the history as in 'start: {seen}'."
            )
    return caveat
