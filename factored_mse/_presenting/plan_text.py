"""What a fitted plan advises and why, in sentences. A figure from simulated runs is told with its interval."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from .._model.start import Where
from .._questions.account import Point
from .._questions.plan_account import Circumstances, Outlooks, PlanAccount, PlanAdvice, PlanForecast
from .._values.design import Figure
from .._values.simulated import EstimatedValue
from . import caveats, forecast_text, quantity_text, state_text
from .interval_text import chance_told, plainly, told
from .numbers import count, leaf, listed, percents, significant, table
from .wording import wording_of

Rows = list[tuple[str, ...]]
"""The first is the heading."""

_NEXT_VALUES, _HUGE = 2, 100
UNSURE = "The plan is approximate: a better one may exist."


def footing(standing: Circumstances) -> str:
    confidence = f"{leaf(100 * standing.confidence)}%"
    return (
        f"The figures come from fresh simulated runs, with seed {standing.seed}. "
        f"Their intervals hold together with {confidence} confidence."
    )


def no_choice(where: Where) -> str:
    return f"{'No step is left' if where.steps_left == 0 else 'The run has ended'}, so there is no action to choose."


def _not_simulated(actions: int) -> str:
    return f"{count(actions, 'other allowed action')} {'was' if actions == 1 else 'were'} not simulated."


class PlanSentences:
    def __init__(self, advice: PlanAdvice) -> None:
        self.advice, self.standing = advice, advice.standing
        self.wording, self.verdict = wording_of(advice.standing.breakdown), advice.verdict

    def state_line(self) -> str:
        return state_text.heading(self.wording, self.standing.where)

    def advice_line(self) -> str:
        if (action := self.advice.action) is None:
            return no_choice(self.standing.where)
        return f"Advice: {self.wording.named_action(action)}."

    def correction_line(self) -> str | None:
        if self.verdict is None or not self.verdict.better:
            return None
        own = self.wording.named_action(self.verdict.action)
        gain = self.amount(self.verdict.rivals[0].gain.total.negated())
        advice = self.wording.action(self.verdict.better[0])
        return f"The plan itself would begin with {own}. The runs show that beginning with {advice} adds {gain}."

    def earnings_line(self) -> str | None:
        if self.verdict is None:
            return None
        own = "the plan without that change" if self.verdict.better else "the plan"
        plan, idle_action, idle, at_random = self.advice.earnings
        whence = "from a start that is drawn at random" if plan.state is None else "from here"
        verb = "reaches the goal in time with probability" if self.wording.components.is_arrival else "earns"
        others = [f"{self._worth(at_random)} for acting at random"]
        if idle is not None and idle_action is not None:
            others.insert(0, f"{self._worth(idle)} for doing nothing ({self.wording.names.actions[idle_action]})")
        return f"Outlook: {whence}, {own} {verb} {self._worth(plan)}, against {listed(others)}."

    def _worth(self, estimated: EstimatedValue) -> str:
        return self.amount(estimated.figures.total)

    def amount(self, figure: Figure) -> str:
        value, low, high = plainly(figure)
        return self.wording.worth(value) + f" ({low} to {high})" * (low != high)

    def rival_rows(self) -> Rows:
        """What each other action that was simulated gains on the plan's own."""
        if self.verdict is None or not self.verdict.rivals:
            return []
        found = {1: "worse", 0: "not told apart", -1: "better"}
        rows = [
            (self.wording.action(rival.action), found[rival.verdict], *plainly(rival.gain.total.negated()))
            for rival in self.verdict.rivals
        ]
        return [(f"instead of {self.wording.action(self.verdict.action)}", "is", "gain", "from", "to"), *rows]

    def unsettled_lines(self, besides: int | None = None) -> Iterator[str]:
        """Of the rivals other than one that has been told."""
        if (verdict := self.verdict) is None:
            return
        if better := [a for a in verdict.better[1:] if a != besides]:
            own = self.wording.action(verdict.action)
            yield f"Also better than {own}: {self.wording.actions(better, most=4)}. The runs do not rank those."
        if verdict.better:
            return
        own, worse = self.wording.action(verdict.action), [a for a in verdict.beaten if a != besides]
        if worse:
            also = "also " * (besides in verdict.beaten)
            yield f"The runs {also}show it to be ahead of {self.wording.actions(worse, most=4)}."
        if close := [rival for rival in verdict.rivals if not rival.verdict and rival.action != besides]:
            names = self.wording.actions([rival.action for rival in close], "or", most=4)
            most = min((rival.gain.total for rival in close), key=lambda gain: gain.low)
            bound = self.wording.worth(plainly(most.negated())[2])
            if plainly(most)[1] != "0":
                yield f"The runs do not tell {own} from {names}, which could be better by at most {bound}."
            else:
                yield f"Choosing {names} might do as well, but no better."

    def left_out_lines(self, besides: int | None = None) -> list[str]:
        if self.verdict is None:
            return []
        if not self.standing.allowed[1:]:
            return ["It is the only action that is allowed here."]
        if not (rest := len(set(self.standing.allowed) - {*self.verdict.q, besides})):
            return []
        return [_not_simulated(rest)]

    def notes(self) -> list[str]:
        if self.verdict is None:
            return []
        discount, step = self.wording.components.model.timing.discount, self.wording.units.step
        fading = [f"In what is earned, each {step} counts {leaf(discount)} times the one before."] * (discount < 1)
        return [*fading, *self._width_lines(), footing(self.standing), UNSURE]

    def _width_lines(self) -> list[str]:
        plan = self.advice.earnings.plan
        (value, low, high), largest = plan.figures.total, float(np.abs(plan.design.each_step[:, 0]).max())
        if not high - low > abs(value) > 0 or largest < _HUGE * abs(value):
            return []
        return [
            f"The intervals are wide because one {self.wording.units.step} could earn or cost {significant(largest)}. "
            "If that is there to forbid an action, a precondition in its place would narrow them."
        ]


