"""Solving, and the questions that a solution answers."""

import numbers
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any, cast

import numpy as np

from .._engines import DEFAULT_ENGINE, checked_settings
from .._errors import InputError, quoted
from .._formats import saved
from .._formats.cases import MAX_TABLE_BYTES
from .._formats.files import PathLike, read_bytes, write_text
from .._formats.gymnasium import ObservationPolicy
from .._formats.packed import Arrays
from .._formats.rddl.agent import agent_for
from .._limits import watching
from .._model.dynamics import MANY_STATES
from .._model.start import Where
from .._objectives import with_objective
from .._options import limited, positive, whole
from .._presenting import (
    advice_json,
    advice_text,
    policy_html,
    proof_html,
    proof_json,
    proof_text,
    summary_text,
    survey_text,
)
from .._presenting.extra import needing_an_extra
from .._presenting.numbers import at_most, count
from .._questions.explanation import Certificate, explain
from .._questions.overview import overview
from .._questions.proof import BoundKind
from .._questions.summary import MAX_RULES, summarise
from .._questions.survey import survey
from .._questions.tipping import tipping_points
from .._questions.why import why
from .._rewards.components import Split
from .._solving.records import DEFAULT_EPSILON
from .._values import optimum
from .._values.beliefs import BeliefValues
from .._values.problem import PhrasesLike, StateLike
from .._values.solved_region import SolvedRegion
from .._values.values import CountedValues
from .answers import Answers, Asked, Rival, named, no_choice
from .belief_site import BeliefSite
from .cases import Cases, answer_cases
from .diagram import Diagram
from .evaluation import Evaluation, beside
from .explanation import Explanation, Report, Why
from .explorer import Explorer
from .mdp import MDP, require_mdp
from .pages import BeliefSheet, Sheet
from .site import SolutionSite
from .summary import Summary
from .survey import Survey

MAX_SURVEYED_STATES = 1_000_000


def solve(
    mdp: MDP,
    *,
    start: StateLike = None,
    for_states: Sequence[StateLike] | None = None,
    all_states: bool = False,
    epsilon: float = DEFAULT_EPSILON,
    max_iterations: int | None = None,
    max_memory: int | str | None = None,
    time_limit: float | None = None,
    engine: str = DEFAULT_ENGINE,
    threads: int | None = None,
    objective: str | None = None,
    dead_end_cost: float | None = None,
    fully_observed: bool = False,
    effort: float = 1,
) -> "Solution":
    """Find the optimal values and policy.

    A model is solved from its start if it has one, and also preconditions or over 2^20 states; else in every state.
    A later question about any other state takes a solve of its own, which costs time and never accuracy.

    If the model has observations, a question that names no state is about the start belief. Its states and its beliefs
    are each solved when they are first asked about.

    Args:
        mdp: The model.
        start: A state that replaces the model's start. Only what it can lead to is solved.
        for_states: Solve only what these can lead to, and keep the model's start. None among them is that start.
        all_states: Solve every state.
        epsilon: The largest error allowed in a value, as far as doubles can keep to it.
        max_iterations: Stop after so many backups. `converged` then says whether they were enough.
        max_memory: Bytes, or text such as "500MB", for the solution and all that it later computes.
        time_limit: Seconds, for this call and for each later one.
        engine: One of those in the manual's page on the method. By default it is chosen.
        threads: By default one for each core that the process may use. They change no result.
        objective: With a goal, "cost" or "probability". By default cost, if the goal can be made sure from the start.
        dead_end_cost: With a goal, add an action that gives up at this cost.
        fully_observed: With observations, take the state as known even where none is named, as `start` does too.
        effort: With observations, multiplies the work after which the search among beliefs stops.

    >>> solution = fm.solve(fm.load("example:ford"))
    >>> solution.action({"place": "river", "boots": "wet"})
    'wade'
    """
    require_mdp(mdp, "solve")
    settings = with_objective(checked_settings(engine, epsilon, max_iterations), mdp._model, objective, dead_end_cost)
    mdp = mdp._starting_at(start)
    asked = for_states or ([{}] if start is not None else None)
    states = None if asked is None else [None if state is None else mdp._problem.state(state).values for state in asked]
    effort, fully_observed = positive(effort, "effort"), bool(fully_observed) or start is not None
    with watching(max_memory, time_limit, threads=threads):
        solved = partial(optimum.solve, mdp._problem, settings, states, all_states=all_states, time_limit=time_limit)
        beliefs = BeliefValues(mdp._problem, effort, time_limit) if mdp.has_hidden_state else None
        if beliefs and not fully_observed and mdp._model.goal is None:
            return Solution(mdp, beliefs.working()(solved), beliefs, fully_observed)
        return Solution(mdp, solved(), beliefs, fully_observed)


