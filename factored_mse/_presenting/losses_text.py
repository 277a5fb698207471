"""Where a policy's loss is, as text and JSON."""

from collections.abc import Iterator

from .._explaining.losses import Loss, Losses
from .._model.start import ChosenState
from . import certificate, goal_words
from .certificate import Json
from .condition_text import condition
from .numbers import count, decimals_apart, number, share, significant
from .summary_text import short_state_line
from .wording import Wording

TOLD_LOSSES = 5
_ALL_OF_IT = 0.995


def groups(losses: list[Loss], wording: Wording) -> list[Json]:
    names, total = wording.names, sum(loss.mistakes.loss for loss in losses)
    return [
        {
            "took": names.actions[mistakes.took],
            "better": names.actions[mistakes.better],
            "loss": mistakes.loss,
            "visits": mistakes.visits,
            "when": condition(names, when),
            "when_share": within,
            "example": names.named(mistakes.example),
            "example_steps_left": mistakes.steps_left,
            "text": sentence(Loss(mistakes, when, within), wording, total),
        }
        for mistakes, when, within in losses
    ]


def summary(losses: Losses, wording: Wording) -> Json:
    found = {"policy_value": losses.policy_value, "loss": losses.loss, "losses": groups(losses.groups, wording)}
    return certificate.decision(wording.names, losses.best) | found


def sentence(loss: Loss, wording: Wording, total: float) -> str:
    mistakes, arities = loss.mistakes, wording.names.arities
    anywhere = all(len(values) == arities[x] for box in loss.when for x, values in box.items())
    where = "wherever it goes" if anywhere else "where " + ", or where ".join(map(wording.clause, loss.when))
    where = where if loss.share >= _ALL_OF_IT else f"({share(loss.share)} of it {where})"
    took = wording.subject(mistakes.took)
    if took == wording.names.actions[mistakes.took]:
        took = f"Taking {took}"
    part = f"is {share(mistakes.loss / total)} of the loss"
    better, visits = f"when {wording.action(mistakes.better)} is better", significant(mistakes.visits)
    told = f"{took} {where}, {better}, {part}" if loss.share >= _ALL_OF_IT else f"{took} {better} {part} {where}"
    return f"{told}: {significant(mistakes.loss)}, over {visits} visit{'s' * (visits != '1')}."


def lines(losses: list[Loss], wording: Wording, most: int, *, examples: bool = False) -> Iterator[str]:
    total = sum(loss.mistakes.loss for loss in losses)
    shown = losses if len(losses) <= most + 1 else losses[:most]
    for place, loss in enumerate(shown, 1):
        yield f"  {place}. {sentence(loss, wording, total)}"
        if examples and (loss.when[1:] or len(loss.when[0]) < len(wording.names.variables)):
            state, left = ChosenState(loss.mistakes.example), loss.mistakes.steps_left
            worst = short_state_line(wording.names, state, left, spaced=True, roomy=False).removeprefix("State: ")
            yield f"     Worst at {worst}."
    if rest := losses[len(shown) :]:
        amount = sum(loss.mistakes.loss for loss in rest)
        kinds = count(len(rest), "kind")
        yield f"  The other {kinds} of mistake come to {significant(amount)} ({share(amount / total)})."


def verdict(losses: Losses) -> str:
    if not losses.loss:
        return "Your policy loses nothing from here, as far as this precision shows."
    values = losses.policy_value, losses.best.value if losses.best.start_value is None else losses.best.start_value
    yours, optimal = (goal_words.worth(losses.best, value, decimals_apart(*values)) for value in values)
    return f"Your policy, {yours}, loses {number(losses.loss)} against the optimal one, {optimal}."


def text(losses: Losses, wording: Wording) -> str:
    best, objective = losses.best, losses.best.accuracy.objective
    state = short_state_line(wording.names, best.state, best.steps_left, spaced=True, roomy=True)
    state = "State: drawn from the start" if best.state.one_of_several else state
    aim = [goal_words.objective_line(objective)] * objective.is_about_arriving
    if not losses.groups:
        return "\n".join([state, verdict(losses), *aim])
    discounted = [f"Visits are discounted: one t steps from now counts {objective.discount:.10g}^t times."]
    told = lines(losses.groups, wording, TOLD_LOSSES, examples=True)
    return "\n".join(
        [state, verdict(losses), "", "Where the loss is:", *told, *discounted * (objective.discount < 1), *aim]
    )
