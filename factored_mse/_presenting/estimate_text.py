"""An estimate and its comparison of actions, as text and as JSON. A difference is told only if it is established."""

from collections.abc import Iterator

from .._model.start import ChosenState, Where
from .._questions.why import Argument
from .._rewards.breakdown import Breakdown
from .._values.design import Design, Rival
from .._values.simulated import EstimatedValue, SampledVerdict
from . import caveats, state_text
from .advice_json import Json
from .interval_text import ends, figure_data, rounded, told
from .numbers import count, leaf, listed, table
from .wording import Wording, wording_of

_TOLD_TOPICS = 3


def _state_line(wording: Wording, state: ChosenState | None, steps_left: int | None) -> str:
    if state is None:
        return "State: drawn from the start" + state_text.time_left(steps_left, wording.units)
    return f"State: {state_text.in_words(wording, Where(state, steps_left))}"


def _footing(design: Design, runs: str) -> str:
    confidence = f"{leaf(100 * design.confidence)}%"
    return f"Simulated: {runs}, seed {design.seed}. The intervals hold together with {confidence} confidence."


def text(estimated: EstimatedValue | None, argument: Argument[SampledVerdict] | None) -> str:
    """Of the value, of the comparison of actions, or of both."""
    parts, warnings = [], list[str]()
    if estimated:
        parts.append(
            [
                _state_line(wording_of(estimated.breakdown), estimated.state, estimated.design.steps_left),
                *_value_lines(estimated),
            ]
        )
        warnings += _value_caveats(estimated)
    if argument:
        state, steps_left, _ = argument.verdict.where
        told_already = estimated is not None and estimated.state == state
        parts.append(
            [
                *[_state_line(wording_of(argument.breakdown), state, steps_left)] * (not told_already),
                *_why_lines(argument),
            ]
        )
        warnings += _why_caveats(argument.verdict)
    first = estimated.breakdown if estimated else argument and argument.breakdown
    if first and (discount := first.components.model.timing.discount) < 1:
        parts[0].append(f"Later steps count less: {leaf(discount)} times for each step.")
    return "\n".join(["\n\n".join(map("\n".join, parts)), *caveats.lines(dict.fromkeys(warnings))])


def _value_lines(estimated: EstimatedValue) -> Iterator[str]:
    design, figures, wording = estimated.design, estimated.figures, wording_of(estimated.breakdown)
    steps = wording.steps(f"{design.steps:,}")
    yield f"Estimated value{f' of the first {steps}' * design.is_open}: {wording.worth(told(figures.total))}"
    if design.has_goal:
        yield f"Probability of reaching the goal within {steps}: {told(figures.arrival)}"
    if figures.topics[1:]:
        rows = [
            (topic.name, *rounded(share))
            for topic, share in zip(estimated.breakdown.topics, figures.topics, strict=True)
        ]
        yield from ["", *table([("topic", "share", "from", "to"), *rows])]
    yield from ["", _footing(design, f"{count(estimated.episodes, 'run')} of {'up to ' * design.has_goal}{steps}")]


def _value_caveats(estimated: EstimatedValue) -> list[str]:
    steps, unfinished = count(estimated.design.steps, "step"), estimated.unfinished
    seen = f"{unfinished:,} of the runs had not" if unfinished else "Every simulated run had"
    open_ended = f"{seen} ended within {steps}. With no discount or horizon, nothing bounds what longer runs add."
    return [*caveats.sentences(estimated.caveats), *[open_ended] * estimated.design.is_open]


def _why_lines(argument: Argument[SampledVerdict]) -> Iterator[str]:
    verdict = argument.verdict
    likeliest = f", its likeliest choice (probability {chance:.3g})" if (chance := _chance(verdict)) < 1 else ""
    yield f"The policy takes {wording_of(argument.breakdown).named_action(verdict.action)}{likeliest}."
    if not verdict.rivals:
        yield "No other action is allowed here."
        return
    runs = sorted({rival.episodes for rival in verdict.rivals})
    yield from ["", *_findings(verdict, argument.breakdown), ""]
    yield "Each action is taken once and the policy followed afterwards, with the same luck."
    yield _footing(verdict.design, f"{runs[0]:,} to " * (len(runs) > 1) + f"{count(runs[-1], 'run')} for each action")


def _chance(verdict: SampledVerdict) -> float:
    return (verdict.choice or {})[verdict.action]


def _why_caveats(verdict: SampledVerdict) -> list[str]:
    open_ended = (
        f"Only the first {count(verdict.design.steps, 'step')} are compared: nothing bounds what longer runs add."
    )
    return [*caveats.sentences(verdict.caveats), *[open_ended] * verdict.design.is_open]


