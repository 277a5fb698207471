"""A quantity under two actions, in words and as JSON; and what to call a topic."""

from collections import Counter
from collections.abc import Sequence

from .._questions.account import Point
from .._questions.quantity import Quantity
from .._questions.situations import Situation
from .._rewards.components import ACTION_COST, GIVING_UP
from .._rewards.topics import Topic, stem, tested_by
from .._values.design import Figure
from .advice_json import Json
from .condition_text import condition
from .interval_text import rounded
from .numbers import apart, leaf, listed, percents
from .wording import Wording

_SURE, _SLIGHT = 0.995, 0.001
_SHORT_NAME, _FEW_PARTS = 20, 16


def label(wording: Wording, topic: Topic) -> str:
    """Its name; or if nobody named it, what it is paid for or depends on."""
    components = wording.components
    parts = [components.parts[c] for c in topic.components]
    if topic.named and topic.name != ACTION_COST:
        return topic.name
    variables = listed(tested_by(components, parts), most=4)
    noun = "cost" if all(part.leaves[-1] <= 0 for part in parts) else "reward"
    if not any(part.tests_action for part in parts):
        return f"the {noun} from {variables}" if variables else topic.name
    paid = 1 - components.manager.sum(part.diagram for part in parts[:_FEW_PARTS]).equals(0)
    cubes, complete = wording.scenarios.cover_of(paid, 2)
    paying = wording.actions_in(paid)
    is_plain = complete and len(cubes) == 1 and (len(cubes[0]) == 2 or (len(cubes[0]) == 1 and len(paying) <= 2))
    if is_plain and not parts[_FEW_PARTS:]:
        return f"the {noun} of {wording.choice(cubes[0])}"
    kinds = {stem(wording.names.actions[a]) for a in paying}
    if len(kinds) == 1 and not parts[_FEW_PARTS:] and len(wording.names.actions) > len(paying) > 1:
        return f"the {noun} of {kinds.pop()}"
    return f"the {noun} of acting"


def labels(wording: Wording, topics: Sequence[Topic]) -> list[str]:
    """Where two would be alike, their names tell them apart."""
    found = [label(wording, topic) for topic in topics]
    counts = Counter(found)
    return [own if counts[own] == 1 else topic.name for own, topic in zip(found, topics, strict=True)]


def sentences(wording: Wording, point: Point, concern: str | None, subject: str, *, is_first: bool) -> str:
    """`subject` is the action that is argued for. After the first point, a long name for the rival is not repeated."""
    first, *others = point.quantities
    degree = "very slightly " * (abs(first.ours - first.theirs) < _SLIGHT * abs(first.ours))
    topic = f" on {'the cost of ' * (concern == GIVING_UP and first.kind == 'in_all')}{concern}" if concern else ""
    verb = f"does {degree}{'better' if point.gain > 0 else 'worse'}{topic}"
    if first.kind == "run_length" and not others:
        verb = "ends the run sooner" if first.ours < first.theirs else "makes the run longer"
        verb += "" if (first.ours < first.theirs) == first.better else f", which is {'good' if first.better else 'bad'}"
    return f"{subject} {verb}: {in_turn(wording, point, with_stakes=not concern, is_first=is_first)}"


def in_turn(wording: Wording, point: Point, *, with_stakes: bool, is_first: bool) -> str:
    """Its quantities. The first is a clause, to follow a colon."""
    rival, told = wording.action(point.rival), []
    for place, quantity in enumerate(point.quantities):
        turn = "In its favour," if quantity.better else "However,"
        opening = "Besides," if quantity.better == point.quantities[place - 1].better else turn
        whose = f" for {rival}" if (is_first and not place) or len(rival) <= _SHORT_NAME else ""
        if (situation := quantity.situation) and _is_choice(wording, situation) and whose:
            whose = f" if {rival} is chosen now" if rival in _situation(wording, situation) else whose
        stake = f" ({_stake(wording, situation)})" if situation and with_stakes else ""
        told.append(f"{f'{opening} ' * bool(place)}{_clause(wording, quantity)}{whose}{stake}.")
        told += _remarks(wording, quantity)
    return " ".join(told)


