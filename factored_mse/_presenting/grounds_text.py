"""What decides an action, and what would change it."""

from .._questions.grounds import Change, Grounds
from .._rewards.topics import stem
from .._values.verdict import Decision
from .numbers import count
from .voice import voice_of
from .wording import Wording

_NAMED_CHANGES, _NAMED_FACTS = 4, 7


def deciding_facts(wording: Wording, grounds: Grounds, decision: Decision) -> str | None:
    """None where they are too many to name, or are only the state over again."""
    because, state = grounds.because, decision.where.values
    if not because or len(because) > _NAMED_FACTS or len(because) == len(state) > 3:
        return None
    facts = wording.clause({x: (state[x],) for x in because})
    return f"{'This advice holds' if decision.choice is None else 'It makes this choice'} whenever {facts}."


def no_change(wording: Wording, grounds: Grounds, decision: Decision) -> str:
    if grounds.kind == "horizon" and grounds.states == 1:
        return "What would change it is not known: the model is too large to solve for other states."
    if grounds.kind == "horizon":
        return f"It is among the best in all {count(grounds.states, 'state')} that a run can be in by now."
    states = "every state" if grounds.kind == "all" else "every reachable state"
    if voice_of(decision.problem.objective).must_arrive and not (decision.outlook and decision.outlook.quits):
        states += " on the way to a sure arrival"
    elif not wording.components.fixed_mass:
        states += " before the run ends"
    return f"Nothing would change it: it is among the best in {states}."


def changes(wording: Wording, grounds: Grounds, decision: Decision) -> list[str]:
    """A sentence for each other action. In a planning problem nearly any change forbids this one, so one will do."""
    by_action, dull = dict[tuple[int, bool], list[Change]](), decision.outlook and grounds.unless[0].forbidden
    for change in grounds.unless[:1] if dull else grounds.unless:
        by_action.setdefault((change.action, change.forbidden), []).append(change)
    lines = []
    for (action, forbidden), told in by_action.items():
        then = f"the advice is {wording.action(action)}"
        if decision.choice is not None:
            then = f"your policy chooses {wording.action(action)}"
        elif any(change.tied for change in told):
            then += " or another as good"
        if forbidden:
            then = f"{wording.action(decision.action)} is not allowed, and {then}"
        lines.append(f"If instead {_alternatives(wording, told)}, {then}.")
    return lines


def _alternatives(wording: Wording, changes: list[Change]) -> str:
    """Other values of one variable are told together."""
    x, *others = {x for change in changes for x in change.variables}
    if others:
        return ", or if ".join(_change(wording, change) for change in changes)
    return wording.clause({x: tuple(sorted(change.state[x] for change in changes))})


def _change(wording: Wording, change: Change) -> str:
    """Where one of a family becomes true as another becomes false, as in a move, the first says it all."""
    names, changed = wording.names, change.variables
    values = sorted((names.values[x][change.state[x]], x) for x in changed)
    if [value for value, _ in values] == ["false", "true"] and len({stem(names.variables[x]) for x in changed}) == 1:
        gained, lost = values[1][1], values[0][1]
        return f"{wording.clause({gained: (change.state[gained],)})} in place of {names.variables[lost]}"
    shown = changed if len(changed) <= _NAMED_CHANGES else changed[: _NAMED_CHANGES - 1]
    clause = wording.clause({x: (change.state[x],) for x in shown})
    return clause if shown == changed else f"{clause}, with {len(changed) - len(shown)} more changes"
