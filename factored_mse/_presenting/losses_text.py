"""Where a policy's loss is, as text and JSON."""

from collections.abc import Iterator

from .._model.start import Where
from .._questions.losses import Losses
from .._questions.mistakes import Loss
from . import caveats, state_text
from .advice_json import Json, advice, finite
from .advice_text import voice_at
from .condition_text import condition
from .numbers import count, decimals_apart, number, share, significant
from .wording import Wording, wording_of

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


def data(losses: Losses) -> Json:
    found = {"policy_value": finite(losses.policy_value), "loss": finite(losses.loss)}
    return advice(losses.best) | found | {"losses": groups(losses.groups, wording_of(losses.breakdown))}


def sentence(loss: Loss, wording: Wording, total: float) -> str:
    mistakes, arities = loss.mistakes, wording.names.arities
    anywhere = all(len(values) == arities[x] for box in loss.when for x, values in box.items())
    where = "wherever it goes" if anywhere else "where " + ", or where ".join(map(wording.clause, loss.when))
    where = where if loss.share >= _ALL_OF_IT else f"({share(loss.share)} of it {where})"
    took = wording.taking(mistakes.took)
    part = f"is {share(mistakes.loss / total)} of the loss"
    better, visits = f"when {wording.action(mistakes.better)} is better", significant(mistakes.visits)
    told = f"{took} {where}, {better}, {part}" if loss.share >= _ALL_OF_IT else f"{took} {better} {part} {where}"
    return f"{told}: {wording.worth(significant(mistakes.loss))}, over {visits} visit{'s' * (visits != '1')}."


def lines(losses: list[Loss], wording: Wording, most: int, *, examples: bool = False) -> Iterator[str]:
    total = sum(loss.mistakes.loss for loss in losses)
    shown = losses if len(losses) <= most + 1 else losses[:most]
    for place, loss in enumerate(shown, 1):
        yield f"  {place}. {sentence(loss, wording, total)}"
        if examples and (loss.when[1:] or len(loss.when[0]) < len(wording.names.variables)):
            worst = state_text.in_words(wording, Where.at(loss.mistakes.example, loss.mistakes.steps_left), 4)
            yield f"     Worst where {worst}."
    if rest := losses[len(shown) :]:
        amount = sum(loss.mistakes.loss for loss in rest)
        kinds = count(len(rest), "kind")
        yield f"  The other {kinds} of mistake come to {significant(amount)} ({share(amount / total)})."


def verdict(losses: Losses) -> str:
    if not losses.loss:
        return f"Your policy {voice_at(losses.best).no_loss} from here, as far as this precision shows."
    values, wording = (losses.policy_value, losses.optimal_value), wording_of(losses.breakdown)
    voice = voice_at(losses.best, wording.units)
    yours, optimal = (voice.worth(value, decimals_apart(*values)) for value in values)
    return f"Your policy, {yours}, loses {wording.worth(number(losses.loss))} against the optimal one, {optimal}."


def text(losses: Losses) -> str:
    best, wording, discount = losses.best, wording_of(losses.breakdown), losses.best.problem.model.timing.discount
    state = "drawn from the start" if best.where.state.one_of_several else state_text.in_words(wording, best.where)
    told = [f"State: {state}", verdict(losses)]
    if losses.groups:
        told += ["", "Where the loss is:", *lines(losses.groups, wording, TOLD_LOSSES, examples=True)]
        told += [f"Visits are discounted: one t {wording.units.steps} from now counts {discount:.10g}^t times."] * (
            discount < 1
        )
    return "\n".join([*told, *voice_at(best).objective_lines(), *caveats.lines(best.caveats)])
