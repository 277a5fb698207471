"""Each question's result, put into words and wrapped as its public class."""

from .._explaining.contrast import why_not
from .._explaining.proof import BoundKind
from .._presenting import certificate, proof_text, summary_text
from .._presenting.certificate import Json
from .._presenting.extra import needing_plot_extra
from .._presenting.wording import Wording
from .._workspace import questions
from .._workspace.problem import StateLike
from .._workspace.workspace import Workspace
from .explanation import Explanation, Report

_CHARTED_STEPS = 20


def decision(workspace: Workspace, state: StateLike, steps_left: int | None) -> Report:
    names, (_, decided) = workspace.problem.names, workspace.decide(state, steps_left)
    return Report(summary_text.decided(names, decided), certificate.decision(names, decided))


def overview(workspace: Workspace, steps_left: int | None) -> Report:
    names, home = workspace.problem.names, workspace.home
    solved = home.values.overview(home.count, workspace.problem.objective.steps_left(steps_left))
    return Report(summary_text.overview(names, solved), certificate.overview(names, solved))


def explanation(
    workspace: Workspace,
    wording: Wording,
    state: StateLike,
    steps_left: int | None,
    *,
    bound: BoundKind,
    max_terms: int | None,
    steps: int | None,
    rival: str | None,
) -> Explanation:
    """The proof. With a rival, the text is the contrast instead, and the certificate has both."""
    if workspace.problem.objective.steps_left(steps_left) == 0:
        last = decision(workspace, state, 0)
        return Explanation(str(last), last.to_dict() | certificate.without_decision(bound))
    asked = None if rival is None else wording.names.action(rival)
    evidence = questions.evidence_at(workspace, state, steps_left, wording.components, asked)
    proof, series = (
        questions.proof_of(evidence, bound, max_terms),
        questions.step_by_step(workspace, evidence, asked, steps),
    )
    answer = None if asked is None else why_not(evidence, asked)

    def details() -> Json:
        followed = (answer and answer.scenarios) or proof.scenarios
        compared = certificate.against_rival(answer, wording) if answer else {}
        return (
            certificate.proof_details(proof, wording) | compared | certificate.step_by_step(series, followed, wording)
        )

    text = (
        proof_text.why_not_text(answer, proof, wording, series)
        if answer
        else proof_text.proof_text(proof, wording, series)
    )
    return Explanation(text, certificate.proof(proof, wording), details)


def page(
    workspace: Workspace,
    wording: Wording,
    state: StateLike,
    steps_left: int | None,
    *,
    bound: BoundKind,
    max_terms: int | None,
    steps: int | None,
    rival: str | None,
) -> str:
    with needing_plot_extra("an HTML report"):
        from .._presenting.page import without_decision, written
    if workspace.problem.objective.steps_left(steps_left) == 0:
        return without_decision(wording.names, workspace.decide(state, 0)[1])
    asked = None if rival is None else wording.names.action(rival)
    evidence = questions.evidence_at(workspace, state, steps_left, wording.components, asked)
    series = questions.step_by_step(workspace, evidence, asked, _CHARTED_STEPS if steps is None else steps)
    return written(questions.proof_of(evidence, bound, max_terms), wording, series, asked)