def _findings(compared: SampledVerdict, breakdown: Breakdown) -> Iterator[str]:
    wording = wording_of(breakdown)
    better, unsettled, worse = ([rival for rival in compared.rivals if rival.verdict == sign] for sign in (-1, 0, 1))
    own, steps = wording.action(compared.action), compared.design.steps

    def names(rivals: list[Rival]) -> str:
        return wording.actions([rival.action for rival in rivals], most=4)

    if better:
        best = better[0]._replace(gain=better[0].gain.negated())
        yield f"A better choice is {names([best])}. Against {own}, it {_lead(best)}:"
        yield from _reasons(best, breakdown, steps)
        if better[1:]:
            yield f"Also better than {own}: {names(better[1:])}."
    if worse:
        closest = worse[0]
        if worse[1:]:
            every = len(worse) == len(compared.rivals)
            whom = f"{'all' if every else f'{len(worse):,} of the'} {len(compared.rivals):,} other actions"
            whom = names(worse) if len(worse) < 4 else whom
            yield f"{'Still,' if better else 'Why:'} {own} does better than {whom}."
            yield f"Against {names([closest])}, the closest of those, {own} {_lead(closest)}:"
        else:
            yield f"{'Still,' if better else 'Why:'} against {names(worse)}, {own} {_lead(closest)}:"
        yield from _reasons(closest, breakdown, steps)
    if unsettled:
        first = unsettled[0]
        _, low, high = rounded(first.gain.total)
        gain, reasons = low if low == high else f"between {low} and {high}", _reasons(first, breakdown, steps)
        yield f"These runs do not tell {own} from {names(unsettled)}."
        yield f"Against {names([first])}, {own} gains {gain}{':' if reasons else '.'}"
        yield from reasons


def _lead(rival: Rival) -> str:
    return f"gains {told(rival.gain.total)}" if rival.gain.total.sign > 0 else "is surer of the goal"


def _reasons(rival: Rival, breakdown: Breakdown, steps: int) -> list[str]:
    gain, lines = rival.gain, []
    for sign, verb in ((1, "gains"), (-1, "loses")):
        pairs = zip(gain.topics, breakdown.topics, strict=True)
        found = sorted(((f if sign > 0 else f.negated(), t.name) for f, t in pairs if f.sign == sign), reverse=True)
        lines += [f"  it {verb} {told(figure)} on {name}" for figure, name in found[:_TOLD_TOPICS]]
        if rest := [name for _, name in found[_TOLD_TOPICS:]]:
            lines.append(f"  it also {verb} on {listed(rest, most=4)}")
    if gain.arrival.sign:
        change, direction = (gain.arrival, "more") if gain.arrival.sign > 0 else (gain.arrival.negated(), "less")
        lines.append(f"  it is {direction} likely to reach the goal within {count(steps, 'step')}, by {told(change)}")
    if gain.total.sign > 0 and not any(topic.sign > 0 for topic in gain.topics):
        lines.append("  more runs are needed to tell on which topic it gains")
    return lines


def _setting(design: Design, state: ChosenState | None, wording: Wording) -> Json:
    return {
        "state": None if state is None else wording.names.named(state.values),
        "confidence": design.confidence,
        "seed": design.seed,
        "steps": design.steps,
        "discount": design.timing.discount,
        "horizon": design.timing.horizon,
        "steps_left": design.steps_left,
    }


def data(estimated: EstimatedValue) -> Json:
    wording = wording_of(estimated.breakdown)
    design, whole = estimated.design, estimated.design.endless(estimated.figures)
    return {
        **_setting(design, estimated.state, wording),
        **figure_data(whole.total),
        "interval_of_steps": ends(estimated.figures.total) if design.is_open else None,
        "episodes": estimated.episodes,
        "unfinished": estimated.unfinished,
        "goal_probability": figure_data(whole.arrival) if design.has_goal else None,
        "topics": [
            {"name": topic.name, "components": list(topic.components), **figure_data(share, "share")}
            for topic, share in zip(estimated.breakdown.topics, whole.topics, strict=True)
        ],
        "caveats": _value_caveats(estimated),
    }


def rival_data(rival: Rival, breakdown: Breakdown, design: Design) -> Json:
    topics = zip(breakdown.topics, rival.gain.topics, strict=True)
    return {
        "action": wording_of(breakdown).names.actions[rival.action],
        "verdict": {1: "worse", -1: "better", 0: None}[rival.verdict],
        **figure_data(rival.gain.total, "gain"),
        "episodes": rival.episodes,
        "goal_probability": figure_data(rival.gain.arrival, "gain") if design.has_goal else None,
        "topics": [{"name": topic.name, **figure_data(gain, "gain")} for topic, gain in topics],
    }


def why_data(argument: Argument[SampledVerdict]) -> Json:
    compared, wording = argument.verdict, wording_of(argument.breakdown)

    return {
        **_setting(compared.design, compared.where.state, wording),
        "action": wording.names.actions[compared.action],
        "probability": _chance(compared),
        "rivals": [rival_data(rival, argument.breakdown, compared.design) for rival in compared.rivals],
        "reasons_for": wording.names.actions[argument.leader],
        "reasons": [{"topic": t} for t in argument.weighing.reasons],
        "caveats": _why_caveats(compared),
    }
