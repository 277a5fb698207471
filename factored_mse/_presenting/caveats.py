"""Caveats as sentences. The JSON lists them, and text and pages print them."""

from collections.abc import Iterable

from .._values.caveats import AssumedSight, Caveat, CutShort, Imprecise, OutOfReach, Unmet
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
        case CutShort(limit, rounds):
            return f"The {limit} limit stopped the making of the plan, so it is the best of {count(rounds, 'round')}."
        case Unmet(facts):
            tests = listed([f"{variable} = {value}" for variable, value in facts.items()], "or", most=4)
            return (
                f"The plan was fitted on no state with {tests}, so it may be poor here. "
                "What it is said to earn still holds. For a better one, make a plan from this state."
            )
    return caveat