class PlanReasons(PlanSentences):
    def __init__(self, account: PlanAccount) -> None:
        super().__init__(account.advice)
        self.account = account

    @cached_property
    def labels(self) -> list[str]:
        return quantity_text.labels(self.wording, self.standing.breakdown.topics)

    def rival_lines(self) -> list[str]:
        account = self.account
        if account.rival is None:
            return ["That is the advice itself; ask about another action."] * bool(account.asked)
        rival, gain = self.wording.named_action(account.rival), account.gain
        if account.asked > 1:
            rival += f", the best simulated of the {account.asked:,} allowed actions that you asked about"
        elif not account.asked and gain and gain.total.sign and self.verdict and not self.verdict.better:
            rival += ", the closest action that the runs show to be worse" * bool(self.verdict.rivals[1:])
        afterwards = f"Only this {self.wording.units.step}'s choice differs: after either, the plan is followed."
        return [f"Compared with: {rival}.", *[afterwards] * (self.standing.where.steps_left != 1)]

    def gains(self) -> list[str]:
        return [self._told(point) for point in self.account.points if _is_gain(point)]

    def costs(self) -> list[str]:
        found = [self._told(point) for point in self.account.points if not _is_gain(point)]
        is_all_good = self.account.points and all(q.better for point in self.account.points for q in point.quantities)
        return found or ["The runs show no reward or cost on which it does worse."] * bool(is_all_good)

    def _told(self, point: Point) -> str:
        points, action = list(self.account.points), self.advice.action
        assert action is not None
        place = [each.topic for each in points].index(point.topic)
        subject = "It also" if place and _is_gain(points[place - 1]) == _is_gain(point) else "It"
        way = f"{subject if place else self.wording.subject(action)} does {'better' if _is_gain(point) else 'worse'}"
        assert self.account.gain is not None
        gain, label = self.account.gain.topics[point.topic], self.labels[point.topic]
        is_named, is_exact = (
            self.account.parts.topics[point.topic].named,
            any(q.kind == "now" for q in point.quantities),
        )
        whole = f"{way} on {label}, by {self.amount(gain if point.gain > 0 else gain.negated())}"
        if not point.quantities:
            return f"{whole}."
        if not point.gain:
            opening = f"{way} in one respect on {label}"
        else:
            opening = f"{whole}. For one thing" if point.is_mixed else f"{way} on {label}" if is_exact else whole
        clauses = quantity_text.in_turn(
            wording_of(self.account.parts), point, with_stakes=not is_named, is_first=not place
        )
        return f"{opening}: {clauses}"

    def next_step_lines(self) -> list[str]:
        """What the two actions do at once is exact. It is told unless the runs show what a gain consists of."""
        account, action = self.account, self.advice.action
        if account.rival is None or action is None or self.standing.where.steps_left == 1:
            return []
        if any(point.gain > 0 and not point.is_mixed and point.quantities for point in account.points):
            return []
        lines = list[str]()
        for x, ours, theirs in account.next_values[:_NEXT_VALUES]:
            value = int(np.argmax(ours - theirs))
            one, other = percents(ours[value], theirs[value])
            clause = f"the chance that {self.wording.clause({x: (value,)})} is {one}, against {other}"
            lines.append(
                f"Likewise, {clause}."
                if lines
                else f"Right after {self.wording.action(action)}, {clause} after {self.wording.action(account.rival)}."
            )
        return [" ".join(lines)] if lines else []

    def balance(self) -> str | None:
        account, action = self.account, self.advice.action
        if account.gain is None or account.rival is None or action is None:
            return None
        own, rival, gain = self.wording.action(action), self.wording.action(account.rival), account.gain.total
        unit = " in the probability of arriving" * self.wording.components.is_arrival
        if gain.sign:
            (leader, other), lead = (own, rival)[:: gain.sign], gain if gain.sign > 0 else gain.negated()
            return f"In all, {leader} is ahead of {other} by {self.amount(lead)}{unit}."
        _, low, high = plainly(gain)
        if low == high:
            return f"In all, {own} and {rival} do equally well."
        lead_told = f"between {low} and {self.wording.worth(high)}{unit}"
        ranked = "" if self.verdict and self.verdict.better else " It is advised because the plan ranks it first."
        return f"In all, the runs do not tell {own} from {rival}: its lead is {lead_told}.{ranked}"

    def other_rivals(self) -> list[str]:
        if self.account.asked:
            return []
        return [*self.unsettled_lines(self.account.rival), *self.left_out_lines(self.account.rival)]

    def event_rows(self) -> Rows:
        if not (events := self.account.events):
            return []
        rows = [
            (f"{event.name} {self.wording.within(within)}", *(chance_told(c.chance) for c in courses.values()))
            for event, within, courses in events
        ]
        return [("Chance of", *map(self.wording.action, events[0].courses)), *rows]


