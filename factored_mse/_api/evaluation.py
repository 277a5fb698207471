"""A user's policy, evaluated: by itself, and beside the optimal one."""

from collections.abc import Sequence
from typing import Any

from .._errors import InputError
from .._formats.files import PathLike, write_text
from .._limits import watching
from .._model.start import Where
from .._objectives import with_objective
from .._policies.tables import TablePolicy
from .._presenting import comparison_text, losses_text, policy_html, proof_json
from .._presenting.numbers import count, number
from .._questions.comparison import compare
from .._questions.explanation import explain
from .._questions.loss_bound import loss_bound
from .._questions.losses import loss, losses
from .._questions.why import why
from .._rewards.components import Split
from .._solving.settings import Settings
from .._values import optimum, policy_values
from .._values.policy_values import PolicyValues, ValuesBesideOptimum
from .._values.problem import PhrasesLike, StateLike
from .answers import Answers, Rival, no_choice
from .diagram import Diagram
from .explanation import Report, Why
from .mdp import MDP, require_mdp
from .policies import form_of


def evaluate(
    mdp: MDP,
    policy: Any,
    *,
    start: StateLike = None,
    objective: str | None = None,
    dead_end_cost: float | None = None,
    max_memory: int | str | None = None,
    time_limit: float | None = None,
    threads: int | None = None,
) -> "Evaluation":
    """Evaluate a policy exactly, on the states that it reaches.

    The model is solved only for a question about the loss, or where it takes a solve to choose the objective.
    The options `start`, `objective`, `dead_end_cost`, `max_memory`, `time_limit` and `threads` are those of `solve`.

    Args:
        mdp: The model.
        policy: An action's name; or rules, which map conditions to actions or to {action: probability}, where the first
            that is met decides and "otherwise" is met by all; or a policy diagram; or an array with an action, or a row
            of probabilities, for each state; or a function of the state, and of `steps_left` if it takes that; or one
            from `batched` or `greedy`; or a `Plan`; or a pyRDDLGym agent.

    >>> round(fm.evaluate(fm.load("example:ford"), "wade").value(), 2)
    58.92
    """
    require_mdp(mdp, "evaluate")
    settings, form = with_objective(Settings(), mdp._model, objective, dead_end_cost), form_of(mdp, policy)
    with watching(max_memory, time_limit, threads=threads):
        return Evaluation(policy_values.evaluate(mdp._starting_at(start)._problem, form, settings, time_limit), form)


def beside(solved: optimum.Optimum, policy: Any) -> "Evaluation":
    form = form_of(MDP(solved.problem), policy)
    return Evaluation(policy_values.beside(solved, form), form)


