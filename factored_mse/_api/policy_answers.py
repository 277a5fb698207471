"""Each question about a user's policy, put into words with its caveats."""

import math
from functools import cached_property

from .._errors import LimitError, TimeLimitError
from .._explaining.comparison import compare
from .._explaining.losses import Losses
from .._model.asked_policy import AskedPolicy
from .._model.start import ChosenState
from .._presenting import caveats, certificate, losses_text, own_choice_text, policy_report, summary_text, why_json
from .._presenting.certificate import Json
from .._presenting.extra import needing_plot_extra
from .._presenting.own_choice_text import OwnChoiceText, OwnGoalChoiceText
from .._rewards.components import Split
from .._solving.records import Accuracy, Decision
from .._workspace import questions
from .._workspace.evaluator import Evaluator
from .._workspace.losses import losses_from
from .._workspace.own_choice import own_choice, own_contrast
from .._workspace.problem import PhrasesLike, StateLike
from .._workspace.scope import Facts
from .answers import Answers, reported
from .explanation import Report, Why

_BY_PROBABILITY = "The policy may never arrive from here, so its cost has no value; this answer is about its chances."


class PolicyAnswers:
    """Call these within the evaluator's `working`."""

    def __init__(self, evaluator: Evaluator, notes: tuple[str, ...] = ()) -> None:
        self._evaluator, self._problem, self._facts = evaluator, evaluator.problem, Facts(evaluator.dynamics)
        self._notes = [*notes, *(evaluator.policy.caveats if isinstance(evaluator.policy, AskedPolicy) else ())]

    def at(self, state: StateLike) -> "PolicyAnswers":
        """These, or where cost has no value, those for the probability of arriving."""
        if not self._problem.objective.is_goal:
            return self
        return self if self._evaluator.value(state, None)[0] > -math.inf else self._by_probability

    def why(self, state: StateLike, steps_left: int | None, rival: str | None, phrases: PhrasesLike) -> Why:
        chosen, steps_left, names = (
            self._problem.state(state),
            self._problem.objective.steps_left(steps_left),
            self._problem.names,
        )
        if last := self._at_the_end(chosen, steps_left):
            data: Json = why_json.without_decision(names, last) | {"policy": {}, "better": None, "reasons_for": None}
            return reported(Why, summary_text.no_decision(names, last), data, self._caveats(last.accuracy))
        told = self._told(chosen, steps_left, rival, phrases)
        data, decision, wording = own_choice_text.data(told), told.own.decision, told.wording
        if rival is not None and (asked := names.action(rival)) in decision.q:
            evaluated = self._evaluator.at(chosen.values, steps_left, any_action=True)
            data |= certificate.against_rival(own_contrast(evaluated, decision, wording, asked), wording)
        elif rival is not None:
            data |= certificate.against_risk(told.why.risks[0], wording, decision)
        return reported(Why, told.text(), data, self._caveats(decision.accuracy))

    def losses(self, state: StateLike, steps_left: int | None, phrases: PhrasesLike) -> Report:
        found, wording = self._losses(state, steps_left), self._evaluator.wordings.get("costs", phrases)
        text, data = losses_text.text(found, wording), losses_text.summary(found, wording)
        return reported(Report, text, data, self._optimal_caveats(found.best))

    def compared(self, state: StateLike, steps_left: int | None, split: Split, phrases: PhrasesLike) -> Report:
        workspace = self._evaluator.workspace
        wording = workspace.wordings.get(split, phrases)
        evidence = questions.evidence_at(workspace, state, steps_left, wording.components)
        place, warnings = (
            (evidence.decision.state.values, evidence.decision.steps_left),
            self._optimal_caveats(evidence.decision),
        )
        own = self._evaluator.wordings.get(split).components
        compared = compare(evidence, self._evaluator.at(*place).outcome(*place, own))
        try:
            losses = self.at(state or {})._losses(state or {}, steps_left).groups if compared.loss else []
        except TimeLimitError:
            raise
        except LimitError as error:
            losses, warnings = [], [*warnings, f"Where the loss is could not be found: {error}."]
        summary = policy_report.summary(compared, wording) | {"losses": losses_text.groups(losses, wording)}
        details = workspace.working()(lambda: policy_report.details(compared, wording))
        return reported(Report, policy_report.text(compared, wording, losses), summary, warnings, details)

    def page(self, state: StateLike, steps_left: int | None, phrases: PhrasesLike) -> str:
        with needing_plot_extra("an HTML report"):
            from .._presenting.page import without_decision
            from .._presenting.policy_page import written
        chosen, steps_left = self._problem.state(state), self._problem.objective.steps_left(steps_left)
        if last := self._at_the_end(chosen, steps_left):
            return without_decision(self._problem.names, last, self._caveats(last.accuracy))
        losses = self._losses(state, steps_left)
        return written(self._told(chosen, steps_left, None, phrases), losses, self._optimal_caveats(losses.best))

    def _told(
        self, chosen: ChosenState, steps_left: int | None, rival: str | None, phrases: PhrasesLike
    ) -> OwnChoiceText:
        wording = self._evaluator.wordings.get("costs", phrases)
        asked = None if rival is None else wording.names.action(rival)
        own = own_choice(self._evaluator, self._facts, chosen, steps_left, wording, asked)
        kind = OwnGoalChoiceText if self._problem.objective.is_about_arriving else OwnChoiceText
        return kind(own, wording, len(caveats.with_caveats("", self._caveats(own.decision.accuracy)).split()))

    def _losses(self, state: StateLike, steps_left: int | None) -> Losses:
        evaluator, dynamics = self._evaluator, self._evaluator.dynamics
        region, best = evaluator.workspace.decide_fully(state, steps_left)
        loss, value = evaluator.loss(state, steps_left := best.steps_left), evaluator.value(state, steps_left)[0]
        if not loss:
            return Losses(best, value, loss, [])
        if self._problem.is_random(state):
            evaluated, region = evaluator.at_start(steps_left), evaluator.workspace.from_start(steps_left)
            start = dynamics.start_distribution()
        else:
            evaluated, start = evaluator.at(best.state.values, steps_left), dynamics.only(best.state.values)
        return Losses(best, value, loss, losses_from(evaluated.policy, region, start, steps_left))

    def _at_the_end(self, chosen: ChosenState, steps_left: int | None) -> Decision | None:
        evaluator, state = self._evaluator, chosen.values
        if steps_left != 0 and not (self._problem.objective.ends and evaluator.dynamics.dead_ends.at(state)):
            return None
        return evaluator.with_start_value(evaluator.at(state, steps_left).at_the_end(chosen, steps_left))

    def _caveats(self, accuracy: Accuracy) -> list[str]:
        return [*caveats.of_values(self._problem.model, accuracy), *self._free_dead_ends, *self._notes]

    @cached_property
    def _free_dead_ends(self) -> list[str]:
        free = caveats.dead_ends_are_free(self._problem.model) and self._evaluator.dynamics.may_get_stuck()
        return [caveats.FREE_DEAD_ENDS] * free

    def _optimal_caveats(self, best: Decision) -> list[str]:
        return [*self._optimal.caveats_at(best), *self._notes]

    @cached_property
    def _optimal(self) -> Answers:
        return Answers(self._evaluator.workspace)

    @cached_property
    def _by_probability(self) -> "PolicyAnswers":
        return PolicyAnswers(self._evaluator.by_probability, (_BY_PROBABILITY,))
