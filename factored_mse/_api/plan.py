"""A plan for a model that is too large to solve, and the questions that it answers."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from .._errors import InputError, quoted
from .._fitting.policy import FittedPolicy
from .._formats import saved
from .._formats.files import PathLike, write_text
from .._formats.gymnasium import ObservationPolicy
from .._formats.packed import Arrays
from .._formats.rddl.agent import agent_for
from .._limits import MAX_HORIZON, watching
from .._model.start import Where
from .._options import limited, positive, probability, whole
from .._policies.executors import Workers
from .._presenting import plan_html, plan_json, plan_text
from .._presenting.advice_text import model_line
from .._presenting.extra import needing_an_extra
from .._presenting.numbers import count
from .._presenting.wording import wording_of
from .._questions.plan_account import PlanAccount, plan_account, plan_advice, plan_forecast
from .._questions.visits import trajectory_of
from .._values import planning
from .._values.design import Figure
from .._values.planned import PlanValues
from .._values.planning import Planned, PlanOptions
from .._values.problem import PhrasesLike, StateLike
from .._values.simulated import checked_episodes
from .answers import Rival, Step, steps_of
from .explanation import Why
from .explorer import Explorer
from .forecast import Forecast
from .mdp import MDP, require_mdp
from .plan_site import PlanSite, saved_page

MAX_EFFORT = 1_000


def approximate(
    mdp: MDP,
    *,
    effort: float = 1,
    seed: int = 0,
    start: StateLike = None,
    for_states: Sequence[StateLike] | None = None,
    episodes: int | None = None,
    confidence: float = 0.95,
    executor: Any = None,
    threads: int | None = None,
    max_memory: int | str | None = None,
    time_limit: float | None = None,
) -> "Plan":
    """Find a good policy without solving, by fitting values over features that are found in the model.

    Nothing shows how near to the best it is. What it earns, and its reasons, come from simulating it afresh.
    The model needs a discount or a horizon. If it has observations, the state is taken as known.

    Args:
        mdp: The model.
        effort: Multiplies the work. With the seed, it alone decides the plan.
        seed: For the runs that make the plan, and for those that later judge it.
        start: A state that replaces the model's start.
        for_states: Fit on what these can lead to, and keep the model's start. None among them is that start.
        episodes: The runs behind each figure of an answer. By default, as many as a fixed amount of work allows.
        confidence: With which all the intervals of one answer hold together.
        executor: A `concurrent.futures` executor or a Dask client, for the runs. It changes no result.
        threads: As for `solve`.
        max_memory: As for `solve`.
        time_limit: Seconds for making the plan. At this limit or that on memory, it is the best so far, with a caveat.

    >>> plan = fm.approximate(fm.load("example:ford"))
    >>> plan.action({"place": "river", "boots": "wet"})
    'wade'
    """
    require_mdp(mdp, "approximate")
    mdp = mdp._starting_at(start)
    if (effort := positive(effort, "effort")) > MAX_EFFORT:
        raise InputError(f"effort must be at most {MAX_EFFORT:,}, not {effort:g}")
    options = PlanOptions(
        effort,
        whole(seed, "seed", 0),
        tuple(
            None if state is None else mdp._problem.state(state).values
            for state in _listed(for_states or [None], "for_states")
        ),
        checked_episodes(episodes),
        probability(confidence, "confidence"),
    )
    with watching(max_memory, time_limit, threads=threads):
        found = planning.planned(mdp._problem, options, Workers(executor, max_memory))
    return Plan(mdp, found, threads, max_memory)


class Plan:
    """A policy that was fitted, not solved for. Get one from `approximate` or `load_solution`.

    `evaluate` and `estimate` take it. Every figure that it gives comes from runs that had no part in making it.
    A question may give its own number of `episodes`, and an `executor` to run them on.
    """

    def __init__(self, mdp: MDP, found: Planned, threads: int | None = None, max_memory: int | str | None = None):
        self._mdp, self._found, self._problem = mdp, found, found.problem
        self._threads, self._max_memory = threads, max_memory

    @property
    def mdp(self) -> MDP:
        """The model that it is for."""
        return self._mdp

    @property
    def options(self) -> dict[str, Any]:
        """The options of `approximate` that bear on the answers."""
        starts = [state and self._problem.names.named(state) for state in self._found.options.for_states]
        return asdict(self._found.options) | {"for_states": starts}

    @property
    def statistics(self) -> dict[str, int]:
        """Its "features", the "nodes" of their diagrams, and the "rounds" of fitting that were finished."""
        features = self._policy.values.features
        return {"features": len(features.roots), "nodes": len(features.variables), "rounds": self._found.fit.rounds}

    def action(self, state: StateLike = None, *, steps_left: int | None = None) -> str | Any:
        """The plan's action, found with no simulation. None when no step is left or the run has ended.

        Args:
            state: By default the likeliest start, which also fills in what a state leaves out.
            steps_left: With a horizon; by default all of it.
        """
        return self.actions([state], steps_left=steps_left)[0]

    def actions(self, states: Iterable[StateLike], *, steps_left: int | None = None) -> list[str | Any]:
        """The `action` for each of many `states`, all with the same `steps_left`. That is quicker than one by one."""
        problem, names = self._problem, self._problem.names
        steps_left = problem.model.timing.steps_left(steps_left)
        rows = np.array([problem.state(state).values for state in _listed(states, "states")], np.int32).reshape(
            -1, len(names.variables)
        )
        with self._working():
            deciding, chosen = ~problem.simulator.ended(rows) & (steps_left != 0), np.full(len(rows), -1)
            chosen[deciding] = self._policy.choices(rows[deciding], steps_left)
        return [names.actions[action] if action >= 0 else None for action in chosen.tolist()]

    def value(
        self,
        state: StateLike = None,
        *,
        steps_left: int | None = None,
        episodes: int | None = None,
        executor: Any = None,
    ) -> float:
        """The mean return of so many `episodes`, on any `executor`, from `state` or the start with `steps_left`."""
        return self._earned(state, steps_left, episodes, executor).value

    def interval(
        self,
        state: StateLike = None,
        *,
        steps_left: int | None = None,
        episodes: int | None = None,
        executor: Any = None,
    ) -> tuple[float, float]:
        """Around the `value` with that `state`, `steps_left`, `episodes` and `executor`: it holds what the plan earns.

        >>> low, high = fm.approximate(fm.load("example:ford")).interval()
        >>> low < 80.11 < high
        True
        """
        return self._earned(state, steps_left, episodes, executor)[1:]

    def advice(
        self,
        state: StateLike = None,
        *,
        steps_left: int | None = None,
        episodes: int | None = None,
        executor: Any = None,
    ) -> Why:
        """What `solve --approximate` prints: the plan's action, unless simulated runs show another to be better.

        It also gives what the plan earns, beside doing nothing and acting at random. `state`, `steps_left`, `episodes`
        and `executor` are as for `why`.
        """
        with self._working():
            found = plan_advice(*self._values(state, steps_left, None, episodes, executor))
            return Why(plan_text.advice(found), plan_json.advice(found))

    def why(
        self,
        state: StateLike = None,
        *,
        steps_left: int | None = None,
        rival: Rival = None,
        phrases: PhrasesLike = None,
        episodes: int | None = None,
        executor: Any = None,
    ) -> Why:
        """The `advice`, and what simulated runs show to go better and worse with it than with another action.

        Args:
            state: By default the start. With no start, what a state lacks is picked.
            steps_left: With a horizon; by default all of it.
            rival: Compare with this action, or with the best of a list or a pattern.
            phrases: The domain's own words, as a mapping or a TOML file.
            episodes: The runs behind each figure. By default as the plan was made.
            executor: As for `approximate`.
        """
        with self._working():
            return _told(self._account(rival, *self._values(state, steps_left, phrases, episodes, executor)))

    def forecast(
        self,
        event: str,
        state: StateLike = None,
        *,
        within: int | None = None,
        steps_left: int | None = None,
        phrases: PhrasesLike = None,
        episodes: int | None = None,
        executor: Any = None,
    ) -> Forecast:
        """The simulated chance of an event, and how soon it comes, after the plan's action and after some others.

        `state`, `steps_left`, `phrases`, `episodes` and `executor` are as for `why`.

        Args:
            event: A condition, or a name in the phrases' events. The state now does not count.
            within: So many steps. By default the named event's own, or else the steps left, or else 1 / (1 - discount).
        """
        within = None if within is None else limited(within, "within", 1, MAX_HORIZON)
        with self._working():
            values, where = self._values(state, steps_left, phrases, episodes, executor)
            found = plan_forecast(values, where, values.breakdown.event(event), within)
            wording = wording_of(values.breakdown)
            lines = {wording.names.actions[action]: wording.action(action) for action in found.outlooks.courses}
            chart = plan_text.forecast_title(found.standing, found.outlooks), wording.units.steps, lines
            return Forecast(
                plan_text.forecast(found), plan_json.forecast(found), chart, lambda: plan_html.forecast(found)
            )

    def simulate(self, state: StateLike = None, *, steps: int | None = None, seed: int = 0) -> list[Step]:
        """One run of the plan from `state`, or from one drawn from the start, for so many `steps`, by the `seed`."""
        problem = self._problem
        with self._working():
            where, steps = problem.where(state), problem.model.timing.run_length(steps)
            return steps_of(problem.names, trajectory_of(self._policy, problem, where, steps, whole(seed, "seed", 0)))

    def report(
        self,
        state: StateLike = None,
        *,
        path: PathLike,
        steps_left: int | None = None,
        why_not: Rival = None,
        phrases: PhrasesLike = None,
        episodes: int | None = None,
    ) -> Why:
        """Write `why` to `path` as a page, and return it. It takes a `state`, `steps_left`, `why_not`, `phrases` and
        `episodes`."""
        with self._working():
            account = self._account(why_not, *self._values(state, steps_left, phrases, episodes))
            write_text(path, saved_page(self._problem, account))
            return _told(account)

    def explore(
        self,
        state: StateLike = None,
        *,
        steps_left: int | None = None,
        phrases: PhrasesLike = None,
        episodes: int | None = None,
        executor: Any = None,
        host: str = "127.0.0.1",
        port: int = 0,
        browser: bool = True,
        wait: bool | None = None,
        time_limit: float | None = None,
    ) -> Explorer:
        """Serve the explorer's page for the plan. It needs the `explore` extra.

        `state`, `steps_left`, `phrases`, `episodes` and `executor` are as for `why`. `host`, `port`, `browser`, `wait`
        and `time_limit` are as for `Solution.explore`.
        """
        with needing_an_extra("the explorer"):
            from .._explorer.server import Server
        with self._working():
            first = planning.where_to_ask(self._found, state, steps_left)
            site = PlanSite(self._judged_by(episodes), first, phrases, self._working, executor, time_limit)
        return Explorer(Server(site, host, whole(port, "port", 0, 65_535)))._opened(browser=browser, wait=wait)

    def rddl_agent(self) -> Any:
        """The plan of a model read from RDDL, as a pyRDDLGym agent. It needs the `rddl` extra."""
        return agent_for(self._mdp._model.names, self._mdp.horizon, self.action)

    def gymnasium_policy(self) -> ObservationPolicy:
        """For a model from Gymnasium: a function from an observation, and any `steps_left`, to an action's number."""
        return ObservationPolicy(self._mdp._model.names, self.action)

    def save(self, path: PathLike) -> None:
        """Write the model and the plan to `path`, atomically. `load_solution` and every command can open it."""
        saved.write(path, planning.packed(self._found))

    def __repr__(self) -> str:
        features = count(self.statistics["features"], "feature")
        return f"<Plan: approximate, with {features}; {model_line(self._mdp._model)}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return opened_plan, (planning.packed(self._found), "a pickle")

    @property
    def _policy(self) -> FittedPolicy:
        return self._found.fit.policy

    def _working(self) -> AbstractContextManager[object]:
        return watching(self._max_memory, threads=self._threads)

    def _judged_by(self, episodes: int | None) -> Planned:
        options = self._found.options
        return self._found._replace(options=replace(options, episodes=checked_episodes(episodes) or options.episodes))

    def _values(
        self,
        state: StateLike,
        steps_left: int | None,
        phrases: PhrasesLike = None,
        episodes: int | None = None,
        executor: Any = None,
    ) -> tuple[PlanValues, Where]:
        where, workers = planning.where_to_ask(self._found, state, steps_left), Workers(executor, self._max_memory)
        breakdown = self._problem.breakdown("costs", phrases)
        return PlanValues(self._judged_by(episodes), breakdown, where.steps_left, workers), where

    def _earned(self, state: StateLike, steps_left: int | None, episodes: int | None, executor: Any) -> Figure:
        with self._working():
            self._problem.state(state)  # no state is picked for a bare number
            values, where = self._values(state, steps_left, None, episodes, executor)
            return values.earned(where).figures.total

    def _account(self, rival: Rival, values: PlanValues, where: Where) -> PlanAccount:
        rivals = () if rival is None else self._problem.names.actions_like(rival)
        values.require_allowed(where, rivals)
        return plan_account(values, plan_advice(values, where), rivals, list(values.breakdown.phrases.events.values()))


def _told(account: PlanAccount) -> Why:
    return Why(plan_text.why(account), plan_json.why(account), shown=lambda: plan_html.advice(account))


def _listed(states: Iterable[StateLike], name: str) -> Iterable[StateLike]:
    if isinstance(states, Mapping | str) or not isinstance(states, Iterable):
        raise InputError(f"{name} must be a list of states, not {quoted(states)}")
    return states


def opened_plan(packed: Arrays, source: object) -> Plan:
    """Pickles call this by name."""
    with watching():
        mdp = MDP(saved.unpacked_model(packed, source))
        return Plan(mdp, planning.unpacked(mdp._problem, packed, source))
