"""What decides an action, and what would change it."""

from .._questions.grounds import Change, Grounds
from .._values.verdict import Decision
from .numbers import count, listed, percent
from .voice import voice_of
from .wording import Wording

_CHANGED_VARIABLES = 4
_NAMED_FACTS, _NAMED_EXCEPTIONS = 7, 3


def _scope(grounds: Grounds, decision: Decision) -> str:
    if decision.choice is not None:
        return "visited state"
    return {"all": "state", "reachable": "reachable state", "horizon": "possible state"}[grounds.kind]


def deciding_facts(wording: Wording, grounds: Grounds, decision: Decision) -> str:
    state, mostly = decision.where.values, grounds.mostly
    facts = wording.clause({x: (state[x],) for x in (mostly.facts if mostly else grounds.because)})
    if not mostly:
        return f"{facts}."
    share = f"{percent(mostly.share)} of {_scope(grounds, decision)}s"
    is_so = "best" if decision.choice is None else "chosen"
    if mostly.share >= 0.5:
        guarantee = f"a guarantee takes {len(grounds.because)}"
        return f"mostly {facts}. It is {is_so} in {share} with those three facts; {guarantee}."
    return f"{_many_facts(wording, grounds.because)}. It is {is_so} in only {share} where {facts}."


def _many_facts(wording: Wording, because: tuple[int, ...]) -> str:
    names = wording.names.variables
    if not (others := [name for x, name in enumerate(names) if x not in because]):
        return f"all {len(because)} variables together"
    if len(others) <= min(_NAMED_EXCEPTIONS, len(because) // 2):
        return f"{len(because)} variables together, all but {listed(others)}"
    if len(because) <= _NAMED_FACTS:
        return f"{listed([names[x] for x in because], most=_NAMED_FACTS)} together"
    return f"{len(because)} variables together"


def no_change(wording: Wording, grounds: Grounds, decision: Decision) -> str:
    if grounds.kind == "horizon" and grounds.states == 1:
        return "What would change it is not known: the model is too large to solve for other states."
    if grounds.kind == "horizon":
        return f"It is among the best in all {count(grounds.states, 'state')} that a run can be in by now."
    insists = voice_of(decision.problem.objective).must_arrive and not (decision.outlook and decision.outlook.quits)
    when = " on the way to a sure arrival" if insists else " before the run ends" * (not wording.components.fixed_mass)
    return f"Nothing would change it: it is among the best in every {_scope(grounds, decision)}{when}."


def changes(wording: Wording, grounds: Grounds, decision: Decision, subject: str, ruled_out: str) -> str:
    # In a planning problem nearly any change forbids the action, so one example of that is enough.
    by_action, dull = dict[tuple[int, bool], list[Change]](), decision.outlook and grounds.unless[0].forbidden
    for change in grounds.unless[:1] if dull else grounds.unless:
        by_action.setdefault((change.action, change.forbidden), []).append(change)
    clauses = [
        f"to {wording.action(action)}{' or an equal' * any(change.tied for change in told)} "
        f"if {'instead ' * (not place)}{_alternatives(wording, told)}{f' (which rules {ruled_out} out)' * forbidden}"
        for place, ((action, forbidden), told) in enumerate(by_action.items())
    ]
    return f"{subject} would change {'; or '.join(clauses)}."


def _alternatives(wording: Wording, changes: list[Change]) -> str:
    """Other values of one variable are told together."""
    x, *others = {x for change in changes for x in change.variables}
    if others:
        return ", or if ".join(_change(wording, change) for change in changes)
    return wording.clause({x: tuple(sorted(change.state[x] for change in changes))})


def _change(wording: Wording, change: Change) -> str:
    changed = change.variables
    shown = changed if len(changed) <= _CHANGED_VARIABLES else changed[: _CHANGED_VARIABLES - 1]
    clause = wording.clause({x: (change.state[x],) for x in shown})
    return clause + f", with {len(changed) - len(shown)} more changes" * (shown != changed)
