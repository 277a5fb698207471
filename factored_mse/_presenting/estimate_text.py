"""An estimate and its comparison of actions, as text and as JSON. A difference is told only if it is established."""

import math
from collections.abc import Iterator

from .._explaining.estimate import Compared, Design, Estimated, Figure, Rival
from .._model.start import ChosenState
from .certificate import Json
from .numbers import count, leaf, listed, table
from .summary_text import short_state_line
from .wording import Wording

_TOLD_TOPICS = 3


def _rounded(figure: Figure) -> tuple[str, str, str]:
    """To the digits that the interval warrants, with its ends rounded outwards. Mere rounding noise is not shown."""
    value, low, high = figure
    size = max(abs(low), abs(high))
    if high - low <= 1e-8 * size or size < 1e-9:
        return (f"{round(value, 9) + 0.0:.8g}",) * 3
    decimals = 1 - math.floor(math.log10(high - low))
    if figure.sign:  # an end must not be rounded to 0
        decimals = max(decimals, min(-math.floor(math.log10(min(abs(low), abs(high)))), decimals + 3))
    unit = 10.0**-decimals
    ends = round(value / unit), math.floor(low / unit + 1e-6), math.ceil(high / unit - 1e-6)
    texts = (f"{end * unit:,.{max(decimals, 0)}f}" if size < 1e12 else f"{end * unit:.8g}" for end in ends)
    return next(texts), next(texts), next(texts)


def _told(figure: Figure) -> str:
    value, low, high = _rounded(figure)
    return value if low == high else f"{value} ({low} to {high})"


def _state_line(wording: Wording, state: ChosenState | None, steps_left: int | None) -> str:
    if state is None:
        return "State: drawn from the start" + ("" if steps_left is None else f"; {count(steps_left, 'step')} left")
    return short_state_line(wording.names, state, steps_left, spaced=True, roomy=True)


def _footing(design: Design, runs: str) -> Iterator[str]:
    confidence = f"{leaf(100 * design.confidence)}%"
    yield f"Simulated: {runs}, seed {design.seed}. The intervals hold together with {confidence} confidence."
    if design.objective.discount < 1:
        yield f"Later steps count less: {leaf(design.objective.discount)} times for each step."


def text(estimated: Estimated, wording: Wording) -> str:
    design, figures = estimated.design, estimated.figures
    steps = count(design.steps, "step")
    lines = [
        _state_line(wording, estimated.state, design.steps_left),
        f"Estimated value{f' of the first {steps}' * design.is_open}: {_told(figures.total)}",
    ]
    if design.has_goal:
        lines.append(f"Probability of reaching the goal within {steps}: {_told(figures.arrival)}")
    if figures.topics[1:]:
        rows = [(topic.name, *_rounded(share)) for topic, share in zip(wording.topics, figures.topics, strict=True)]
        lines += ["", *table([("topic", "share", "from", "to"), *rows])]
    runs = f"{count(estimated.episodes, 'run')} of {'up to ' * design.objective.ends}{steps}"
    return "\n".join([*lines, "", *_footing(design, runs)])


def caveats(estimated: Estimated) -> list[str]:
    if not (design := estimated.design).is_open:
        return []
    steps, unfinished = count(design.steps, "step"), estimated.unfinished
    seen = f"{unfinished:,} of the runs had not" if unfinished else "Every simulated run had"
    return [f"{seen} ended within {steps}. With no discount or horizon, nothing bounds what longer runs add."]


def why_text(compared: Compared, wording: Wording) -> str:
    design, chance = compared.design, compared.probability
    likeliest = f", its likeliest choice (probability {chance:.3g})" * (chance < 1)
    lines = [
        _state_line(wording, compared.state, design.steps_left),
        f"The policy takes {wording.named_action(compared.action)}{likeliest}.",
    ]
    if not compared.rivals:
        return "\n".join([*lines, "No other action is allowed here."])
    runs = sorted({rival.episodes for rival in compared.rivals})
    amount = f"{runs[0]:,} to " * (len(runs) > 1) + f"{count(runs[-1], 'run')} for each action"
    method = "Each action is taken once and the policy followed afterwards, with the same luck."
    return "\n".join([*lines, "", *_findings(compared, wording), "", method, *_footing(design, amount)])


def why_caveats(compared: Compared) -> list[str]:
    steps = count(compared.design.steps, "step")
    return [f"Only the first {steps} are compared: nothing bounds what longer runs add."] * compared.design.is_open