class Solution(Answers[optimum.Optimum]):
    """The optimal values and policy, and their explanations. Get one from `solve` or `load_solution`.

    It never changes, and no answer depends on an earlier question.
    """

    def __init__(
        self,
        mdp: MDP,
        values: optimum.Optimum | Callable[[], optimum.Optimum],
        beliefs: BeliefValues | None,
        fully_observed: bool,
    ) -> None:
        problem = values.problem if isinstance(values, optimum.Optimum) else mdp._problem
        super().__init__(problem, beliefs, begins_hidden=not fully_observed)
        self._mdp, self._given = mdp, values

    @cached_property
    def _values(self) -> optimum.Optimum:  # type: ignore[override]
        return self._given if isinstance(self._given, optimum.Optimum) else self._given()

    @property
    def _home(self) -> SolvedRegion:
        return self._values.home

    @property
    def mdp(self) -> MDP:
        """The model that was solved."""
        return self._mdp

    @property
    def options(self) -> dict[str, Any]:
        """The options of `solve` that bear on the answers, as they were given."""
        names = "engine", "epsilon", "max_iterations", "objective", "dead_end_cost"
        options = {name: getattr(self._values.settings, name) for name in names} | {
            "all_states": self._values.all_states
        }
        return options | (
            {"fully_observed": not self._begins_hidden, "effort": self._beliefs.effort} if self._beliefs else {}
        )

    @property
    def engine(self) -> str:
        """The one that found the values."""
        return self._home.accuracy.engine

    @property
    def error_bound(self) -> float:
        """Every value is within this of the true one. So is every Q, apart from the rounding of a prohibitive cost."""
        return self._home.accuracy.error_bound

    @property
    def converged(self) -> bool:
        """False if `max_iterations` stopped the solver short of `epsilon`."""
        return self._home.accuracy.converged

    @property
    def iterations(self) -> int:
        """The number of backups, those of a fixed policy included."""
        return self._home.accuracy.iterations

    @property
    def statistics(self) -> dict[str, float]:
        """The "states" covered, their "blocks", the "nodes" that tell those apart, and a backup's "circuit_terms"."""
        return self._home.statistics

    def action(self, state: Asked = None, *, steps_left: int | None = None) -> str | Any:
        """The policy's action, which is one of the tied best. None when no step is left or the run has ended.

        Args:
            state: A state or a belief; by default the start. The likeliest start fills in what a state leaves out.
            steps_left: With a horizon; by default all of it.
        """
        with self._working(state):
            if hidden := self._hidden(state, steps_left):
                action = hidden[0].action(hidden[1])
            else:
                action = self._values.at(where := self._problem.where(named(state), steps_left)).action(where)
        return None if action is None else self._acting.actions[action]

    def value(self, state: Asked = None, *, steps_left: int | None = None) -> float:
        """What the optimal policy earns. Raises ModelError where cost is the objective and the goal is not sure.

        Args:
            state: With none, the result is the mean over the start. At a belief, it is what the advice is sure to earn.
            steps_left: With a horizon; by default all of it.

        >>> round(fm.solve(fm.load("example:ford")).value(), 2)
        80.11
        """
        with self._working(state):
            if hidden := self._hidden(state, steps_left):
                return hidden[0].value(hidden[1])
            where = self._problem.where(named(state), steps_left)
            return self._values.require_value(where, self._values.value(where))

    def q_upper(self, state: Asked = None, *, steps_left: int | None = None) -> dict[str, float]:
        """For each action that has a Q at `state` with `steps_left`, what no plan that begins with it can exceed.

        >>> tiger = fm.solve(fm.load("example:tiger"))
        >>> round(tiger.q_values()["listen"], 2), round(tiger.q_upper()["listen"], 2)
        (19.37, 19.37)
        """
        with self._working(state):
            _, decision, _ = self._counted(state, steps_left)
        upper = decision.q_upper or {action: decision.at_most(action) for action in decision.q}
        return {self._acting.actions[action]: bound for action, bound in upper.items()}

    def advice(self, state: Asked = None, *, steps_left: int | None = None) -> Report:
        """What the command `solve` prints: the action and every Q at `state`, with `steps_left`.

        With no state, and no start in the model, it sums up all the states.
        """
        with self._working(state):
            if state is None and self._mdp.start is None and not self._asks_belief(state):
                solved = overview(self._values, self._problem.model.timing.steps_left(steps_left))
                return Report(advice_text.overview(solved), advice_json.overview(solved))
            _, decision, _ = self._counted(state, steps_left)
            return Report(advice_text.advice(decision), advice_json.advice(decision))

    def why(
        self,
        state: Asked = None,
        *,
        steps_left: int | None = None,
        rival: Rival = None,
        phrases: PhrasesLike = None,
        tipping: bool = False,
    ) -> Why:
        """What goes better and worse with the advice than with another action, and what would change it.

        Args:
            state: A state or a belief; by default the start. With no start, what a state lacks is picked.
            steps_left: With a horizon; by default all of it.
            rival: Give the reasons against this action alone. A list of actions, or a pattern in which * stands for
                any text, means the best allowed one among them.
            phrases: The domain's own words, as a mapping or a TOML file.
            tipping: Add, for each topic, a weight at which the advice changes. That takes several solves for each.

        >>> fm.solve(fm.load("example:ford")).why(rival="wade").to_dict()["because"]
        {'place': 'bank'}
        """
        if tipping and self._asks_belief(state):
            raise InputError("tipping points need exact values, so they cannot be found at a belief; name a state")
        with self._working(state):
            values, decision, rivals = self._counted(state, steps_left, rival, may_pick=True)
            breakdown = values.problem.breakdown("costs", phrases)
            if not decision.tied:
                return no_choice(decision, tipping=tipping)
            argument = why(values, decision, breakdown, rivals)
            is_tipped = tipping and isinstance(values, optimum.Optimum)
            return self._why(argument, tipping_points(cast(optimum.Optimum, values), argument) if is_tipped else None)

    def explain(
        self,
        state: Asked = None,
        *,
        bound: BoundKind = "paper",
        steps_left: int | None = None,
        split: Split = "costs",
        max_terms: int | None = None,
        steps: int | None = None,
        phrases: PhrasesLike = None,
    ) -> Explanation:
        """The minimal sufficient explanation: the fewest statements about where the advice leads that prove it best.

        Args:
            state: A state or a belief; by default the start.
            bound: "paper"; or "tight", which also counts what the action avoids.
            steps_left: With a horizon; by default all of it.
            split: Which rewards that are written as one tree to split into parts: "none", "costs" or "all".
            max_terms: Cut the text to the best so many terms.
            steps: Add each stated scenario's probability at the first so many steps.
            phrases: The domain's own words, as a mapping or a TOML file.

        >>> len(fm.solve(fm.load("example:ford")).explain().terms)
        3
        """
        return self._explained(None, state, steps_left, split, phrases, bound=bound, max_terms=max_terms, steps=steps)

    def why_not(
        self,
        action: str | Sequence[str],
        state: Asked = None,
        *,
        bound: BoundKind = "paper",
        steps_left: int | None = None,
        split: Split = "costs",
        max_terms: int | None = None,
        steps: int | None = None,
        phrases: PhrasesLike = None,
    ) -> Explanation:
        """What `action` does better than the advice, and the fewest scenarios that outweigh that.

        The other arguments are as for `explain`, whose proof is in the JSON too.
        """
        return self._explained(action, state, steps_left, split, phrases, bound=bound, max_terms=max_terms, steps=steps)

    def _explained(
        self,
        rival: Rival,
        state: Asked,
        steps_left: int | None,
        split: Split,
        phrases: PhrasesLike,
        **how: Any,
    ) -> Explanation:
        with self._working(state):
            values, decision, rivals = self._counted(state, steps_left, rival)
            breakdown = values.problem.breakdown(split, phrases)
            if not decision.tied:
                return Explanation(advice_text.advice(decision), proof_json.without_decision(decision, how["bound"]))
            certificate = explain(values, decision, breakdown, rival=decision.best_of(rivals), **how)
            details, shown = (_later(values, told, certificate) for told in (proof_json.details, proof_html.proof))
            return Explanation(proof_text.text(certificate), proof_json.proof(certificate), details, shown)

    def report(
        self,
        state: Asked = None,
        *,
        path: PathLike | None = None,
        why_not: Rival = None,
        bound: BoundKind = "paper",
        steps_left: int | None = None,
        split: Split = "costs",
        max_terms: int | None = None,
        steps: int | None = None,
        phrases: PhrasesLike = None,
        tipping: bool = False,
        events: Sequence[str] = (),
    ) -> str:
        """`why` and `explain` as one HTML page that needs no server or network. It is the page that the explorer saves.

        The page opens at the rival `why_not`, and is also written to `path`. It charts the named events, and any other
        `events`, which are as for `forecast`. The other arguments are as for `why` and `explain`.
        """
        if tipping and self._asks_belief(state):
            raise InputError("tipping points need exact values, so they cannot be found at a belief; name a state")
        with self._working(state):
            if self._asks_belief(state):
                values, decision, rivals = self._counted(state, steps_left, why_not)
                added = [events] if isinstance(events, str) else events
                sheet: Sheet = BeliefSheet(values, values, decision, rivals, phrases, added)
            else:
                sheet = self._sheet(named(state), steps_left, why_not, phrases, events)
            proof = {"proof": sheet.proof(split, steps, bound, max_terms)} if sheet.decision.tied else {}
            points, where = None, sheet.decision.where
            if tipping and proof:
                points = tipping_points(self._values.at(Where.at(where.values, where.steps_left)), sheet.argument)
            html = sheet.saved(points, **proof)
        if path is not None:
            write_text(path, html)
        return html

    def explore(
        self,
        state: Asked = None,
        *,
        steps_left: int | None = None,
        phrases: PhrasesLike = None,
        host: str = "127.0.0.1",
        port: int = 0,
        browser: bool = True,
        wait: bool | None = None,
        time_limit: float | None = None,
    ) -> Explorer:
        """Serve a page on which an expert can ask their own questions, with the `explore` extra.

        Args:
            state: The state or belief that the page opens at, whose address is printed; by default as for `why`.
                At a belief, the expert enters what was done and seen.
            steps_left: With a horizon; by default all of it.
            phrases: The domain's own words, as a mapping or a TOML file.
            host: The address to listen at. Any other than the default lets other machines connect, unencrypted.
            port: 0 picks a free one.
            browser: Whether to open the page.
            wait: Whether to serve until Ctrl-C, or return at once. By default it waits only in a script.
            time_limit: Seconds, for each question. By default that of `solve`.
        """
        with needing_an_extra("the explorer"):
            from .._explorer.server import Server
        port = whole(port, "port", 0, 65_535)
        site: BeliefSite | SolutionSite
        if hidden := self._hidden(state, steps_left):
            with self._working(state), watching(time_limit=time_limit):
                site = BeliefSite(*hidden, phrases, time_limit)
            self.action(state, steps_left=steps_left)  # the search, which the first question would else wait for
        else:
            with self._values.working(), watching(time_limit=time_limit):
                site = SolutionSite(self._values, self._where(named(state), steps_left), phrases, time_limit)
        return Explorer(Server(site, host, port))._opened(browser=browser, wait=wait)

    def why_cases(
        self,
        path: PathLike,
        *,
        state: StateLike = None,
        steps_left: int | None = None,
        rival: Rival = None,
        phrases: PhrasesLike = None,
    ) -> Cases:
        """The advice, its lead and its first reason, for each row of a CSV file. A bad cell spoils only its row.

        Args:
            path: Its headings name variables, and perhaps `steps_left`. Other columns are carried along.
            state: Values for the variables that have no column; by default the start's.
            steps_left: With a horizon, if there is no such column; by default all of it.
            rival: As for `why`.
            phrases: The domain's own words, as a mapping or a TOML file.
        """
        rivals = () if rival is None else self._problem.names.actions_like(rival)
        with self._values.working():
            self._problem.model.timing.steps_left(steps_left)
            return answer_cases(
                self._values, read_bytes(path, MAX_TABLE_BYTES), state, steps_left, rivals, phrases
            ).report()

    def survey(
        self,
        *,
        bound: BoundKind = "paper",
        split: Split = "costs",
        steps_left: int | None = None,
        all_states: bool = False,
        max_states: int = 1000,
        seed: int = 0,
    ) -> Survey:
        """How long the explanations are, over the states that the start can lead to.

        Args:
            bound: As for `explain`.
            split: As for `explain`.
            steps_left: With a horizon; by default all of it.
            all_states: Survey every state instead.
            max_states: Past so many, take a uniform sample.
            seed: For that sample.
        """
        most, seed = limited(max_states, "max_states", 1, MAX_SURVEYED_STATES), whole(seed, "seed", 0)
        with self._values.working():
            findings = survey(self._values, bound, split, self._to_decide(steps_left), all_states, most, seed)
            return Survey(survey_text.text(findings), survey_text.data(findings), lambda: survey_text.points(findings))

    def summary(
        self, *, max_rules: int | None = None, max_loss: float | None = None, phrases: PhrasesLike = None
    ) -> Summary:
        """The policy as a short list of rules, with their exact loss from the start.

        At the time limit it gives the rules so far, with a caveat.

        Args:
            max_rules: By default 10, or with `max_loss` 50; but for a goal problem, as many as it takes to arrive.
            max_loss: Add rules until they lose at most this.
            phrases: The domain's own words, as a mapping or a TOML file.

        >>> fm.solve(fm.load("example:ford")).summary().rules
        {'otherwise': 'walk'}
        """
        is_number = isinstance(max_loss, numbers.Real) and not isinstance(max_loss, bool)
        if max_loss is not None and not (is_number and max_loss >= 0):
            raise InputError(f"max_loss must be a number, 0 or more, not {quoted(max_loss)}")
        most = None if max_rules is None else limited(max_rules, "max_rules", 1, MAX_RULES)
        with self._values.working():
            breakdown, _ = self._problem.breakdown("costs", phrases), self._to_decide(None)
            found = summarise(self._values, breakdown, most, None if max_loss is None else float(max_loss))
            return Summary(summary_text.text(found), summary_text.data(found), shown=lambda: policy_html.rules(found))

    def evaluate(self, policy: Any) -> Evaluation:
        """Evaluate a `policy`, in any form that the function `evaluate` takes, and keep this solution for its loss."""
        with self._values.working():
            return beside(self._values, policy)

    def rddl_agent(self) -> Any:
        """The policy of a model read from RDDL, as a pyRDDLGym agent. It needs the `rddl` extra.

        If the state is hidden, the agent keeps a belief from the observations that the simulator gives it.
        """
        start = self._mdp.belief if self._asks_belief(None) else None
        return agent_for(self._mdp._model.names, self._mdp.horizon, self.action, start)

    def gymnasium_policy(self) -> ObservationPolicy:
        """For a model from Gymnasium: a function from an observation, and any `steps_left`, to an action's number."""
        return ObservationPolicy(self._mdp._model.names, self.action)

    def sample_states(self, count: int, *, seed: int = 0) -> list[dict[str, str]]:
        """`count` states, drawn by the `seed` uniformly and with replacement from those that the solution covers."""
        names = self._problem.names
        shape = limited(count, "count", 0, 10**6), len(names.variables)
        uniforms = np.random.default_rng(whole(seed, "seed", 0)).random(shape)
        return [names.named(row) for row in self._home.valued(self._mdp.horizon).draw(uniforms).tolist()]

    def value_diagram(self, *, steps_left: int | None = None) -> Diagram:
        """V at every covered state, with `steps_left`."""
        home, steps_left = self._home, self._problem.model.timing.steps_left(steps_left)
        with self._values.working():
            return Diagram(self._mdp, home.dynamics.manager, home.value_diagram(steps_left), home.valued(steps_left))

    def q_diagram(self, action: str, *, steps_left: int | None = None) -> Diagram:
        """The Q of `action` at every covered state that allows it, with `steps_left`."""
        with self._values.working():
            q, valued = self._home.q_diagram(self._problem.names.action(action), self._to_decide(steps_left))
            return Diagram(self._mdp, self._home.dynamics.manager, q, valued)

    def policy_diagram(self, *, steps_left: int | None = None) -> Diagram:
        """The advice at every covered state, with `steps_left`."""
        home, steps_left = self._home, self._to_decide(steps_left)
        with self._values.working():
            actions, deciding = home.policy_diagram(steps_left), home.deciding(steps_left)
            return Diagram(self._acting, home.dynamics.manager, actions, deciding, of_actions=True)

    def optimal_states(self, action: str, *, steps_left: int | None = None, covered_only: bool = False) -> Any:
        """The states where `action` is best or tied for best with `steps_left`, as a `dd` function.

        That needs all states solved. For a large model, `covered_only` keeps to those that the solution covers.
        """
        number, steps_left = self._problem.names.action(action), self._to_decide(steps_left)
        every = self._values.dynamics.manager.one
        if not covered_only and self._home.states != every and self._mdp.state_count > MANY_STATES:
            raise InputError("not all states were solved: pass covered_only=True, or solve with all_states=True")
        with self._values.working():
            region = self._home if covered_only else self._values.covering(every)
            return self._mdp._problem.state_set(
                region.table.optimal_states(number, steps_left) * region.valued(steps_left)
            )

    def save(self, path: PathLike) -> None:
        """Write the model and its values to `path`, atomically. `load_solution` and every command can open it."""
        saved.write(path, self._packed())

    def __repr__(self) -> str:
        if self._asks_belief(None):
            return f"<Solution: the state is hidden; {advice_text.model_line(self._problem.model)}>"
        outcome = "" if self.converged else ", not converged"
        return f"<Solution: {count(self._home.count, 'state')}, values within {at_most(self.error_bound)}{outcome}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return opened, (self._packed(), "a pickle")

    def _packed(self) -> Arrays:
        if self._beliefs is None:
            return self._values.packed()
        with self._beliefs.working():
            header, arrays = self._beliefs.packed()
        return (
            self._values.packed()
            | arrays
            | saved.further_header("beliefs", header | {"fully_observed": not self._begins_hidden})
        )

    def _to_decide(self, steps_left: int | None) -> int | None:
        if (steps_left := self._problem.model.timing.steps_left(steps_left)) == 0:
            raise InputError("no step is left, so there is no action to choose or to explain")
        return steps_left


def _later(values: CountedValues, told: Callable[[Certificate], Any], certificate: Certificate) -> Callable[[], Any]:
    def work() -> Any:
        with values.working():
            return told(certificate)

    return work


def opened(packed: Arrays, source: object, time_limit: float | None = None) -> Solution:
    """Pickles of every release call this, and the `_unpickled` of other modules, by name."""
    with watching():
        mdp = MDP(saved.unpacked_model(packed, source, as_solved=True))
        values = optimum.unpacked(mdp._problem, packed, source, time_limit)
        if not mdp.has_hidden_state:
            return Solution(mdp, values, None, False)
        with saved.opening(source):
            header = saved.further("beliefs", packed)
            beliefs = BeliefValues(mdp._problem, positive(header["effort"], "effort"), time_limit)
            if header["bounds"]:
                beliefs.restore(header["bounds"], packed)
            return Solution(mdp, values, beliefs, header["fully_observed"] is True)