def _is_gain(point: Point) -> bool:
    return point.gain > 0 if point.gain else point.quantities[0].better


def _joined(*paragraphs: list[str | None] | list[str]) -> str:
    return "\n\n".join(filter(None, ("\n".join(filter(None, lines)) for lines in paragraphs)))


def advice(found: PlanAdvice) -> str:
    said = PlanSentences(found)
    return _joined(
        [said.state_line(), said.advice_line(), said.correction_line(), said.earnings_line()],
        table(said.rival_rows(), left=2),
        [*said.left_out_lines(), *said.notes(), *caveats.lines(found.standing.caveats)],
    )


def why(account: PlanAccount) -> str:
    said = PlanReasons(account)
    return _joined(
        [said.state_line(), said.advice_line(), said.correction_line(), said.earnings_line(), *said.rival_lines()],
        [*said.gains(), *said.next_step_lines(), *said.costs()],
        table(said.event_rows()),
        [said.balance(), *said.other_rivals()],
        [*said.notes(), *caveats.lines(said.standing.caveats)],
    )


def forecast_title(standing: Circumstances, outlooks: Outlooks) -> str:
    return forecast_text.heading(wording_of(standing.breakdown), standing.where, outlooks.event, outlooks.within)


def told_forecast(found: PlanForecast) -> forecast_text.ToldForecast:
    standing, courses, wording = found.standing, found.outlooks.courses, wording_of(found.standing.breakdown)
    state, title = state_text.in_words(wording, standing.where), forecast_title(standing, found.outlooks)
    if not courses:
        return forecast_text.ToldForecast(state, title, [], [no_choice(standing.where)])
    rows: Rows = [("first action", "chance", f"mean {wording.units.steps} until then")]
    for action, (chance, _, until) in courses.items():
        name = wording.action(action) + " (the plan's choice)" * (len(rows) == 1)
        rows.append((name, chance_told(chance), told(until) if until else "-"))
    rest = len(standing.allowed) - len(courses)
    notes = [_not_simulated(rest)] * bool(rest)
    notes += ["Each action is taken once, and the plan is followed afterwards."]
    notes += ["The mean counts only the cases in which it happens.", footing(standing), UNSURE]
    return forecast_text.ToldForecast(state, title, rows, notes)


def forecast(found: PlanForecast) -> str:
    state, title, rows, notes = told_forecast(found)
    return _joined(
        [state_text.line(found.standing.where, state)],
        [f"{title}:", *table(rows)] if rows else [],
        [*notes, *caveats.lines(found.standing.caveats)],
    )
