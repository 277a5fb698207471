"""Each question's result, put into words with its caveats, and wrapped as its public class."""

from collections.abc import Callable
from functools import cached_property
from typing import TypeVar

from .._explaining.contrast import why_not
from .._explaining.proof import BoundKind
from .._model.names import State
from .._presenting import caveats, certificate, proof_text, summary_text, survey_text, why_json, why_text
from .._presenting.certificate import Json
from .._presenting.extra import needing_plot_extra
from .._presenting.goal_words import risk_json
from .._presenting.why_goal_text import WhyGoalText
from .._presenting.wording import Wording
from .._rewards.components import Split
from .._solving.records import Accuracy, Decision
from .._workspace import questions
from .._workspace.problem import PhrasesLike, StateLike
from .._workspace.risks import risks_at
from .._workspace.scope import Scope
from .._workspace.workspace import Workspace
from .explanation import Explanation, Report, Why
from .survey import Survey

_CHARTED_STEPS = 20

Kind = TypeVar("Kind", bound=Report)


def reported(
    kind: type[Kind], text: str, summary: Json, warnings: list[str], details: Callable[[], Json] | None = None
) -> Kind:
    return kind(caveats.with_caveats(text, warnings), summary | {"caveats": warnings}, details)


class Answers:
    """Call these within the workspace's `working`."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._scope, self._model = workspace, Scope(workspace), workspace.problem.model

    def at(self, state: StateLike) -> "Answers":
        """These, or where the objective changes at the state, those for the other."""
        return self if self._workspace.answering(state) is self._workspace else self._by_probability

    @cached_property
    def _by_probability(self) -> "Answers":
        return Answers(self._workspace.by_probability)

    def wording(self, split: Split, phrases: PhrasesLike) -> Wording:
        return self._workspace.wordings.get(split, phrases)

    def caveats(self, accuracy: Accuracy, state: State | None = None) -> list[str]:
        found = caveats.of_values(self._model, accuracy)
        found += [caveats.FREE_DEAD_ENDS] * self._has_free_dead_ends
        if state is not None and (facts := self._scope.facts_out_of_reach(state)) is not None:
            found.append(
                caveats.out_of_reach(
                    self._model, state, facts, in_time=bool(self._workspace.layers(self._workspace.dynamics.start))
                )
            )
        return found

    @cached_property
    def _has_free_dead_ends(self) -> bool:
        return caveats.dead_ends_are_free(self._model) and self._workspace.dynamics.may_get_stuck()

    def caveats_at(self, decision: Decision) -> list[str]:
        return self.caveats(decision.accuracy, decision.state.values)

    def decision(self, state: StateLike, steps_left: int | None) -> Report:
        names, (_, decided) = self._model.names, self._workspace.decide_fully(state, steps_left)
        return reported(
            Report, summary_text.decided(names, decided), certificate.decision(names, decided), self.caveats_at(decided)
        )

    def overview(self, steps_left: int | None) -> Report:
        names, home = self._model.names, self._workspace.home
        solved = home.values.overview(home.count, self._model.objective.steps_left(steps_left))
        return reported(
            Report,
            summary_text.overview(names, solved),
            certificate.overview(names, solved),
            self.caveats(home.accuracy),
        )

    def why(
        self, wording: Wording, state: StateLike, steps_left: int | None, *, rival: str | None, tipping: bool
    ) -> Why:
        asked = None if rival is None else wording.names.action(rival)
        if last := self._at_the_end(state, steps_left):
            text, data = summary_text.no_decision(wording.names, last), why_json.without_decision(wording.names, last)
            return reported(Why, text, data | ({"tipping": []} if tipping else {}), self.caveats_at(last))
        told, warnings = self._told(wording, state, steps_left, asked, tipping=tipping)
        return reported(Why, told.text(), why_json.why(told), warnings)

    def _told(
        self, wording: Wording, state: StateLike, steps_left: int | None, asked: int | None, *, tipping: bool = False
    ) -> tuple[why_text.WhyText, list[str]]:
        """`why` in words, and its caveats."""
        why = questions.why(self._workspace, self._scope, state, steps_left, wording, asked=asked, tipping=tipping)
        warnings = self.caveats_at(why.decision)
        kind = WhyGoalText if why.decision.accuracy.objective.is_about_arriving else why_text.WhyText
        return kind(why, wording, reserved=len(caveats.with_caveats("", warnings).split())), warnings

    def explanation(
        self,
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
        if last := self._at_the_end(state, steps_left):
            data = certificate.decision(wording.names, last) | certificate.without_decision(bound)
            return reported(Explanation, summary_text.no_decision(wording.names, last), data, self.caveats_at(last))
        asked = None if rival is None else wording.names.action(rival)
        evidence = questions.evidence_at(self._workspace, state, steps_left, wording.components, asked)
        proof = questions.proof_of(evidence, bound, max_terms)
        series = questions.step_by_step(self._workspace, evidence, asked, steps)
        decided = evidence.decision
        answer = None if asked is None or asked in decided.risky else why_not(evidence, asked)
        risks = [] if asked is None else risks_at(self._workspace, self._scope, decided, asked)

        @self._workspace.working()
        def details() -> Json:
            followed = certificate.step_by_step(series, (answer and answer.scenarios) or proof.scenarios, wording)
            compared = certificate.against_rival(answer, wording) if answer else {}
            if risks:
                compared = compared or certificate.against_risk(risks[0], wording, decided)
                compared["contrast"]["risk"] = risk_json(risks[0], wording, decided)
            return certificate.proof_details(proof, wording) | compared | followed

        if asked is not None:
            text = proof_text.why_not_text(answer, risks, proof, wording, series)
        else:
            text = proof_text.proof_text(proof, wording, series)
        return reported(
            Explanation, text, certificate.proof(proof, wording), self.caveats_at(evidence.decision), details
        )

    def page(
        self,
        wording: Wording,
        why_wording: Wording,
        state: StateLike,
        steps_left: int | None,
        *,
        bound: BoundKind,
        max_terms: int | None,
        steps: int | None,
        rival: str | None,
        tipping: bool,
    ) -> str:
        """`wording` is for the proof, which may split the rewards in another way than `why` does."""
        with needing_plot_extra("an HTML report"):
            from .._presenting.page import without_decision, written
        if last := self._at_the_end(state, steps_left):
            return without_decision(wording.names, last, self.caveats_at(last))
        asked = None if rival is None else wording.names.action(rival)
        evidence = questions.evidence_at(self._workspace, state, steps_left, wording.components, asked)
        series = questions.step_by_step(self._workspace, evidence, asked, _CHARTED_STEPS if steps is None else steps)
        told, warnings = self._told(
            why_wording, state, steps_left, None if asked == evidence.decision.action else asked, tipping=tipping
        )
        return written(told, warnings, questions.proof_of(evidence, bound, max_terms), wording, series)

    def survey(
        self, bound: BoundKind, split: Split, steps_left: int | None, all_states: bool, most: int, seed: int
    ) -> Survey:
        findings = questions.survey(self._workspace, self._scope, bound, split, steps_left, all_states, most, seed)
        summary, names = survey_text.summary(findings), self._model.names
        text = survey_text.text(summary, findings.accuracy)
        return reported(
            Survey, text, summary, self.caveats(findings.accuracy), lambda: survey_text.points(findings, names)
        )

    def _at_the_end(self, state: StateLike, steps_left: int | None) -> Decision | None:
        """The state's value, if no step is left or the run has ended."""
        workspace, objective = self._workspace, self._model.objective
        ended = objective.ends and workspace.dynamics.dead_ends.at(workspace.problem.state(state).values)
        return workspace.decide_fully(state, steps_left)[1] if ended or objective.steps_left(steps_left) == 0 else None