def _stake(wording: Wording, situation: Situation) -> str:
    """Why the situation matters, where no concern is named that would say so."""
    components, step = wording.components, wording.units.step
    inside, every = (
        components.leaves[situation.scenarios],
        components.parts[components.owner[situation.scenarios[0]]].leaves,
    )
    is_good = inside[-1] == every[-1]

    def amount(reward: float) -> str:
        return f"{'earns' if reward > 0 else 'costs'} {wording.worth(leaf(abs(reward)))}"

    if len(every) == 2 and not situation.is_wider:
        return f"each such {step} {amount(inside[0])}" if inside[0] else f"any {step} without it {amount(sum(every))}"
    if situation.is_wider or not (nearest := inside[0] if is_good else inside[-1]) or (nearest > 0) != is_good:
        return f"a {'good' if is_good else 'bad'} state to be in"
    return f"each such {step} {amount(nearest)}{' or more' * (len(inside) > 1)}"


def _clause(wording: Wording, quantity: Quantity) -> str:
    """It ends with the rival's figure."""
    is_chance = quantity.kind in ("chance", "giving_up")
    ours, theirs = percents(quantity.ours, quantity.theirs) if is_chance else apart(quantity.ours, quantity.theirs)
    situation, within = quantity.situation, quantity.within
    match quantity.kind:
        case "now" | "in_all":
            return _amount(wording, quantity)
        case "giving_up":
            return f"the chance of giving up is {ours}, against {theirs}"
        case "run_length" if within is None:
            return f"the run takes {wording.steps(ours)} on average, against {theirs}"
        case "run_length":
            return f"the run goes on for {_part_of(wording, ours, within)} on average, against {theirs}"
    assert situation is not None
    words = _situation(wording, situation)
    if quantity.kind == "chance":
        event = f"of {name}" if (name := wording.event_name(situation.members)) else f"that {words}"
        return f"the chance {event} {wording.within(within)} is {ours}, against {theirs}"
    if quantity.kind == "steps_until":
        given = "if it happens at all, " * (min(quantity.chance or [1]) < _SURE)
        return f"{given}it takes {wording.steps(ours)} on average until {words}, against {theirs}"
    if _is_choice(wording, situation):
        spent = f"{'is' if ours == '1' else 'are'} spent on {words}"
        return f"on average {_part_of(wording, ours, within)} {spent}, against {theirs}"
    return f"{words} for {_part_of(wording, ours, within)} on average, against {theirs}"


def _amount(wording: Wording, quantity: Quantity) -> str:
    is_cost = max(quantity.ours, quantity.theirs) <= 0
    ours, theirs = apart(-quantity.ours, -quantity.theirs) if is_cost else apart(quantity.ours, quantity.theirs)
    if quantity.kind == "now":
        amount = "nothing" if ours == "0" else wording.worth(ours)
        return f"it {'costs' if is_cost else 'earns'} {amount} now, against {theirs}"
    return f"the expected {'cost' if is_cost else 'reward'}, now and later, is {wording.worth(ours)}, against {theirs}"


def _part_of(wording: Wording, amount: str, within: int | None) -> str:
    if within is None:
        return wording.steps(amount)
    return f"{amount} of the next {wording.steps(f'{within:,}')}" if within > 1 else wording.steps(amount)