def _findings(compared: Compared, wording: Wording) -> Iterator[str]:
    better, unsettled, worse = map(compared.with_verdict, (-1, 0, 1))
    own, steps = wording.action(compared.action), compared.design.steps

    def names(rivals: list[Rival]) -> str:
        return wording.actions([rival.action for rival in rivals], most=4)

    if better:
        best = better[0]._replace(gain=better[0].gain.negated())
        yield f"A better choice is {names([best])}. Against {own}, it {_lead(best)}:"
        yield from _reasons(best, wording, steps)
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
        yield from _reasons(closest, wording, steps)
    if unsettled:
        first = unsettled[0]
        _, low, high = _rounded(first.gain.total)
        gain, reasons = low if low == high else f"between {low} and {high}", _reasons(first, wording, steps)
        yield f"These runs do not tell {own} from {names(unsettled)}."
        yield f"Against {names([first])}, {own} gains {gain}{':' if reasons else '.'}"
        yield from reasons


def _lead(rival: Rival) -> str:
    return f"gains {_told(rival.gain.total)}" if rival.gain.total.sign > 0 else "is surer of the goal"


def _reasons(rival: Rival, wording: Wording, steps: int) -> list[str]:
    gain, lines = rival.gain, []
    for sign, verb in ((1, "gains"), (-1, "loses")):
        pairs = zip(gain.topics, wording.topics, strict=True)
        found = sorted(((f if sign > 0 else f.negated(), t.name) for f, t in pairs if f.sign == sign), reverse=True)
        lines += [f"  it {verb} {_told(figure)} on {name}" for figure, name in found[:_TOLD_TOPICS]]
        if rest := [name for _, name in found[_TOLD_TOPICS:]]:
            lines.append(f"  it also {verb} on {listed(rest, most=4)}")
    if gain.arrival.sign:
        change, direction = (gain.arrival, "more") if gain.arrival.sign > 0 else (gain.arrival.negated(), "less")
        lines.append(f"  it is {direction} likely to reach the goal within {count(steps, 'step')}, by {_told(change)}")
    if gain.total.sign > 0 and not any(topic.sign > 0 for topic in gain.topics):
        lines.append("  more runs are needed to tell on which topic it gains")
    return lines


def _interval(figure: Figure) -> list[float | None]:
    return [end if math.isfinite(end) else None for end in (figure.low, figure.high)]


def _figure(figure: Figure, key: str = "value") -> Json:
    return {key: figure.value, "interval": _interval(figure)}


def _setting(design: Design, state: ChosenState | None, wording: Wording) -> Json:
    return {
        "state": None if state is None else wording.names.named(state.values),
        "confidence": design.confidence,
        "seed": design.seed,
        "steps": design.steps,
        "discount": design.objective.discount,
        "horizon": design.objective.horizon,
        "steps_left": design.steps_left,
    }


def data(estimated: Estimated, wording: Wording) -> Json:
    design, whole = estimated.design, estimated.design.endless(estimated.figures)
    return {
        **_setting(design, estimated.state, wording),
        **_figure(whole.total),
        "interval_of_steps": _interval(estimated.figures.total) if design.is_open else None,
        "episodes": estimated.episodes,
        "unfinished": estimated.unfinished,
        "goal_probability": _figure(whole.arrival) if design.has_goal else None,
        "topics": [
            {"name": topic.name, "components": list(topic.components), **_figure(share, "share")}
            for topic, share in zip(wording.topics, whole.topics, strict=True)
        ],
    }


def why_data(compared: Compared, wording: Wording) -> Json:
    def about(rival: Rival) -> Json:
        topics = zip(wording.topics, rival.gain.topics, strict=True)
        return {
            "action": wording.names.actions[rival.action],
            "verdict": {1: "worse", -1: "better", 0: None}[rival.verdict],
            **_figure(rival.gain.total, "gain"),
            "episodes": rival.episodes,
            "goal_probability": _figure(rival.gain.arrival, "gain") if compared.design.has_goal else None,
            "topics": [{"name": topic.name, **_figure(gain, "gain")} for topic, gain in topics],
        }

    return {
        **_setting(compared.design, compared.state, wording),
        "action": wording.names.actions[compared.action],
        "probability": compared.probability,
        "rivals": list(map(about, compared.rivals)),
    }