class Evaluation(Answers[PolicyValues]):
    """A policy's own values, and its loss against the optimal ones. Get one from `evaluate` or `Solution.evaluate`."""

    def __init__(self, values: PolicyValues, form: Any) -> None:
        super().__init__(values.problem)
        self._values = values
        self._form = values.policy.listing if isinstance(values.policy, TablePolicy) else form
        self._error_bound = values.error_bound

    @property
    def error_bound(self) -> float:
        """Every value is within this of the true one. From `Solution.evaluate`, so is every loss."""
        return self._error_bound

    def value(self, state: StateLike = None, *, steps_left: int | None = None) -> float:
        """What the policy earns. It is -inf where cost is the objective and the policy may never arrive.

        Args:
            state: With none, the result is the mean over the start distribution.
            steps_left: With a horizon; by default all of it.
        """
        with self._values.working():
            return self._values.value(self._problem.where(state, steps_left))

    def why(
        self,
        state: StateLike = None,
        *,
        steps_left: int | None = None,
        rival: Rival = None,
        phrases: PhrasesLike = None,
    ) -> Why:
        """Why the policy chooses as it does, by its own Q; or why another action does better.

        `state`, `steps_left`, `rival` and `phrases` are as for `Solution.why`.
        """
        with self._values.working():
            values, decision, rivals = self._decide(state, steps_left, rival, may_pick=True)
            asked = decision.best_of(rivals)
            if not decision.tied:
                return no_choice(decision)
            breakdown = values.problem.breakdown("costs", phrases)
            contrast = (
                {} if asked is None else proof_json.against_rival(explain(values, decision, breakdown, rival=asked))
            )
            return self._why(why(values, decision, breakdown, rivals), **contrast)

    def why_not(
        self,
        action: str | Sequence[str],
        state: StateLike = None,
        *,
        steps_left: int | None = None,
        phrases: PhrasesLike = None,
    ) -> Why:
        """`why`, with `action` as the rival, and the same `state`, `steps_left` and `phrases`."""
        self._problem.names.actions_like(action)
        return self.why(state, steps_left=steps_left, rival=action, phrases=phrases)

    def loss(self, state: StateLike = None, *, steps_left: int | None = None) -> float:
        """The optimal value less the policy's, or 0 within their errors. The arguments are as for `value`."""
        with self._values.working():
            return loss(self._values, self._values.optimum, self._problem.where(state, steps_left))

    def losses(self, state: StateLike = None, *, steps_left: int | None = None, phrases: PhrasesLike = None) -> Report:
        """The loss from `state` with `steps_left`, by the action taken and the better one, worded by `phrases`."""
        with self._values.working():
            values = self._values.at(where := self._problem.where(state, steps_left))
            found = losses(values, values.optimum, where, values.problem.breakdown("costs", phrases))
            return Report(losses_text.text(found), losses_text.data(found))

    def loss_bound(self, state: StateLike = None, *, steps_left: int | None = None) -> float:
        """For a policy from `greedy`: the most that it can lose from `state` with `steps_left`, with no solve.

        The learned function is asked about every state that any actions can lead to.
        """
        with self._values.working():
            return loss_bound(self._values, self._problem.where(state, steps_left))

    def value_diagram(self, *, steps_left: int | None = None) -> Diagram:
        """The policy's V at every state that was evaluated, with `steps_left`."""
        values, steps_left = self._values, self._problem.model.timing.steps_left(steps_left)
        with values.working():
            valued = values.covered(steps_left) * values.home.valued(steps_left)
            return Diagram(self._acting, values.dynamics.manager, values.home.value_diagram(steps_left), valued)

    def explain(
        self,
        state: StateLike = None,
        *,
        steps_left: int | None = None,
        split: Split = "costs",
        phrases: PhrasesLike = None,
    ) -> Report:
        """The policy's frequencies beside the optimal one's, and what it loses and where.

        `state`, `steps_left`, `split` and `phrases` are as for `Solution.explain`.
        """
        with self._values.working():
            where, solved = self._problem.where(state, steps_left), self._values.optimum
            if not solved.rank(where).tied:
                cause = "no step is left" if where.steps_left == 0 else "the run has ended in this state"
                raise InputError(f"{cause}, so there is no action to choose or to explain")
            compared = compare(self._values, solved, where, self._problem.breakdown(split, phrases))
            details = self._values.working()(lambda: comparison_text.details(compared))
            return Report(comparison_text.text(compared), comparison_text.data(compared), details)

    def report(
        self,
        state: StateLike = None,
        *,
        path: PathLike | None = None,
        steps_left: int | None = None,
        phrases: PhrasesLike = None,
    ) -> str:
        """`losses` and `why` as one self-contained HTML page, also written to `path`.

        `state`, `steps_left` and `phrases` are theirs.
        """
        with self._values.working():
            sheet, parts = self._sheet(state or {}, steps_left, None, phrases), {}
            if (decision := sheet.decision).tied:
                values = self._values.at(Where.at(decision.where.values, decision.where.steps_left))
                parts["losses"] = policy_html.losses(
                    losses(values, values.optimum, decision.where, sheet.breakdown), decision
                )
            html = sheet.saved(None, **parts)
        if path is not None:
            write_text(path, html)
        return html

    def __repr__(self) -> str:
        values, horizon = self._values, self._acting.horizon
        policy = "shown the state, the policy" if self._acting.has_hidden_state else "the policy"
        if not isinstance(values, ValuesBesideOptimum):
            states = count(values.dynamics.count(values.from_start.states), "state")
            worth = f", and is worth {number(self.value())}" if self._acting.start else ""
            return f"<Evaluation: {policy} reaches {states}{worth}>"
        best, own = values.optimum.home, values.home
        shortfall = (best.value_diagram(horizon) - own.value_diagram(horizon)) * (valued := best.valued(horizon))
        gap = (shortfall * (best.error_diagram(horizon) + own.error_diagram(horizon)).below(shortfall)).leaves()[-1]
        outcome = f"loses up to {number(gap)}" if gap > 0 else "loses nothing"
        outcome = outcome if (valued * (1 - own.valued(horizon))).is_zero else "may never arrive"
        return f"<Evaluation: {policy} {outcome} over {count(best.count, 'state')}>"

    def __reduce__(self) -> tuple[Any, ...]:
        values, mdp = self._values, MDP(self._problem.objective.given)
        if isinstance(values, ValuesBesideOptimum):
            return _unpickled, (mdp, values.optimum.packed(), self._form)
        return _unpickled_alone, (mdp, self._form, values.objective.option, values.settings.dead_end_cost)


def _unpickled(mdp: MDP, packed: Any, policy: Any) -> Evaluation:
    solved = optimum.unpacked(mdp._problem, packed, "a pickle")
    with solved.working():
        return beside(solved, policy)


def _unpickled_alone(mdp: MDP, policy: Any, objective: str | None, dead_end_cost: float | None) -> Evaluation:
    form = getattr(policy, "as_first_given", policy)
    with watching():
        settings = Settings(objective=objective, dead_end_cost=dead_end_cost)
        return Evaluation(policy_values.evaluate(mdp._problem, form, settings, None, settle=False), form)
