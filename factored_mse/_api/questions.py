"""Puts together the answer to a question about one state, or about all of them."""

from dataclasses import dataclass

from .._errors import InputError
from .._explaining.mse import BoundKind, best_of_length, minimal_proof
from .._model.components import Split
from .._presenting import certificate, proof_text, summary_text
from .._presenting.account import Account
from . import options
from .explanation import Explanation, Report
from .workspace import PhrasesLike, StateLike, Workspace

MAX_STEPS = 10_000


@dataclass(frozen=True)
class Question:
    state: StateLike = None
    steps_left: int | None = None
    bound: BoundKind = "paper"
    split: Split = "costs"
    phrases: PhrasesLike = None
    rival: str | None = None
    max_terms: int | None = None
    steps: int | None = None


def account(workspace: Workspace, question: Question) -> Account:
    """Everything that the explanation says. There must be a step left."""
    wording = workspace.wording(question.split, question.phrases)
    rival = None if question.rival is None else wording.names.action(question.rival)
    chosen, solved, decision = workspace.decide(question.state, question.steps_left)
    if not decision.tied:
        raise InputError("no step is left, so there is no action to explain")
    if rival is not None and rival not in decision.q:
        raise InputError(f"{question.rival} is not allowed at this state: its precondition does not hold")
    proof = minimal_proof(solved.evidence(decision, wording.components), question.bound)
    short = (
        proof
        if question.max_terms is None
        else best_of_length(proof, options.whole(question.max_terms, "max_terms", 1))
    )
    series = None
    if question.steps is not None:
        steps, frequencies = (
            options.limited(question.steps, "steps", 1, MAX_STEPS),
            solved.frequencies(wording.components),
        )
        sides = [a for a in (decision.action, decision.rival if rival is None else rival) if a is not None]
        series = {a: frequencies.step_by_step(decision.state, a, decision.steps_left, steps) for a in sides}
    return Account(chosen, proof, wording, None if short is proof else short, rival, series)


def explanation(workspace: Workspace, question: Question) -> Explanation:
    with workspace.working():
        if workspace.problem.steps_left(question.steps_left) == 0:
            last = decision_report(workspace, question.state, 0)
            return Explanation(str(last), last.to_dict() | certificate.without_decision(question.bound))
        told = account(workspace, question)
        return Explanation(proof_text.text(told), certificate.proof(told), lambda: certificate.details(told))


def decision_report(workspace: Workspace, state: StateLike, steps_left: int | None) -> Report:
    """What `solve` prints at a state."""
    chosen, _, decision = workspace.decide(state, steps_left)
    names = workspace.problem.names
    return Report(summary_text.decided(names, chosen, decision), certificate.decision(names, chosen, decision))


def overview(workspace: Workspace, steps_left: int | None) -> Report:
    """What `solve` prints with no state, when all are solved."""
    values, steps_left = workspace.solved.values, workspace.problem.steps_left(steps_left)
    states, vector, shares = workspace.solved.count, values.vector(steps_left), {}
    if steps_left != 0:
        cells, actions = values.bellman.backup.cells, values.recommended(steps_left)
        shares = {name: cells.diagram(actions == a).mean() for a, name in enumerate(workspace.problem.names.actions)}
    lowest, highest = float(vector.min()), float(vector.max())
    summary = {"states": states, "min_value": lowest, "max_value": highest, "action_shares": shares}
    return Report(
        summary_text.overview(values, lowest, highest, states, shares), summary | certificate.precision(values)
    )