def _remarks(wording: Wording, quantity: Quantity) -> list[str]:
    if quantity.interval:
        scale, unit = (100, "percentage points") if quantity.kind == "chance" else (1, wording.units.steps)
        least, most = sorted(scale * abs(end) for end in quantity.interval)
        _, low, high = rounded(Figure(least, least, most))
        return [f"The difference is between {low} and {high} {unit}."]
    if quantity.family:
        count, *totals = quantity.family
        ours, theirs = apart(*totals)
        return [f"Added up over all {count} such conditions, that is {wording.steps(ours)}, against {theirs}."]
    if quantity.chance and min(quantity.chance) < _SURE:
        ours, theirs = percents(*quantity.chance)
        chance = f"{ours} either way" if ours == theirs else f"{ours}, against {theirs}"
        is_contrary = ours != theirs and (quantity.chance[0] > quantity.chance[1]) == (quantity.ours > quantity.theirs)
        opening = "But the" if is_contrary else "The"
        return [f"{opening} chance that it happens {wording.within(quantity.within)} is {chance}."]
    if quantity.now:
        return [f"Of that, {_amount(wording, Quantity('now', *quantity.now, quantity.better))}."]
    if (cause := quantity.cause) and cause.situation:
        ours, theirs = percents(cause.ours, cause.theirs)
        words = _situation(wording, cause.situation)
        return [f"That can no longer happen once {words}, and the chance of this is {ours}, against {theirs}."]
    return []


def _is_choice(wording: Wording, situation: Situation) -> bool:
    return any(wording.components.manager.selector in case for case in situation.cases or ())


def _situation(wording: Wording, situation: Situation) -> str:
    if (phrase := wording.phrase_for(situation.members)) is not None:
        return phrase
    if situation.cases is None:
        part = wording.components.parts[wording.components.owner[situation.scenarios[0]]]
        name = f'the reward "{part.name}"' if part.named else f"the reward from {part.name}"
        least, most = (leaf(wording.components.leaves[situation.scenarios[end]]) for end in (0, -1))
        if least == most:
            return f"{name} is {least}"
        return f"{name} is {most} or less" if least == leaf(part.leaves[0]) else f"{name} is {least} or more"
    word = wording.choice if _is_choice(wording, situation) else wording.clause
    cases = [word(case) or "the run goes on" for case in situation.cases]
    return f"either {cases[0]}, or else {cases[1]}" if cases[1:] else cases[0]


def data(wording: Wording, quantity: Quantity, ours: str, theirs: str) -> Json:
    def both(one: float, other: float) -> Json:
        return {ours: one, theirs: other}

    names, selector, situation = wording.names, wording.components.manager.selector, quantity.situation
    result: Json = {
        "kind": quantity.kind,
        "amount": both(quantity.ours, quantity.theirs),
        "better": bool(quantity.better),
    }
    if quantity.kind not in ("now", "in_all", "giving_up"):
        result["within"] = quantity.within
    if situation:
        cases = situation.cases or wording.scenarios.cover_of(situation.members, 300)[0]
        states = [{x: values for x, values in case.items() if x != selector} for case in cases]
        result["when"] = [
            {"state": {names.variables[x]: [names.values[x][v] for v in values] for x, values in sorted(state.items())}}
            | ({"actions": [names.actions[a] for a in case[selector]]} if selector in case else {})
            for case, state in zip(cases, states, strict=True)
        ]
        result["event"] = None if _is_choice(wording, situation) or not all(states) else condition(names, states)
        if situation.scenarios:
            every = wording.components.parts[wording.components.owner[situation.scenarios[0]]].leaves
            inside = wording.components.leaves[situation.scenarios].tolist()
            result |= {
                "rewards": inside,
                "other_rewards": [reward for reward in map(float, every) if reward not in inside],
            }
    if quantity.interval:
        result["difference_interval"] = list(quantity.interval)
    if quantity.now:
        result["now"] = both(*quantity.now)
    if quantity.chance:
        result["chance"] = both(*quantity.chance)
    if quantity.family:
        result["family"] = {"size": quantity.family[0], "amount": both(*quantity.family[1:])}
    return result | ({"cause": data(wording, quantity.cause, ours, theirs)} if quantity.cause else {})
